"""All of a terminal's readable text, each line once, for a viewer that keeps asking for more."""

from collections.abc import AsyncIterator, Iterable
from sys import maxsize

from bgterm.output.passage import Source, render
from bgterm.output.reader import Chunk, join
from bgterm.output.sheet import Sheet
from bgterm.output.views import Binary, Budget, Excerpt, Form, Gap


class Follower:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._reader = source.reader(0, 0)

    async def more(self, *, final: bool) -> AsyncIterator[Excerpt]:
        """The lines finished since the last call, a piece at a time; if `final`, the unfinished ones too."""
        source, reader = self._source, self._reader
        transcript = source.transcript(reader.cursor, changes_only=True)
        reader.until(source.log.end)
        while not reader.done:
            await source.pacer.breathe()
            yield self._excerpt(render(transcript, reader.step()))
        rest = render(transcript, join([*reader.rest()])) if final else []
        yield self._excerpt([*rest, *transcript.flush()])

    def _excerpt(self, items: Iterable[Chunk | Gap | Binary]) -> Excerpt:
        sheet = Sheet(self._source.masker, Budget(maxsize, maxsize), None)
        for item in items:
            sheet.add(item)
        return Excerpt(Form.PAGE, tuple(sheet.parts), self._reader.cursor)
