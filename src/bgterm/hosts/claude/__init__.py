"""Claude Code: the server and the hook command of its plugin."""
