"""Processes that outlive the one that starts them."""

import os
import subprocess
import sys
from collections.abc import Sequence

if sys.platform != "win32":
    raise ImportError("Windows only")

_CHORES = os.path.join(os.path.dirname(__file__), "chores.py")


def start(
    argv: Sequence[str], *, stdin: int = subprocess.DEVNULL, stdout: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    """With a hidden console of its own, and outside our job if that job lets it go."""

    def attempt(flags: int) -> subprocess.Popen[bytes]:
        return subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            cwd=os.environ.get("SYSTEMROOT"),  # A folder cannot be removed while a process is in it.
            creationflags=subprocess.CREATE_NO_WINDOW | flags,
        )

    try:
        return attempt(subprocess.CREATE_BREAKAWAY_FROM_JOB)
    except PermissionError:
        return attempt(0)


def chore(*arguments: str) -> subprocess.Popen[bytes]:
    return start([sys.executable, "-I", "-S", _CHORES, *arguments], stdin=subprocess.PIPE)
