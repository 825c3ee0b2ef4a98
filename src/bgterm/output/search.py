"""`grep`: the lines of the readable text that match, with their numbers and context."""

from itertools import islice

from msgspec.structs import replace

from bgterm.output.passage import Source
from bgterm.output.patterns import Pattern
from bgterm.output.reader import Chunk, join
from bgterm.output.sheet import MARK_BYTES, cost, less, shorten
from bgterm.output.text import last_lines, next_lines
from bgterm.output.views import Budget, Cut, Excerpt, Form, Gap, Line, Part

MOST_COUNTED = 10_000
"""Matches that are not shown are counted up to here."""
OVERLAP = 512
"""A match this long is found even where a giant line is divided."""
_CONTEXT_LINES = 2
_WIDTH = 600
_SEPARATOR = Budget(4, 1)


def searchable(source: Source, pattern: Pattern, chunk: Chunk) -> bytes | None:
    """The masked text, if it may match. Matching on that keeps a pattern from probing a secret."""
    if pattern.find(chunk.data) is None and not _seeks_label(pattern):
        return None
    return chunk.masked(source.masker)


def plainly_misses(pattern: Pattern, raw: bytes) -> bool:
    """Whether raw lines are sure not to match, so that they need not be made readable."""
    if b"\x1b" in raw or b"\b" in raw or pattern.spans_lines or _seeks_label(pattern):
        return False
    return pattern.find(raw.replace(b"\r", b"\n")) is None


def _seeks_label(pattern: Pattern) -> bool:
    return "mask" in pattern.text.lower()


