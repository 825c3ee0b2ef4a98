"""The command by which a host starts bgterm."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import bgterm

HOST_TIMEOUT = 86_400
"""In seconds. bgterm's own limits end a wait or a hold, and a host that gave up first would say nothing."""

START_TIMEOUT = 120
"""In seconds. After an update the launcher sets up its environment anew."""


def launcher() -> list[str] | None:
    """The checkout's launcher, if that is what runs now. Its environment is a cache, and may go."""
    script = Path(bgterm.__file__).parents[2] / "bin" / "bgterm"
    if not (script.is_file() and Path(sys.prefix, "ready").is_file()):
        return None
    return [getattr(sys, "_base_executable", sys.executable), "-I", str(script)]


def own_command() -> list[str]:
    """It needs no PATH, and imports nothing from a project's folder or PYTHONPATH."""
    return launcher() or [sys.executable, "-EP", "-m", "bgterm"]


def why_broken(command: Sequence[str]) -> str | None:
    """Start a server with no input, which it should take as the end of its work."""
    try:
        ran = subprocess.run(command, input="", capture_output=True, errors="replace", timeout=START_TIMEOUT)
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (ran.stderr.strip().splitlines() or [f"exit {ran.returncode}"])[-1] if ran.returncode else None
