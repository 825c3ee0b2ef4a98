"""What a person sees: state and keys in, lines out, with no I/O."""