def around(text: bytes, at: int, width: int) -> Line:
    """A matching line. Of a giant one, the start and the surroundings of the match are kept."""
    if len(text) <= width + MARK_BYTES or at < width // 4 or at > len(text) - width // 2:
        return shorten(text, width)
    head = text[: width // 4].decode(errors="ignore")
    start = max(at - width // 4, width // 4)
    window = text[start : start + width * 3 // 4].decode(errors="ignore")
    return Line(head + window, omitted=(len(head), len(text) - len((head + window).encode())))


def _apart(one: Part, other: Part) -> bool:
    numbers = [part.number for part in (one, other) if isinstance(part, Line) and part.number]
    return len(numbers) < 2 or numbers[1] > numbers[0] + 1


class Search:
    def __init__(self, source: Source, pattern: Pattern, budget: Budget) -> None:
        self._source = source
        self._pattern = pattern
        self._left = less(budget, Budget(MARK_BYTES, 1))
        self._width = min(_WIDTH, budget.bytes // 12)
        self._parts: list[Part] = []
        self._earlier: list[Line] = []
        self._owed = 0
        self._any = False
        self._more = 0
        self._stopped_at = 0

    async def run(self, start: int, screen: tuple[str, ...]) -> Excerpt:
        source = self._source
        number = await self._lines_before(start) + 1
        reader, transcript = source.reader(start, source.end, overlap=OVERLAP), source.transcript(start)
        resume = None
        while not reader.done and self._more < MOST_COUNTED:
            await source.pacer.breathe()
            step_start, step_number, held = reader.cursor, number, transcript.drawing
            items = reader.step()
            for item in join([*items, *reader.rest()]) if reader.done else items:
                if isinstance(item, Gap):
                    self._scan_all(transcript.flush(), number)
                    number += self._note(item)
                    continue
                lines = item.data.count(b"\n")
                skipped = 0 if transcript.drawing else self._skippable(item.data)
                text = Chunk(item.data[skipped:]) if skipped else item
                texts = [found for found in transcript.feed(text) if isinstance(found, Chunk)]
                self._scan_all(texts, number + lines - text.data.count(b"\n") if skipped else number)
                number += lines
            if reader.done:
                self._scan_all(transcript.flush(), step_number)
            if self._more and resume is None:
                # Lines that the emulator held back were written before this step.
                lines = self._stopped_at - step_number - (source.size[1] if held and source.size else 0)
                resume = self._after_lines(step_start, max(lines, int(step_start == start)))
        if screen:
            self._scan(Chunk("\n".join([*screen, ""]).encode()), number)
        if resume is not None:
            self._parts.append(Cut(resume, source.between(resume, source.end)))
        return Excerpt(Form.SEARCH, tuple(self._parts), source.end, min(self._more, MOST_COUNTED))

    def _skippable(self, raw: bytes) -> int:
        """How much of a chunk need not be made readable, since it plainly has no match."""
        if self._owed or not plainly_misses(self._pattern, raw):
            return 0
        return last_lines(raw, _CONTEXT_LINES, len(raw))

    def _scan_all(self, chunks: list[Chunk], number: int) -> None:
        for chunk in chunks:
            self._scan(chunk, number + chunk.line)

    def _scan(self, chunk: Chunk, number: int) -> None:
        text = searchable(self._source, self._pattern, chunk)
        hits = iter(()) if text is None else self._pattern.lines(text)
        if self._more:
            self._more += sum(1 for _ in islice(hits, MOST_COUNTED))
            return
        text, position = text or chunk.data, 0
        for start, end, at in hits:
            number = self._pass(text[position:start], number, chunk.torn and not position)
            hit = replace(around(text[start:end], at, self._width), number=number, hit=True)
            if not self._show([*self._earlier, hit], force=not self._any):
                self._more, self._stopped_at = 1 + sum(1 for _ in islice(hits, MOST_COUNTED)), number
                return
            self._earlier, self._owed, self._any = [], _CONTEXT_LINES, True
            position, number = end + 1, number + 1
        self._pass(text[position:], number, chunk.torn and not position)

    def _pass(self, text: bytes, number: int, torn: bool) -> int:
        """Go over lines that do not match, keeping those near a match. Returns the next line's number."""
        shown = next_lines(text, self._owed, 0)
        after = self._context(text[:shown], number, torn)
        self._owed = self._owed - len(after) if self._show(after) else 0
        kept = max(last_lines(text, _CONTEXT_LINES, len(text)), shown)
        before = self._context(text[kept:], number + text.count(b"\n", 0, kept), torn and not kept)
        self._earlier = [*self._earlier, *before][-_CONTEXT_LINES:]
        return number + text.count(b"\n")

    def _context(self, text: bytes, number: int, torn: bool) -> list[Line]:
        if not text:
            return []
        text = Chunk(text, torn).masked(self._source.masker)
        lines = text.removesuffix(b"\n").split(b"\n")
        return [replace(shorten(line, self._width // 2), number=n) for n, line in enumerate(lines, number)]

    def _show(self, parts: list[Line] | list[Gap], *, force: bool = False) -> bool:
        left = less(self._left, cost(parts))
        if parts and self._parts and _apart(self._parts[-1], parts[0]):
            left = less(left, _SEPARATOR)
        if left.bytes < 0 or left.lines < 0:
            if not force:
                return False
            parts, left = parts[-1:], less(self._left, cost(parts[-1:]))
        self._parts += parts
        self._left = left
        return True

    def _note(self, gap: Gap) -> int:
        """State a gap, and return how many lines were in it."""
        self._earlier, self._owed = [], 0
        last = self._parts[-1] if self._parts else None
        if isinstance(last, Gap):
            self._parts[-1] = replace(last, bytes=last.bytes + gap.bytes)
        elif not self._more:
            self._show([gap])
        return gap.lines

    async def _lines_before(self, cursor: int) -> int:
        reader, count = self._source.reader(0, cursor), 0
        while not reader.done:
            await self._source.pacer.breathe()
            count += sum(i.lines if isinstance(i, Gap) else i.data.count(b"\n") for i in reader.step())
        return count

    def _after_lines(self, cursor: int, count: int) -> int:
        source = self._source
        while count > 0 and cursor < source.end:
            data, after = source.log.raw(cursor, 64 * 1024, source.stream, one_run=True)
            if data.count(b"\n") >= count:
                return after - len(data) + next_lines(data, count, 0)
            cursor, count = after, count - data.count(b"\n")
        return cursor
