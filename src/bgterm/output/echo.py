"""Tells the echo of what a call typed from the program's reply to it."""

import re
from collections import deque

_PROMPT = re.compile(rb"(?:[>$#%]|\.\.\.:?|\(\w+\)|\]:|\xe2\x9d\xaf) +\Z")
_PATIENCE = 64 * 1024


class Echo:
    """Spaces are ignored, since line editors indent, and terminals expand tabs."""

    def __init__(self, typed: bytes) -> None:
        self._pending = deque(filter(None, map(_squeeze, typed.splitlines())))
        self._lines = set(self._pending)
        self._patience = 4 * len(typed) + _PATIENCE if self._pending else 0

    @property
    def expected(self) -> bool:
        return self._patience > 0

    def split(self, line: bytes, *, finished: bool) -> tuple[bytes, int]:
        """What of a line may be the program's own, and the offset before which a match must begin."""
        squeezed = _squeeze(line)
        if finished:
            self._patience -= len(line) + 1
        if self._pending and squeezed:
            typed = self._pending[0]
            if squeezed.endswith(typed) or squeezed.startswith(typed):
                if finished:
                    self._pending.popleft()
                if squeezed.startswith(typed):
                    rest = line[_offset(line, len(typed)) :]
                    return rest, len(rest.strip()) and len(rest)
                start = _offset(line, len(squeezed) - len(typed) + 1) - 1
                return line, 0 if _PROMPT.search(line, 0, start) else start
            if not finished and (size := _begun(squeezed, typed)):
                return line, _offset(line, len(squeezed) - size)
        # Input typed ahead is echoed twice: by the terminal, and again by the line editor after its prompt.
        for space in re.finditer(rb" +", line[:200]):
            if _PROMPT.search(line, 0, space.end()) and _squeeze(line[space.end() :]) in self._lines:
                return line, 0
        return line, len(line) + 1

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


def _begun(line: bytes, typed: bytes) -> int:
    """How much of `typed` the line ends with."""
    starts = range(max(len(line) - len(typed), 0), len(line))
    return next((len(line) - at for at in starts if line[at] == typed[0] and typed.startswith(line[at:])), 0)
