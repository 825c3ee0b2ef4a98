"""Spawn, keep, inspect and stop processes: the only package that knows the operating system."""
