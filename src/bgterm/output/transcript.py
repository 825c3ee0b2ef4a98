"""Turns raw lines into the text that a person would have seen. Only redrawn regions are emulated."""

import re
from collections import deque
from collections.abc import Callable
from itertools import islice

from bgterm.output.emulator import Emulator
from bgterm.output.patterns import native
from bgterm.output.reader import Chunk
from bgterm.output.text import STRINGS, binary_runs, last_lines, next_lines, strip
from bgterm.output.views import Binary

CONTEXT = 16 * 1024
"""How much earlier output is replayed to learn what a redraw draws over."""
PIPE_SCREEN = (400, 50)

VERTICAL = rb"\x1b(?:\[[0-9;]*[ABEFHLMSTdefru]|\[[12]J|[8DEMc])"
# A return at the very start or end of a line moves nothing, and neither does erasing what is not there.
_RETURN = rb"[^\r\n]\r+[^\r\n]"
_MOVE = VERTICAL + rb"|\x1b(?:\[[0-9;]*[@CDGPXZ`ab]|\[[12]K|\(0)|\x08|" + _RETURN
_BASH_STARTS_COMMAND = b"\n\x1b[?2004l\r"
_HOME = rb"(?:\x1b\[[01]?;?[01]?[Hf])"
_CLEAR = re.compile(rb"(\x1bc|%b\x1b\[[02]?J|\x1b\[2J(?:\x1b\[3J)?%b?)" % (_HOME, _HOME))
_MOST_CLEARS = 128
"""In one chunk. Further ones count as line ends, which is quicker and keeps the text too."""
# The moves with which a frame goes back to its first line.
_ASCENT = re.compile(rb"\x1b\[\d*[AF](?:\r|\x1b\[\d*[ADFGK])*")


class Transcript:
    """Feed it consecutive chunks. `context` gives the raw lines before the first.

    Earlier lines that are drawn again are given again, or with `changes_only` from the first that differs.
    """

    def __init__(
        self, size: tuple[int, int] | None, context: Callable[[], bytes], changes_only: bool
    ) -> None:
        self._changes_only = changes_only
        self._size = size or PIPE_SCREEN
        self._pipes = size is None
        self._context = context
        self._recent = b""
        self._emulator: Emulator | None = None
        self._shown: deque[str] = deque()
        self.draws = 0
        """How often the emulator was needed."""

    @property
    def drawing(self) -> bool:
        """Whether lines are held back because they may yet be redrawn."""
        return self._emulator is not None

    def feed(self, chunk: Chunk) -> list[Chunk | Binary]:
        raw, torn, position, line = chunk.data, chunk.torn, 0, 0
        found: list[Chunk | Binary] = []
        for start, end in binary_runs(raw):
            found += self._text(raw[position:start], torn, line)
            found += [*self.flush(), Binary(end - start)]
            end += next((len(ending) for ending in (b"\n", b"\r\n") if raw.startswith(ending, end)), 0)
            line += raw.count(b"\n", position, end)
            torn, position, self._recent, self._context = True, end, b"", bytes
        return found + self._text(raw[position:], torn, line)

    def flush(self) -> list[Chunk]:
        """The lines held back."""
        if self._emulator is None:
            return []
        text = self._unseen(self._emulator.drain())
        self._emulator = None
        return [Chunk(text[:-1])] if text[:-1] else []

    def _text(self, raw: bytes, torn: bool, line: int) -> list[Chunk | Binary]:
        if not raw:
            return []
        raw = raw.replace(b"\0", b" ")  # Keeps apart the names that `find -print0` writes.
        if b"\x1b" in raw:
            raw = raw.replace(_BASH_STARTS_COMMAND, b"\n")
        start, end, vertical = self._drawn_region(raw)
        found: list[Chunk | Binary] = []
        if start:
            found.append(Chunk(strip(raw[:start]), torn, line))
        if start < end:
            text = self._draw(raw[start:end], not start, vertical)
            if end < len(raw) or not raw.endswith(b"\n"):
                text += b"".join(chunk.data for chunk in self.flush())
            found.append(Chunk(text, torn and not start, line + raw.count(b"\n", 0, start)))
        if end < len(raw):
            found.append(Chunk(strip(raw[end:]), False, line + raw.count(b"\n", 0, end)))
        self._recent = (self._recent + raw[-CONTEXT:])[-CONTEXT:]
        return found

    def _drawn_region(self, raw: bytes) -> tuple[int, int, bool]:
        """The lines that need the emulator, and whether the caret leaves its line in them."""
        rows = self._size[1]
        may_move = b"\r" in raw or b"\x1b" in raw or b"\b" in raw
        first = native(_MOVE).search(raw) if may_move else None
        if not first:
            return (0, next_lines(raw, rows, 0), True) if self.drawing else (len(raw), len(raw), False)
        vertical = self.drawing or bool(native(VERTICAL).search(raw, first.start()))
        margin = rows if vertical else 0
        # Frames mostly go on to the end, which a look at the last bytes shows.
        up_to_last = native(rb"(?s).*(?:" + _MOVE + rb")").match
        last = up_to_last(raw, max(len(raw) - 1024, 0)) or up_to_last(raw, first.start())
        start = 0 if self.drawing else last_lines(raw, margin, first.start())
        return start, next_lines(raw, margin + 1, last.end()), vertical

    def _draw(self, raw: bytes, at_start: bool, vertical: bool) -> bytes:
        lines: list[bytes] = []
        self.draws += 1
        if self._emulator is None:
            self._emulator = Emulator(self._size)
            self._shown.clear()
            if at_start and vertical:
                self._replay_context(self._emulator)
        pieces = [raw := self._prepare(raw)]
        if b"J" in raw or b"\x1bc" in raw:
            pieces = _CLEAR.split(raw, _MOST_CLEARS)
            pieces[-1] = _CLEAR.sub(b"\r\n", pieces[-1])
        if self._shown and not self._changes_only and (ascent := _ASCENT.search(pieces[0])):
            lines.append(self._unseen(self._emulator.feed(pieces[0][: ascent.end()], collect=True)))
            self._shown = deque(islice(self._shown, self._emulator.lines_above()))
            pieces[0] = pieces[0][ascent.end() :]
        for index, piece in enumerate(pieces):
            if index % 2:
                erased = self._emulator.drain()
                while erased and not erased[-1].strip():
                    erased.pop()
                lines.append(self._unseen(erased))
                self._shown.clear()
            lines.append(self._unseen(self._emulator.feed(piece, collect=True)))
        return b"".join(lines)

    def _replay_context(self, emulator: Emulator) -> None:
        context = self._recent if len(self._recent) == CONTEXT else self._context() + self._recent
        if context.endswith(b"\n"):
            emulator.feed(self._prepare(context))
            self._shown.extend(emulator.drain()[:-1])

    def _prepare(self, raw: bytes) -> bytes:
        if native(rb"\x1b[\]PX^_]").search(raw):
            raw = STRINGS.sub(b"", raw)
        return raw.replace(b"\n", b"\r\n") if self._pipes else raw

    def _unseen(self, lines: list[str]) -> bytes:
        """The lines as text, less the first ones if they are context that nothing has changed."""
        same = 0
        while self._shown and same < len(lines):
            if self._shown.popleft() == lines[same]:
                same += 1
            else:
                self._shown.clear()
        return strip("\n".join([*lines[same:], ""]).encode())
