"""The keepers and their parent, which outlive the engine.

They run under `python -I -S` with this package at the top level, so imports here are relative, and
few: each one lengthens the first start and every fork.
"""
