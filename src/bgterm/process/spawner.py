"""Choose the back end for this system."""

import sys

from bgterm.process.job import Spawner
from bgterm.settings import Settings


def open_spawner(settings: Settings) -> Spawner:
    """Call inside a running loop. Raises StartError when there can be no log folder."""
    if sys.platform == "win32":
        from bgterm.process.windows.spawner import WindowsSpawner

        return WindowsSpawner(settings)
    else:
        from bgterm.process.posix.spawner import PosixSpawner

        return PosixSpawner(settings)
