"""Collects the parts of an excerpt, folding and shortening lines, and counts what they cost."""

from collections.abc import Iterable
from itertools import groupby
from operator import eq

from msgspec.structs import replace

from bgterm.output.masking import Masker
from bgterm.output.reader import Chunk
from bgterm.output.text import SHORTEST_TEXT
from bgterm.output.views import Binary, Budget, Gap, Line, Part

MARK_BYTES = 120
"""Room for the words of a cut, a gap, a binary run or the hole in a giant line."""
_FOLD_BYTES = 30
_NUMBER_BYTES = 10
_SHORTEST_FOLD = 3


def cost(parts: Iterable[Part]) -> Budget:
    costs = [_cost(part) for part in parts]
    return Budget(sum(size for size, _ in costs), sum(lines for _, lines in costs))


def _cost(part: Part) -> tuple[int, int]:
    if not isinstance(part, Line):
        return MARK_BYTES, 1
    marks = (
        MARK_BYTES * bool(part.omitted) + _NUMBER_BYTES * bool(part.number) + _FOLD_BYTES * (part.repeats > 1)
    )
    return len(part.text.encode()) + 1 + marks, 1


def less(budget: Budget, spent: Budget) -> Budget:
    return Budget(budget.bytes - spent.bytes, budget.lines - spent.lines)


def shorten(text: bytes, width: int | None, missing: int = 0) -> Line:
    """A masked line, without its middle if it is wider than `width`."""
    if width is None or (len(text) <= width + MARK_BYTES and not missing):
        return Line(text.decode(errors="replace"))
    kept = min(width, len(text))
    head = text[: kept // 2].decode(errors="ignore")
    tail = text[len(text) - kept // 2 :].decode(errors="ignore")
    return Line(head + tail, omitted=(len(head), missing + len(text) - len((head + tail).encode())))


class Sheet:
    """Takes readable text until it is `full`. Without a `width`, no line is shortened."""

    def __init__(self, masker: Masker, budget: Budget, width: int | None = None) -> None:
        self.parts: list[Part] = []
        self._masker = masker
        self._width = width
        self._bytes, self._lines = budget.bytes, budget.lines
        self._last: bytes | None = None
        self._repeats = 0
        self._missing = 0
        self._since_binary = SHORTEST_TEXT
        self._unfinished = False

    @property
    def full(self) -> bool:
        return self._bytes < 0 or self._lines < 0

    def add(self, item: Chunk | Gap | Binary) -> None:
        if self.full:
            return
        if isinstance(item, Chunk):
            self._add_text(item)
            return
        if isinstance(item, Binary) and self._since_binary < SHORTEST_TEXT:
            # The run only seemed to end, because its chunk did.
            while isinstance(self.parts[-1], Line):
                self._pop()
            item = Binary(item.bytes + self._since_binary)
        self._since_binary = 0 if isinstance(item, Binary) else SHORTEST_TEXT
        self._last, self._unfinished = None, False
        previous = self.parts[-1] if self.parts else None
        if isinstance(previous, Gap | Binary) and type(previous) is type(item):
            self.parts[-1] = replace(previous, bytes=previous.bytes + item.bytes)
        else:
            self._push(item)

    def _add_text(self, chunk: Chunk) -> None:
        if not chunk.data:
            return
        self._since_binary += len(chunk.data)
        text = chunk.masked(self._masker)
        if chunk.torn and self._unfinished and self._last is not None:
            piece, _, text = text.partition(b"\n")
            self._extend(piece)
        self._unfinished = not chunk.data.endswith(b"\n")
        first = text[: text.find(b"\n") + 1]
        if first and len(text) % len(first) == 0 and text == first * (len(text) // len(first)):
            self._add_run(first[:-1], len(text) // len(first))
        elif text:
            self._add_lines(text.removesuffix(b"\n").split(b"\n"))

    def _add_lines(self, lines: list[bytes]) -> None:
        if len(lines) > 8 and self._need_no_care(lines):
            # The first and last two may be folded with those of a neighbouring chunk.
            self._add_lines(lines[:2])
            text = b"\n".join(lines[2:-2])
            self._bytes -= len(text) + 1
            self._lines -= len(lines) - 4
            if not self.full:
                self.parts += map(Line, text.decode(errors="ignore").split("\n"))
            self._last, lines = None, lines[-2:]
        for line, run in groupby(lines):
            if self.full:
                return
            self._add_run(line, len(list(run)))

    def _need_no_care(self, lines: list[bytes]) -> bool:
        """Whether no line is to be folded or shortened."""
        if self._width is not None and max(map(len, lines)) > self._width:
            return False
        return b"\1" * (_SHORTEST_FOLD - 1) not in bytes(map(eq, lines, lines[1:]))

    def _add_run(self, text: bytes, count: int) -> None:
        if text == self._last and not self._missing:
            for _ in range(self._repeats if self._repeats < _SHORTEST_FOLD else 1):
                self._pop()
            count += self._repeats
        self._last, self._repeats, self._missing = text, count, 0
        line = shorten(text, self._width)
        for part in [line] * count if count < _SHORTEST_FOLD else [replace(line, repeats=count)]:
            self._push(part)

    def _extend(self, piece: bytes) -> None:
        """Go on with a giant line, of which only the two ends need to be kept."""
        text = (self._last or b"") + piece
        if self._width and len(text) > 2 * self._width:
            self._missing += len(text) - 2 * self._width
            text = text[: self._width] + text[-self._width :]
        last = self._pop()
        if isinstance(last, Line) and last.repeats > 1:
            self._push(replace(last, repeats=last.repeats - 1))
        self._last, self._repeats = text, 1
        self._push(shorten(text, self._width, self._missing))

    def _push(self, part: Part) -> None:
        self.parts.append(part)
        self._spend(part, 1)

    def _pop(self) -> Part:
        self._spend(self.parts[-1], -1)
        return self.parts.pop()

    def _spend(self, part: Part, sign: int) -> None:
        size, lines = _cost(part)
        self._bytes -= sign * size
        self._lines -= sign * lines
