"""Choose the back end for this system."""

import sys

from bgterm.process.job import Spawner, StartError
from bgterm.settings import Settings


def open_spawner(settings: Settings) -> Spawner:
    """Call inside a running loop. Raises StartError when there can be no log folder."""
    if sys.platform == "win32":
        raise StartError("this system is not supported")
    else:
        from bgterm.process.posix.spawner import PosixSpawner

        return PosixSpawner(settings)
