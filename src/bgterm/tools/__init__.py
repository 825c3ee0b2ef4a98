"""Each tool once: its parameters, its handler and every sentence that a model reads."""
