"""Replaces a person's passwords in a PTY's output, on its way to the log."""

import asyncio
import re
from collections.abc import Callable

from bgterm.output.text import overlap

NAME = "PASSWORD"
SEQUENCE = rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|O.)"

_SHORTEST = 4
_REST_SECONDS = 0.02


class Scrubber:
    def __init__(self, keep: Callable[[memoryview], None]) -> None:
        self._keep = keep
        self._words: list[bytes] = []
        self._rest = b""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, password: str) -> None:
        if len(word := password.strip().encode()) >= _SHORTEST:
            self._words = sorted({word, *self._words}, key=len, reverse=True)

    def feed(self, chunk: memoryview) -> None:
        data = self._rest + chunk
        if found := [re.escape(word) for word in self._words if word in data]:
            # A PIN such as 2004 is also part of an escape sequence.
            pattern = b"(%s)|%s" % (SEQUENCE, b"|".join(found))
            data = re.sub(pattern, lambda match: match[1] or f"[masked ${NAME}]".encode(), data)
        # What may be the start of a password waits a moment for the rest.
        end = len(data) - max((overlap(data, word, 1) for word in self._words), default=0)
        self._rest = data[end:]
        if self._timer:
            self._timer.cancel()
        if self._rest:
            self._timer = asyncio.get_running_loop().call_later(_REST_SECONDS, self.flush)
        if end:
            self._keep(memoryview(data)[:end])

    def flush(self) -> None:
        rest, self._rest = self._rest, b""
        if rest:
            self._keep(memoryview(rest))
