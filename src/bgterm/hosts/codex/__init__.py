"""Codex: its configuration, the environment of its jobs, and its threads."""
