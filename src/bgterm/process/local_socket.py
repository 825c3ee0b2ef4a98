"""How the sessions of this user, and only of this user, are reached by name; and starting one.

A shell command imports this, so it loads neither asyncio nor the engine.
"""

import os
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

if sys.platform == "win32":
    from bgterm.process.windows import local_socket as _system
else:
    from bgterm.process.posix import local_socket as _system

if TYPE_CHECKING:
    from asyncio import StreamReader, StreamWriter

    Streams = tuple[StreamReader, StreamWriter]
    Visit = Callable[[StreamReader, StreamWriter], Awaitable[None]]

start_detached = _system.start_detached
"""Start a program that outlives this one. Returns what it printed before it let go of its output."""


async def serve(name: str, visit: "Visit", limit: int) -> Callable[[], None] | None:
    """Returns what stops the listening and frees the name. None if a live session has that name."""
    return await _system.serve(_folder(), name, visit, limit)


def connect(name: str) -> _system.Connection | None:
    """A blocking connection. None if nothing listens under that name."""
    return _system.connect(_folder(), name)


async def open_streams(name: str, limit: int) -> "Streams | None":
    connection = connect(name)
    return await _system.open_streams(connection, limit) if connection else None


def live_names() -> list[str]:
    return _system.live_names(_folder())


def let_go_of_output() -> None:
    if sys.platform == "win32":
        _system.announce_letting_go()
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)


def _folder() -> str:
    # Under the home folder: hosts filter TMPDIR and XDG_RUNTIME_DIR, and no other user can get here first.
    # Not by platformdirs, whose import would be a seventh of a shell command's time.
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_STATE_HOME", "")
    base = base if os.path.isabs(base) else os.path.expanduser("~/.local/state")
    return os.path.join(base, "bgterm", "sessions")
