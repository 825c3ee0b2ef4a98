"""Messages between the engine and a keeper. Both ends run the same interpreter, so they are marshalled.

engine                                   keeper
LAUNCH arguments, folder, env, has PTY,  STARTED keeper's pid, shell's pid | FAILED step, errno
       umask and limits
INTERRUPT                                ENDED wait status, stopped, left, spared
STOP grace                               SWEPT forced, survivors, spared
                                         EMPTY spared
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Message = tuple[Any, ...]

LAUNCH, INTERRUPT, STOP, STARTED, FAILED, ENDED, SWEPT, EMPTY = range(8)
FORK, FOLDER, EXEC = range(3)
"""The step at which a start failed."""

_HEADER = 4


def encode(*message: Any) -> bytes:
    body = marshal.dumps(message)
    return len(body).to_bytes(_HEADER) + body


def take(received: bytearray) -> Message | None:
    """Remove and return the first message, if all of it has come."""
    end = _HEADER + int.from_bytes(received[:_HEADER])
    if len(received) < end:
        return None
    message: Message = marshal.loads(received[_HEADER:end])
    del received[:end]
    return message
