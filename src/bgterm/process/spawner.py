"""Choose the back end for this system."""

import os
import sys

from bgterm.process.job import Spawner
from bgterm.settings import Settings


def open_spawner(settings: Settings) -> Spawner:
    """Call inside a running loop. Raises StartError when there can be no log folder."""
    if sys.platform == "win32":
        from bgterm.process.windows.spawner import WindowsSpawner

        return WindowsSpawner(settings, _temporary_folder())
    else:
        from bgterm.process.posix.spawner import PosixSpawner

        return PosixSpawner(settings, _temporary_folder())


def _temporary_folder() -> str:
    """Not by tempfile, which tries a folder by writing a file there that a SIGKILL would leave."""
    named = (os.environ.get(name, "") for name in ("TMPDIR", "TEMP", "TMP"))
    usable = (path for path in named if os.path.isdir(path) and os.access(path, os.W_OK))
    return os.path.abspath(next(usable, "/tmp"))
