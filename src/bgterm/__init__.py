"""Background terminals for coding agents."""
