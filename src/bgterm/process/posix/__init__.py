"""The engine's side of Linux and macOS. The other side of each socket is in `keeper`."""
