"""Follows a terminal's output for the lines that match a pattern."""

from collections.abc import Iterator
from itertools import islice

from bgterm.output.echo import Echo
from bgterm.output.passage import Source, render
from bgterm.output.patterns import Pattern
from bgterm.output.reader import CHUNK, Chunk
from bgterm.output.screen import Screen
from bgterm.output.search import MOST_COUNTED, OVERLAP, around, plainly_misses, searchable
from bgterm.output.text import last_lines, strip
from bgterm.output.transcript import Transcript

_WIDTH = 400
_LINES_SPANNED = 20

Hit = tuple[bytes, int]
"""A masked line, and where in it the match is."""


class Watch:
    def __init__(
        self, source: Source, screen: Screen, pattern: Pattern, cursor: int, echo: str, whole_lines: bool
    ) -> None:
        self._source = source
        self._screen = screen
        self._pattern = pattern
        self._whole_lines = whole_lines
        self._reader = source.reader(cursor, cursor, overlap=OVERLAP)
        typed = echo.replace("\r", "\n").encode(errors="replace")
        self._echo = Echo(source.masker.hide(strip(typed)))
        self._recent = b""
        self._reported: set[bytes] = set()
        """The unfinished lines that have matched already."""
        self._old = self._unfinished_at(cursor)
        """What stood on the unfinished lines when the watch began."""
        self._rows: set[str] = set()
        if cursor and source.log.stretch(cursor - 1)[2]:
            earlier = screen if cursor >= screen.cursor else Screen(source.log, source.size, source.masker)
            self._rows = {row.rstrip() for row in earlier.glance(cursor).rows}

    async def matches(self, most: int, *, final: bool = False) -> tuple[list[str], int]:
        """Up to `most` of the lines that matched since the last call, and how many did."""
        source, reader = self._source, self._reader
        end = source.log.end
        transcript = source.transcript(reader.cursor, changes_only=True)
        reader.until(end)
        hits: list[Hit] = []
        count = 0

        def take(found: Iterator[Hit]) -> None:
            nonlocal count
            batch = list(islice(found, max(MOST_COUNTED - count, 0)))
            hits.extend(batch[: most - len(hits)])
            count += len(batch)

        while not reader.done:
            await source.pacer.breathe()
            for item in reader.step(CHUNK // 16 if self._careful else CHUNK // 2):
                if isinstance(item, Chunk) and count < MOST_COUNTED and not self._skippable(item, transcript):
                    for text in render(transcript, [item]):
                        if isinstance(text, Chunk):
                            take(self._in_lines(text))
        for text in transcript.flush():
            take(self._in_lines(text))
        if final or not self._whole_lines:
            for chunk in reader.rest():
                take(self._in_unfinished(self._readable(chunk, source.transcript(end, changes_only=True))))
        if end and source.log.stretch(end - 1)[2]:
            take(self._on_screen())
        return [_shown(*hit) for hit in hits], count

    def _skippable(self, chunk: Chunk, transcript: Transcript) -> bool:
        return not (self._careful or transcript.drawing) and plainly_misses(self._pattern, chunk.data)

    @property
    def _careful(self) -> bool:
        return bool(self._old or self._reported or self._echo.expected)

    def _unfinished_at(self, cursor: int) -> list[bytes]:
        source, lines = self._source, []
        for stream, offset in enumerate(source.log.offsets(cursor)):
            if offset and source.stream in (None, stream):
                end = source.log.cursor(stream, offset)
                reader = source.only(stream).reader(end - 1, end)
                reader.step()
                for chunk in reader.rest():
                    lines += self._readable(chunk, source.transcript(end)).split(b"\n")[-1:]
        return [line for line in lines if line.strip()]

    def _readable(self, chunk: Chunk, transcript: Transcript) -> bytes:
        text = b"".join(item.data for item in render(transcript, [chunk]) if isinstance(item, Chunk))
        return Chunk(text, chunk.torn).masked(self._source.masker)

    def _in_lines(self, chunk: Chunk) -> Iterator[Hit]:
        if not self._careful and not self._pattern.spans_lines:
            text = searchable(self._source, self._pattern, chunk) or b""
            position = 0
        else:
            text = chunk.masked(self._source.masker)
            position, checked = 0, 0
            while position < len(text) and self._careful:
                end = text.find(b"\n", position) + 1 or len(text) + 1
                yield from self._in_line(text[position : end - 1], finished=True)
                position, checked = end, checked + 1
                # Only the other pipe's lines, or those of a redraw, can come before an unfinished line.
                if checked >= (self._source.size[1] if self._source.size else 1000):
                    self._old, self._reported = [], set()
        text = self._recent + text[position:]
        known = len(self._recent)
        self._remember(text)
        yield from ((text[start:end], at) for start, end, at in self._pattern.lines(text) if start >= known)

    def _in_unfinished(self, text: bytes) -> Iterator[Hit]:
        for line in text.split(b"\n"):
            if line.strip():
                for hit in self._in_line(line, finished=False):
                    self._reported.add(line.rstrip())
                    yield hit

    def _in_line(self, line: bytes, *, finished: bool) -> Iterator[Hit]:
        """The slow way, for a line that may hold old text or an echo, or may have been reported."""
        old = next((old for old in self._old if line.startswith(old.rstrip())), b"")
        reported = {start for start in self._reported if line.startswith(start)}
        fresh = line[len(old) :] if line.startswith(old) else line[len(old.rstrip()) :]
        echo = self._echo.find(fresh, finished=finished) if self._echo.expected else None
        text, known = self._recent + fresh + b"\n" * finished, len(self._recent)
        if finished:
            self._old = [other for other in self._old if other != old]
            self._reported -= reported
            if not echo:
                self._remember(text)
        if reported or (old and not fresh):
            return
        if echo:
            span, reply = self._pattern.find(fresh), fresh[echo[1] :]
            beyond = span is not None and (span[0] < echo[0] or span[1] > echo[1])
            matched = beyond or bool(reply and self._pattern.find(reply))
        else:
            matched = any(start >= known for start, _, _ in self._pattern.lines(text))
        if matched:
            yield line, (self._pattern.find(line) or (0, 0))[0]

    def _remember(self, text: bytes) -> None:
        if self._pattern.spans_lines and text.endswith(b"\n"):
            self._recent = text[last_lines(text, _LINES_SPANNED, len(text)) :][-CHUNK:]

    def _on_screen(self) -> Iterator[Hit]:
        rows = self._screen.glance().rows
        known, self._rows = self._rows, {row.rstrip() for row in rows}
        for row in rows:
            if row.rstrip() not in known and (span := self._pattern.find(self._echo.erase(row.encode()))):
                yield row.encode(), span[0]


def _shown(text: bytes, at: int) -> str:
    line = around(text.rstrip(), at, _WIDTH)
    return f"{line.text[: line.omitted[0]]}…{line.text[line.omitted[0] :]}" if line.omitted else line.text
