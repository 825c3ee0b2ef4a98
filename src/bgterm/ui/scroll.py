"""A place in a terminal's readable text. Only the blocks around it are in memory, however long the log."""

import re
from functools import lru_cache

from msgspec import Struct
from rich.cells import chop_cells

from bgterm.output.capture import Output
from bgterm.output.passage import Passage, Source
from bgterm.output.reader import CHUNK, LONGEST_LINE, Chunk
from bgterm.output.text import strip
from bgterm.output.views import Binary, Budget, Gap, Line, Part, Stream
from bgterm.tools import wording
from bgterm.ui.cards import Span
from bgterm.ui.chrome import Size
from bgterm.ui.paint import Piece, Row, Strong

_BLOCK = 8 * 1024
_BLOCKS_KEPT = 64
_EMPTY_BLOCKS = 16
"""How many blocks with no text, such as a progress bar's, are passed in one step."""
_LINE_BYTES = 16 * 1024
_UNFOLDED = 20
_EVERYTHING = Budget(1 << 40, 1 << 40)


class _Block(Struct, frozen=True):
    start: int
    end: int
    lines: int
    open: bool
    """It was the end of the output, so its last line may have grown."""


class Scroll:
    def __init__(self, output: Output, size: Size, stream: Stream | None = None) -> None:
        self.following = True
        self.sought: re.Pattern[str] | None = None
        self._output = output
        self._stream = stream
        self._size = size
        self._blocks: list[_Block] = []
        self._lines: list[Span] = []
        self._top = 0
        self._skip = 0
        """How many rows of the top line are above the view."""
        self._hit: Span | None = None
        self._followed: tuple[int, Size] | None = None

    @property
    def percent(self) -> int:
        """How far into the output the bottom of the view is."""
        start, end = self._blocks[0].start, self._blocks[-1].end
        share = self._bottom() / max(len(self._lines), 1)
        return int(100 * (start + (end - start) * share) / (self._output.end or 1))

    async def rows(self, size: Size) -> list[Row]:
        if size[0] != self._size[0]:
            self._skip = 0
        self._size = size
        if self.following and self._followed != (now := (self._output.total(self._stream), size)):
            self._followed = now
            await self._to_end()
        rows: list[Row] = []
        for index in range(self._top, await self._fill()):
            rows += self._marked(self._lines[index], 0 if rows else self._skip, size[1] - len(rows))
        return rows

    async def move(self, rows: int) -> None:
        """Reaching the end follows the output again."""
        if self.following:
            await self.rows(self._size)
        if rows < 0:
            self.following &= not await self._up(-rows)
        elif not self.following:
            await self._down(rows)
            if await self._fill() >= len(self._lines) and self._rows_below() <= self._size[1]:
                self.follow()

    def follow(self) -> None:
        self.following, self._followed, self._hit = True, None, None

    async def to_top(self) -> None:
        source = self._source()
        self._show(source, await source.first(0, source.end, _EVERYTHING, _LINE_BYTES, _BLOCK))
        self.following, self._hit = False, None

    async def find(self, *, forward: bool) -> bool:
        """Go to the next line with `sought`: from the last one found if it is in view, else from the view."""
        assert self.sought
        await self.rows(self._size)
        bottom = await self._fill()
        here = next((i for i in range(self._top, bottom) if self._lines[i] is self._hit), None)
        if here is None:
            here = self._top - 1 if forward else bottom
        source = self._source()
        index = self._match(self._lines, here, forward)
        cursor = self._blocks[-1].end if forward else self._blocks[0].start
        while index is None and (cursor < source.end if forward else cursor > 0):
            await source.pacer.breathe()
            start, end = (cursor, cursor + LONGEST_LINE) if forward else (cursor - LONGEST_LINE, cursor)
            start, end = max(start, 0), min(end, source.end)
            cursor = end if forward else start
            if self._may_match(source, start, end):
                passage = await source.passage(start, end, _EVERYTHING, _LINE_BYTES)
                lines = _lines(passage)
                if (index := self._match(lines, -1 if forward else len(lines), forward)) is not None:
                    self._show(source, passage)
        if index is not None:
            await self._reveal(index)
        return index is not None

    def _match(self, lines: list[Span], here: int, forward: bool) -> int | None:
        order = range(here + 1, len(lines)) if forward else range(here - 1, -1, -1)
        return next((i for i in order if self.sought and self.sought.search(lines[i].text)), None)

    def _may_match(self, source: Source, start: int, end: int) -> bool:
        """A look at the raw lines, which is many times quicker than making them readable."""
        assert self.sought
        reader, items = source.reader(start, end), []
        while not reader.done:
            items += reader.step()
        raw = b"".join(item.data for item in [*items, *reader.rest()] if isinstance(item, Chunk))
        text = source.masker.hide(strip(raw)).decode(errors="replace")
        # A pattern that ignores case is far slower than making the text lower case, as the pattern is.
        return bool(re.search(self.sought.pattern, text.lower() if self.sought.flags & re.I else text))

    async def _reveal(self, index: int) -> None:
        self._hit = line = self._lines[index]
        found = self.sought.search(line.text) if self.sought else None
        self._top, self._skip = (
            index,
            len(_wrap(line.text[: found.start() + 1 if found else 0], self._size[0])) - 1,
        )
        self.following = False
        await self._up(self._size[1] // 3)
        await self._fill()
        await self._up(self._size[1] - self._rows_below())

    async def _to_end(self) -> None:
        source = self._source()
        self._show(source, await source.last(0, source.end, _EVERYTHING, _LINE_BYTES, _BLOCK))
        self._top = len(self._lines)
        await self._up(self._size[1])

    async def _up(self, rows: int) -> int:
        for moved in range(rows):
            if self._skip:
                self._skip -= 1
            elif self._top or await self._load_earlier():
                self._top -= 1
                self._skip = self._height(self._top) - 1
            else:
                return moved
        return rows

    async def _down(self, rows: int) -> None:
        for _ in range(rows):
            if self._top + 1 >= len(self._lines):
                await self._load_later()
            if self._top < len(self._lines) and self._skip + 1 < self._height(self._top):
                self._skip += 1
            elif self._top + 1 < len(self._lines):
                self._top, self._skip = self._top + 1, 0

    async def _fill(self) -> int:
        """Load what the view shows, and return the index of the first line below it."""
        while (
            not self.following and len(self._lines) - self._top <= self._size[1] and await self._load_later()
        ):
            pass
        return self._bottom()

    def _bottom(self) -> int:
        bottom, rows = self._top, -self._skip
        while bottom < len(self._lines) and rows < self._size[1]:
            bottom, rows = bottom + 1, rows + self._height(bottom)
        return bottom

    def _rows_below(self) -> int:
        """From the top of the view, counted only until they are more than fill it."""
        last = min(len(self._lines), self._top + self._size[1] + 1)
        return sum(map(self._height, range(self._top, last))) - self._skip

    async def _load_earlier(self) -> bool:
        source = self._source()
        for empty in range(_EMPTY_BLOCKS):
            if not source.between(0, end := self._blocks[0].start):
                break
            switch, _, full_screen = source.log.stretch(end - 1)
            size = min(_BLOCK << empty, CHUNK)
            passage = await source.last(0, switch if full_screen else end, _EVERYTHING, _LINE_BYTES, size)
            lines = _lines(passage)
            self._blocks.insert(0, _Block(passage.start, end, len(lines), False))
            self._lines[:0] = lines
            self._top += len(lines)
            while len(self._blocks) > _BLOCKS_KEPT and self._top < len(self._lines) - self._blocks[-1].lines:
                del self._lines[len(self._lines) - self._blocks.pop().lines :]
            if lines:
                return True
        return False

    async def _load_later(self) -> bool:
        source, before = self._source(), len(self._lines)
        for _ in range(_EMPTY_BLOCKS):
            last = self._blocks[-1]
            if not source.between(last.end, source.end):
                break
            if last.open:
                del self._lines[len(self._lines) - self._blocks.pop().lines :]
            start = last.start if last.open else last.end
            self._append(source, await source.first(start, source.end, _EVERYTHING, _LINE_BYTES, _BLOCK))
            if len(self._lines) > before:
                break
        grew = len(self._lines) > before
        while len(self._blocks) > _BLOCKS_KEPT and self._top >= self._blocks[0].lines:
            self._top -= self._blocks[0].lines
            del self._lines[: self._blocks.pop(0).lines]
        return grew

    def _show(self, source: Source, passage: Passage) -> None:
        self._blocks, self._lines, self._top, self._skip = [], [], 0, 0
        self._append(source, passage)

    def _append(self, source: Source, passage: Passage) -> None:
        lines = _lines(passage)
        self._blocks.append(_Block(passage.start, passage.end, len(lines), passage.end >= source.end))
        self._lines += lines

    def _source(self) -> Source:
        return self._output.source(self._stream)

    def _height(self, index: int) -> int:
        return len(_wrap(self._lines[index].text, self._size[0]))

    def _marked(self, line: Span, skip: int, most: int) -> list[Row]:
        """Some rows of a line, with what was sought standing out, also across a wrap."""
        texts = _wrap(line.text, self._size[0])
        rows, start = [], sum(map(len, texts[:skip]))
        hits = [found.span() for found in self.sought.finditer(line.text)] if self.sought else []
        hits = [(a, b) for a, b in hits if b > start and a < start + most * self._size[0]]
        for text in texts[skip : skip + most]:
            pieces: list[Piece] = []
            end = start + len(text)
            for first, last in ((max(a, start), min(b, end)) for a, b in hits if a < end and b > start):
                mark = Strong(line.text[first:last], "warning" if line is self._hit else "muted", badge=True)
                pieces += [Span(line.text[start:first], line.tone), mark]
                start = last
            rows.append(Row([*pieces, Span(line.text[start:end], line.tone)]))
            start = end
        return rows


@lru_cache(maxsize=256)
def _wrap(text: str, width: int) -> list[str]:
    return chop_cells(text, width) or [""]


def _lines(passage: Passage) -> list[Span]:
    return [line for part in passage.parts for line in _spans(part)]


def _spans(part: Part) -> list[Span]:
    match part:
        case Line(text=text, repeats=repeats):
            if part.omitted:
                at, size = part.omitted
                text = f"{text[:at]} … {wording.size(size)} more … {text[at:]}"
            if repeats > _UNFOLDED:
                return [Span(text.expandtabs(), "text"), Span(f"… {repeats - 1:,} more of the same", "dim")]
            return [Span(text.expandtabs(), "text") for _ in range(repeats)]
        case Gap():
            return [Span(f"… {wording.size(part.bytes)} not kept: {part.cause}", "dim")]
        case Binary():
            return [Span(f"… {wording.size(part.bytes)} of binary data", "dim")]
    return []
