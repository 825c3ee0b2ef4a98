"""The Windows back end: Job Objects, pseudoconsoles and named pipes."""
