"""The readable text between two cursors, and how much of it fits a budget.

Every view is made of passages. One from `start` to `end` is what a reader at `start` would have been
shown had the output stopped at `end`, so that consecutive passages lose and repeat nothing.
"""

from msgspec import Struct

from bgterm.output.log import Log
from bgterm.output.masking import Masker
from bgterm.output.reader import CHUNK, LONGEST_LINE, Chunk, Pacer, Reader, join
from bgterm.output.sheet import MARK_BYTES, Sheet
from bgterm.output.text import strip
from bgterm.output.transcript import CONTEXT, Transcript
from bgterm.output.views import Binary, Budget, Gap, Part


class Passage(Struct, frozen=True):
    start: int
    end: int
    parts: list[Part]
    fits: bool = True
    mid_line: bool = False
    """It ends inside a line that is too long for one page."""


class Source:
    """A log, or one stream of it, as one call reads it."""

    def __init__(self, log: Log, size: tuple[int, int] | None, masker: Masker, stream: int | None) -> None:
        self.log = log
        self.size = size
        self.masker = masker
        self.stream = stream
        self.end = log.end
        self.pacer = Pacer()

    def only(self, stream: int) -> "Source":
        return Source(self.log, self.size, self.masker, stream)

    def reader(self, start: int, end: int, *, mid_line: bool = False) -> Reader:
        return Reader(self.log, start, self.stream, mid_line=mid_line).until(end)

    def transcript(self, cursor: int) -> Transcript:
        def context() -> bytes:
            chunks = self.reader(max(cursor - CONTEXT, 0), cursor).step()
            return b"".join(chunk.data for chunk in chunks if isinstance(chunk, Chunk))[-2 * CONTEXT :]

        return Transcript(self.size, context)

    def between(self, start: int, end: int) -> int:
        """How many bytes of this source lie between two cursors."""
        if self.stream is None:
            return end - start
        return self.log.offsets(end)[self.stream] - self.log.offsets(start)[self.stream]

    def line_start(self, cursor: int) -> int:
        """The nearest cursor, at or before this one, that follows the end of a line."""
        starts = []
        for stream, offset in enumerate(self.log.offsets(cursor)):
            if offset and self.stream in (None, stream):
                for most in (512, LONGEST_LINE):
                    data = self.log.stores[stream].before(offset, most)
                    if (after := data.rfind(b"\n") + 1) or len(data) == offset:
                        starts.append(self.log.cursor(stream, offset - len(data) + after))
                        break
        return max(starts, default=cursor)

    async def passage(
        self,
        start: int,
        end: int,
        budget: Budget,
        width: int | None = None,
        *,
        effort: int | None = None,
        mid_line: bool = False,
        unfinished: bool = False,
    ) -> Passage:
        """Stops early when the budget is passed, or after `effort` bytes.

        A line that does not end by `end` is left out, unless the output ends there or `unfinished` is set.
        """
        reader, transcript = self.reader(start, end, mid_line=mid_line), self.transcript(start)
        sheet = Sheet(self.masker, budget, width)
        size = LONGEST_LINE
        while not (reader.done or sheet.full or (effort and reader.work >= effort)):
            await self.pacer.breathe()
            items = reader.step(size)
            if reader.done and (unfinished or end >= self.end):
                items = join([*items, *reader.rest()])
            for item in render(transcript, items):
                sheet.add(item)
            size = CHUNK // 2
        for item in transcript.flush():
            sheet.add(item)
        return Passage(start, end if reader.done else reader.cursor, sheet.parts, not sheet.full)

    async def first(
        self, start: int, end: int, budget: Budget, width: int | None, effort: int, *, mid_line: bool = False
    ) -> Passage:
        """The longest passage from `start` that fits. It may be empty."""
        tried = await self.passage(start, end, budget, width, effort=effort, mid_line=mid_line)
        if tried.fits:
            return tried
        best, low, high = Passage(start, start, []), start, tried.end
        while high - low > _precision(low - start):
            middle = min((low + high) // 2, low + max(low - start, budget.bytes, 1))
            stop = self.line_start(middle)
            if stop > best.end:
                tried = await self.passage(start, stop, budget, width, mid_line=mid_line)
                if not tried.fits:
                    high = stop
                    continue
                best = tried
            low = middle
        return best

    async def last(self, start: int, end: int, budget: Budget, width: int, effort: int) -> Passage:
        """The longest passage up to `end` that fits, and starts at `start` or later."""
        if self.stream is not None:
            newest = self.log.offsets(end)[self.stream]
            floor = max(start, self.log.cursor(self.stream, max(newest - effort, 0)))
        else:
            floor = max(start, end - effort)
        best, low, high = Passage(end, end, []), floor - 1, end
        reach: int | None = max(budget.bytes, 1)
        while high - low > _precision(end - high):
            middle = max(end - reach, floor) if reach else (low + high) // 2
            begin = max(self.line_start(middle), start)
            tried = await self.passage(begin, end, budget, width) if begin < best.start else best
            if tried.fits:
                best, high, reach = tried, max(min(begin, middle), low + 1), reach and reach * 4
            else:
                low, reach = middle, None
        return best

    async def piece(self, start: int, budget: Budget, *, mid_line: bool) -> Passage:
        """As much as fits of a line that is too long for a page. It ends inside no character or secret."""
        size = budget.bytes - MARK_BYTES
        while True:
            end = self._safe_end(start, min(start + size, self.end))
            tried = await self.passage(start, end, budget, mid_line=mid_line, unfinished=True)
            if tried.fits or size < MARK_BYTES:
                break
            size //= 2
        if not tried.fits:  # The line began long before the cursor.
            tried = await self.passage(start, end, budget, budget.bytes // 4, unfinished=True)
        return Passage(start, end, tried.parts, mid_line=end < self.end)

    def _safe_end(self, start: int, end: int) -> int:
        stream, _ = self.log.next_run(self.log.offsets(end - 1), self.log.offsets(end))
        data = self.log.stores[stream].before(self.log.offsets(end)[stream], min(end - start, CONTEXT))
        for size in range(len(data) - 1, len(data) // 2, -1) if end < self.end else ():
            head = data[max(size - 1024, 0) : size]
            inside = data[size] & 0xC0 == 0x80 or strip(head + b"m") == strip(head)
            if not inside and not self.masker.may_continue(strip(head)):
                return end - len(data) + size
        return end


def _precision(covered: int) -> int:
    """Where a passage is long, and so costly to try, a rough end will do."""
    return 1 if covered < LONGEST_LINE else covered // 4


def render(transcript: Transcript, items: list[Chunk | Gap]) -> list[Chunk | Gap | Binary]:
    found: list[Chunk | Gap | Binary] = []
    for item in items:
        found += transcript.feed(item) if isinstance(item, Chunk) else [*transcript.flush(), item]
    return found
