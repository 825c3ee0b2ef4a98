"""`grep`: the lines of the readable text that match, with their numbers and context."""

from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from bgterm.output.passage import Source
from bgterm.output.patterns import Pattern
from bgterm.output.reader import Chunk, join
from bgterm.output.sheet import MARK_BYTES, cost, less, shorten
from bgterm.output.text import last_lines, next_lines
from bgterm.output.transcript import Transcript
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
    if b"\b" in raw or pattern.spans_lines or _seeks_label(pattern):
        return False
    lines = raw.replace(b"\r", b"\n") if b"\r" in raw else raw
    return not (pattern.may_match_styled(lines) if b"\x1b" in raw else pattern.find(lines))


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


class Resume(Struct, frozen=True):
    """Where a search starts, and how many matches from there were shown before."""

    cursor: int
    skip: int = 0


class Search:
    """Lines are numbered as in the raw log. Inside a redrawn region, its readable lines are counted."""

    def __init__(self, source: Source, pattern: Pattern, budget: Budget, start: Resume) -> None:
        self._source = source
        self._pattern = pattern
        self._start = start
        self._left = less(budget, Budget(MARK_BYTES, 1))
        self._width = min(_WIDTH, budget.bytes // 12)
        self._parts: list[Part] = []
        self._earlier: list[Line] = []
        self._owed = 0
        self._passed = 0
        self._more = 0
        self._number = 0
        """The number of the next readable line, or of the first match that did not fit."""
        self.resume: Resume | None = None
        """How to go on, if the search stopped among redrawn lines, which have no cursor of their own."""

    async def run(self, cursor: int, screen: tuple[str, ...]) -> Excerpt:
        source, start = self._source, self._start.cursor
        number = await self._lines_before(start) + 1
        reader, transcript = source.reader(start, source.end, overlap=OVERLAP), source.transcript(start)
        cut = None
        while not reader.done and self._more < MOST_COUNTED:
            await source.pacer.breathe()
            step_start, step_number, draws = reader.cursor, number, transcript.draws
            items = reader.step()
            for item in join([*items, *reader.rest()]) if reader.done else items:
                number += self._take(item, number, transcript)
            if reader.done:
                self._scan_held(transcript)
            if self._more and cut is None:
                cut = self._after_lines(step_start, self._number - step_number)
                if transcript.draws > draws or cut <= cursor:
                    self.resume = Resume(start, self._passed)
                    cut = min(max(cut, cursor + 1), source.end)
        if screen:
            self._scan(Chunk("\n".join([*screen, ""]).encode()), number)
            if self._more and cut is None:
                cut, self.resume = source.end, Resume(start, self._passed)
        if cut is not None:
            self._parts.append(Cut(cut, source.between(cut, source.end)))
        return Excerpt(Form.SEARCH, tuple(self._parts), source.end, min(self._more, MOST_COUNTED))

    def _take(self, item: Chunk | Gap, number: int, transcript: Transcript) -> int:
        """Search one item, and return how many raw lines it has."""
        if isinstance(item, Gap):
            self._scan_held(transcript)
            self._note(item)
            return item.lines
        lines, held = item.data.count(b"\n"), transcript.drawing
        if skipped := 0 if held else self._skippable(item.data):
            item = Chunk(item.data[skipped:])
            number += lines - item.data.count(b"\n")
        for text in transcript.feed(item):
            if isinstance(text, Chunk):
                self._scan(text, self._number if held and not text.line else number + text.line)
        return lines

    def _skippable(self, raw: bytes) -> int:
        """How much of a chunk need not be made readable, since it plainly has no match."""
        if self._owed or not plainly_misses(self._pattern, raw):
            return 0
        return last_lines(raw, _CONTEXT_LINES, len(raw))

    def _scan_held(self, transcript: Transcript) -> None:
        for chunk in transcript.flush():
            self._scan(chunk, self._number)

    def _scan(self, chunk: Chunk, number: int) -> None:
        text = searchable(self._source, self._pattern, chunk)
        hits = iter(()) if text is None else self._pattern.lines(text)
        if self._more:
            self._more += sum(1 for _ in islice(hits, MOST_COUNTED))
            return
        self._passed += sum(1 for _ in islice(hits, max(self._start.skip - self._passed, 0)))
        text, position = text or chunk.data, 0
        for start, end, at in hits:
            self._number = number = self._pass(text[position:start], number, chunk.torn and not position)
            hit = replace(around(text[start:end], at, self._width), number=number, hit=True)
            if not self._show([*self._earlier, hit], force=self._passed == self._start.skip):
                self._more = 1 + sum(1 for _ in islice(hits, MOST_COUNTED))
                return
            self._earlier, self._owed, self._passed = [], _CONTEXT_LINES, self._passed + 1
            position, number = end + 1, number + 1
        self._number = self._pass(text[position:], number, chunk.torn and not position)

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

    def _note(self, gap: Gap) -> None:
        self._earlier, self._owed = [], 0
        last = self._parts[-1] if self._parts else None
        if isinstance(last, Gap):
            self._parts[-1] = replace(last, bytes=last.bytes + gap.bytes)
        elif not self._more:
            self._show([gap])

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
