"""All of a terminal's readable text, each line once, for a reader that keeps asking for more."""

from collections.abc import AsyncIterator, Iterable

from bgterm.output.passage import Source, render
from bgterm.output.reader import Chunk, join
from bgterm.output.views import MISSING, Binary, Gap


class Follower:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._reader = source.reader(0, 0)

    async def more(self, *, final: bool) -> AsyncIterator[str]:
        """The lines finished since the last call, a piece at a time; if `final`, the unfinished ones too."""
        source, reader = self._source, self._reader
        transcript = source.transcript(reader.cursor, changes_only=True)
        reader.until(source.log.end)
        while not reader.done:
            await source.pacer.breathe()
            yield self._text(render(transcript, reader.step()))
        rest = render(transcript, join([*reader.rest()])) if final else []
        yield self._text([*rest, *transcript.flush()])

    def _text(self, items: Iterable[Chunk | Gap | Binary]) -> str:
        return "".join(
            item.masked(self._source.masker).decode(errors="replace")
            if isinstance(item, Chunk)
            else MISSING.format(item.bytes) + "\n"
            for item in items
        )
