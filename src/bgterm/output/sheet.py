"""Collects the parts of an excerpt, folding and shortening lines, and counts what they cost."""

from collections.abc import Iterable
from itertools import groupby

from msgspec.structs import replace

from bgterm.output.masking import Masker
from bgterm.output.reader import Chunk
from bgterm.output.views import Binary, Budget, Gap, Line, Part

MARK_BYTES = 120
"""Room for the words of a cut, a gap, a binary run or the hole in a giant line."""
_FOLD_BYTES = 30
_NUMBER_BYTES = 10
_SHORTEST_FOLD = 3


def cost(parts: Iterable[Part]) -> Budget:
    size = lines = 0
    for part in parts:
        lines += 1
        if not isinstance(part, Line):
            size += MARK_BYTES
            continue
        size += len(part.text.encode()) + 1 + (MARK_BYTES if part.omitted else 0)
        size += _NUMBER_BYTES if part.number else 0
        if part.repeats > 1:
            size += _FOLD_BYTES
            lines += 1
    return Budget(size, lines)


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
        self._unfinished = False

    @property
    def full(self) -> bool:
        return self._bytes < 0 or self._lines < 0

    def add(self, item: Chunk | Gap | Binary) -> None:
        if isinstance(item, Chunk):
            self._add_text(item)
            return
        self._last, self._unfinished = None, False
        previous = self.parts[-1] if self.parts else None
        if isinstance(previous, Gap | Binary) and type(previous) is type(item):
            self.parts[-1] = replace(previous, bytes=previous.bytes + item.bytes)
        else:
            self._push(item)

    def _add_text(self, chunk: Chunk) -> None:
        if not chunk.data or self.full:
            return
        unfinished = not chunk.data.endswith(b"\n")
        text = self._masker.hide(chunk.data, torn=chunk.torn, unfinished=unfinished)
        if chunk.torn and self._unfinished:
            piece, _, text = text.partition(b"\n")
            self._extend(piece)
        self._unfinished = unfinished
        first = text[: text.find(b"\n") + 1]
        if first and len(text) % len(first) == 0 and text == first * (len(text) // len(first)):
            self._add_run(first[:-1], len(text) // len(first))
        elif text:
            for line, run in groupby(text.removesuffix(b"\n").split(b"\n")):
                self._add_run(line, len(list(run)))
                if self.full:
                    return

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
        if isinstance(part, Line) and part.repeats == 1 and not part.omitted and part.text.isascii():
            size, lines = len(part.text) + 1, 1
        else:
            spent = cost([part])
            size, lines = spent.bytes, spent.lines
        self._bytes -= sign * size
        self._lines -= sign * lines
