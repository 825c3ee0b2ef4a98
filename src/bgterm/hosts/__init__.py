"""The ways in. A host imports its own libraries, so that no other host pays for them."""
