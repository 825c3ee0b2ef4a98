"""Tells the echo of what a call typed from the program's reply to it."""

import re
from collections import deque

from bgterm.output.text import overlap

_ANY_PROMPT = re.compile(rb"(?:[>$#%]|\.\.\.:?|\(\w+\)|\]:|\xe2\x9d\xaf) +")
_PROMPT = re.compile(_ANY_PROMPT.pattern + rb"\Z")
_PATIENCE = 2000
"""After this many lines of output, no more echo is expected."""


class Echo:
    """Spaces are ignored, since line editors indent, and terminals expand tabs."""

    def __init__(self, typed: bytes) -> None:
        self._pending = deque(filter(None, map(_squeeze, typed.splitlines())))
        self._lines = set(self._pending)
        self._entered = typed.endswith(b"\n")
        self._patience = _PATIENCE + 4 * typed.count(b"\n") if self._pending else 0

    @property
    def expected(self) -> bool:
        return self._patience > 0

    def find(self, line: bytes, *, finished: bool) -> tuple[int, int] | None:
        """Where the echo is in a line, together with the prompt that a line editor put before it."""
        squeezed = _squeeze(line)
        self._patience -= finished
        if self._pending and squeezed:
            typed, span = self._pending[0], None
            if len(self._pending) == 1 and not self._entered and squeezed.startswith(typed):
                end = _offset(line, len(typed))
                span = 0, end if line[end:].strip() else len(line)
            elif squeezed.endswith(typed):
                start = _offset(line, len(squeezed) - len(typed) + 1) - 1
                own = line[:start].strip() and not _PROMPT.search(line, max(start - 64, 0), start)
                span = start if own else 0, len(line)
            elif not finished and (size := overlap(squeezed, typed, 1)):
                return _offset(line, len(squeezed) - size), len(line)
            if span:
                if finished:
                    self._pending.popleft()
                return span
        # Input typed ahead is echoed twice: by the terminal, and again by the line editor after its prompt.
        for prompt in _ANY_PROMPT.finditer(line, 0, 200):
            rest = _squeeze(line[prompt.end() :])
            if rest in self._lines or (
                rest and not finished and any(x.startswith(rest) for x in self._lines)
            ):
                return 0, len(line)
        return None

    def erase(self, row: bytes) -> bytes:
        """A row of a full-screen program without the typed text that it shows."""
        squeezed = _squeeze(row)
        for typed in self._lines:
            if (at := squeezed.find(typed)) >= 0 and len(typed) > 1:
                return row[: _offset(row, at + 1) - 1] + row[_offset(row, at + len(typed)) :]
        return row


def _squeeze(text: bytes) -> bytes:
    return b"".join(text.split())


def _offset(line: bytes, count: int) -> int:
    """The offset in a line after `count` bytes that are not spaces."""
    for word in re.finditer(rb"\S+", line):
        if count <= len(word[0]):
            return word.start() + count if count else 0
        count -= len(word[0])
    return len(line)
