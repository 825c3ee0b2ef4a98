"""Which shell runs a command when the host names none."""

import os
import shutil
import sys


def default_shell(chosen: str) -> tuple[str, ...]:
    """Never `$SHELL`: models write bash, and zsh or fish would read it differently."""
    if chosen:
        return (shutil.which(os.path.expanduser(chosen)) or chosen, "-c")
    if sys.platform == "win32":
        return (os.environ.get("COMSPEC", "cmd.exe"), "/d", "/s", "/c")
    else:
        return (shutil.which("bash") or shutil.which("bash", path=os.defpath) or "/bin/sh", "-c")
