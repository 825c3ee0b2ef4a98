"""One command's life: its launch, its input, whether it asks, and waits on it."""
