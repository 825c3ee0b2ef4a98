"""The readable text between two cursors, and how much of it fits a budget.

Every view is made of passages. One from `start` to `end` is what a reader at `start` would have been
shown had the output stopped at `end`, so that consecutive passages lose and repeat nothing.
"""

from msgspec import Struct

from bgterm.output.log import Log
from bgterm.output.masking import Masker
from bgterm.output.reader import CHUNK, LONGEST_LINE, Chunk, Pacer, Reader, join
from bgterm.output.sheet import MARK_BYTES, Sheet
from bgterm.output.text import continues_character, strip
from bgterm.output.transcript import CONTEXT, Transcript
from bgterm.output.views import Binary, Budget, Gap, Part


class Passage(Struct, frozen=True):
    start: int
    end: int
    parts: list[Part]
    fits: bool = True
    mid_line: int | None = None
    """The stream in which it ends inside a line that is too long for one page."""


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

    def reader(self, start: int, end: int, *, mid_line: int | None = None, overlap: int = 0) -> Reader:
        return Reader(self.log, start, self.stream, mid_line=mid_line, overlap=overlap).until(end)

    def transcript(self, cursor: int, *, changes_only: bool = False) -> Transcript:
        def context() -> bytes:
            chunks = self.reader(max(cursor - CONTEXT, 0), cursor).step()
            return b"".join(chunk.data for chunk in chunks if isinstance(chunk, Chunk))[-2 * CONTEXT :]

        return Transcript(self.size, context, changes_only)

    def between(self, start: int, end: int) -> int:
        """How many bytes of this source lie between two cursors."""
        if self.stream is None:
            return end - start
        return self.log.offsets(end)[self.stream] - self.log.offsets(start)[self.stream]

    def line_start(self, cursor: int) -> int | None:
        """The nearest cursor, at or before this one, that follows the end of a line, if one is near."""
        starts = []
        for stream, offset in enumerate(self.log.offsets(cursor)):
            if offset and self.stream in (None, stream):
                for most in (512, LONGEST_LINE):
                    data = self.log.stores[stream].before(offset, most)
                    if (after := data.rfind(b"\n") + 1) or len(data) == offset:
                        starts.append(self.log.cursor(stream, offset - len(data) + after))
                        break
        return max(starts, default=None)

    async def passage(
        self,
        start: int,
        end: int,
        budget: Budget,
        width: int | None = None,
        *,
        effort: int | None = None,
        mid_line: int | None = None,
        unfinished: int | None = None,
    ) -> Passage:
        """Stops early when the budget is passed, or after `effort` bytes.

        A line that does not end by `end` is left out, unless the output ends there, or its stream is
        `unfinished`.
        """
        reader, transcript = self.reader(start, end, mid_line=mid_line), self.transcript(start)
        sheet = Sheet(self.masker, budget, width)
        size = LONGEST_LINE
        while not (reader.done or sheet.full or (effort and reader.work >= effort)):
            await self.pacer.breathe()
            items = reader.step(size)
            if reader.done and (unfinished is not None or end >= self.end):
                items = join([*items, *reader.rest(None if end >= self.end else unfinished)])
            for item in render(transcript, items):
                sheet.add(item)
            size = CHUNK // 16 if transcript.drawing else CHUNK // 2  # Drawing can take 1 s a megabyte.
        for item in transcript.flush():
            sheet.add(item)
        return Passage(start, end if reader.done else reader.cursor, sheet.parts, not sheet.full)

    async def first(
        self,
        start: int,
        end: int,
        budget: Budget,
        width: int | None,
        effort: int,
        *,
        mid_line: int | None = None,
    ) -> Passage:
        """The longest passage from `start` that fits. It may be empty."""
        tried = await self.passage(start, end, budget, width, effort=effort, mid_line=mid_line)
        if tried.fits:
            return tried
        best, low, high = Passage(start, start, []), start, tried.end
        while high - low > _precision(best.end - start):
            middle = min((low + high) // 2, low + max(low - start, budget.bytes, 1))
            stop = self.line_start(middle) or start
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
        while high - low > (1 if reach else _precision(end - high)):
            middle = max(end - reach, floor) if reach else (low + high) // 2
            line_start = self.line_start(middle)
            begin = max(middle if line_start is None else line_start, start)
            tried = await self.passage(begin, end, budget, width) if begin < best.start else best
            if tried.fits:
                best, high, reach = tried, max(min(begin, middle), low + 1), reach and reach * 4
            else:
                low, reach = middle, None
        return best

    async def piece(self, start: int, budget: Budget, mid_line: int | None) -> Passage:
        """As much as fits of a line that is too long for a page. It ends inside no character or secret."""
        offsets, limits = self.log.offsets(start), self.log.offsets(self.end)
        if self.stream is not None:
            start = max(start, self.log.cursor(self.stream, offsets[self.stream] + 1) - 1)
            offsets = self.log.offsets(start)
        stream, stop = self.log.next_run(offsets, limits)
        offset = offsets[stream]
        _, switch, alternate = self.log.stretch(offset)
        kept, data = self.log.stores[stream].read(offset, min(stop, offset + budget.bytes))
        if alternate or kept > offset:
            return await self.passage(
                start, start + min(switch if alternate else kept, stop) - offset, budget
            )
        size = len(data)
        while True:
            size = self._safe_size(data, size) if size < stop - offsets[stream] else size
            end = start + max(size, 1)
            tried = await self.passage(start, end, budget, mid_line=mid_line, unfinished=stream)
            if tried.fits or size < MARK_BYTES:
                break
            size = size * 3 // 4
        if not tried.fits:  # The line began long before the cursor.
            tried = await self.passage(start, end, budget, budget.bytes // 4, unfinished=stream)
        return Passage(start, end, tried.parts, mid_line=stream)

    def _safe_size(self, data: bytes, most: int) -> int:
        for size in range(most - 1, most // 2, -1):
            head = data[max(size - 1024, 0) : size]
            inside = continues_character(data, size) or strip(head + b"m") == strip(head)
            if not inside and not self.masker.may_continue(strip(head)):
                return size
        return most


def _precision(covered: int) -> int:
    """Where a passage is long, and so costly to try, a rough end will do."""
    return 1 if covered < LONGEST_LINE else covered // 4


def render(transcript: Transcript, items: list[Chunk | Gap]) -> list[Chunk | Gap | Binary]:
    found: list[Chunk | Gap | Binary] = []
    for item in items:
        found += transcript.feed(item) if isinstance(item, Chunk) else [*transcript.flush(), item]
    return found
