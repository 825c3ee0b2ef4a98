"""Pi: the bridge that its extension starts, and the package that holds the extension."""
