"""The log and its views: screen, readable text, digest, search and masking. Knows no process."""
