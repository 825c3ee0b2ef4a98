"""Walks a range of the log in chunks of whole raw lines."""

import asyncio
import time

from msgspec import Struct

from bgterm.output.log import Log
from bgterm.output.masking import Masker
from bgterm.output.text import continues_character
from bgterm.output.views import Gap

CHUNK = 256 * 1024
LONGEST_LINE = 64 * 1024
"""A longer line is handed over in pieces."""
_FRAMES_KEPT = 4096
_RUNS_A_STEP = 512
_SLICE_SECONDS = 0.003


class Chunk(Struct, frozen=True):
    """Lines of output. Only the last can be unfinished; if `torn`, the first lacks its beginning."""

    data: bytes
    torn: bool = False
    line: int = 0
    """For readable text: how many raw lines of its chunk come before it."""

    def masked(self, masker: Masker) -> bytes:
        return masker.hide(self.data, torn=self.torn, unfinished=not self.data.endswith(b"\n"))


class Pacer:
    """Lets the event loop run between the slices of a long scan."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _SLICE_SECONDS

    async def breathe(self) -> None:
        if time.monotonic() > self._due:
            await asyncio.sleep(0)
            self._due = time.monotonic() + _SLICE_SECONDS


class Reader:
    """A line stands where it ends, so one that the other stream interrupted comes out in one piece.

    The line that the cursor is in is read from its start, except in the stream `mid_line`. The pieces of a
    giant line share `overlap` bytes. What was drawn on the alternate screen is left out.
    """

    def __init__(
        self, log: Log, cursor: int, stream: int | None, *, mid_line: int | None = None, overlap: int = 0
    ) -> None:
        self._log = log
        self._stream = stream
        self._mid_line = mid_line
        self._overlap = overlap
        self._offsets = log.offsets(cursor)
        self._limits = self._offsets.copy()
        self._unfinished: dict[int, Chunk] = {}
        self.work = 0
        """The bytes handed over so far, and a little for those that were only passed."""

    @property
    def cursor(self) -> int:
        return sum(self._offsets)

    @property
    def done(self) -> bool:
        return self._offsets[0] >= self._limits[0] and self._offsets[1] >= self._limits[1]

    def until(self, cursor: int) -> "Reader":
        self._limits = self._log.offsets(cursor)
        return self

    def step(self, size: int = CHUNK) -> list[Chunk | Gap]:
        """The lines that end in about the next `size` bytes."""
        found: list[Chunk | Gap] = []
        for _ in range(_RUNS_A_STEP):
            if self.done or size <= 0:
                break
            stream, end = self._log.next_run(self._offsets, self._limits)
            offset, store = self._offsets[stream], self._log.stores[stream]
            _, switch, alternate = self._log.stretch(offset)
            end = min(end, switch)
            if alternate or self._stream not in (None, stream):
                self._offsets[stream] = end
                continue
            if stream not in self._unfinished:
                self._unfinished[stream] = self._line_so_far(stream, offset)
            start, data = store.read(offset, min(end, offset + size))
            if start > offset:
                if self._unfinished[stream].data:
                    found.append(self._unfinished[stream])
                self._unfinished[stream] = Chunk(b"", torn=True)
                self._offsets[stream] = min(start, end)
                lines = store.lost_lines if offset < store.oldest <= min(start, end) else 0
                found.append(Gap(min(start, end) - offset, store.problem or "", lines))
                break
            self._offsets[stream] += len(data)
            size -= len(data)
            taken = self._take(stream, data)
            self.work += sum(len(chunk.data) for chunk in taken) or len(data) // 16
            found += taken
        return join(found)

    def rest(self, only: int | None = None) -> list[Chunk]:
        """The unfinished lines of the streams that were read."""
        held = sorted(self._unfinished.items())
        return [chunk for stream, chunk in held if chunk.data and only in (None, stream)]

    def _take(self, stream: int, data: bytes) -> list[Chunk]:
        held, found = self._unfinished[stream], []
        if end := data.rfind(b"\n") + 1:
            found.append(Chunk(b"".join((held.data, memoryview(data)[:end])), held.torn))
            held = Chunk(data[end:])
        else:
            held = Chunk(held.data + data, held.torn)
        if len(held.data) > LONGEST_LINE and len((held := _last_frames(held)).data) > LONGEST_LINE:
            end = held.data.rfind(b" ", -1024) + 1 or _character_start(held.data, len(held.data) - 1)
            found.append(Chunk(held.data[:end], held.torn))
            held = Chunk(held.data[_character_start(held.data, end - self._overlap) :], torn=True)
        self._unfinished[stream] = held
        return found

    def _line_so_far(self, stream: int, offset: int) -> Chunk:
        if stream == self._mid_line:
            return Chunk(b"")
        reach = offset - self._log.stretch(offset)[0]
        for most in (256, LONGEST_LINE):
            data = self._log.stores[stream].before(offset, min(most, reach))
            if (start := data.rfind(b"\n") + 1) or len(data) == reach:
                return Chunk(data[start:])
        return _last_frames(Chunk(data, torn=True))


def _character_start(data: bytes, at: int) -> int:
    return next((at - back for back in range(4) if not continues_character(data, at - back)), at)


def _last_frames(line: Chunk) -> Chunk:
    """Drop the old frames of a line that keeps being drawn over."""
    start = line.data.rfind(b"\r", -4 * _FRAMES_KEPT, -_FRAMES_KEPT)
    return line if start < 0 else Chunk(line.data[start:])


def join(items: list[Chunk | Gap]) -> list[Chunk | Gap]:
    """Make one chunk of those that follow each other at a line's end."""
    if len(items) < 2:
        return items
    groups: list[list[Chunk] | Gap] = []
    for item in items:
        last = groups[-1] if groups else None
        if isinstance(item, Gap):
            groups.append(item)
        elif isinstance(last, list) and last[-1].data.endswith(b"\n") and not item.torn:
            last.append(item)
        else:
            groups.append([item])
    return [
        group if isinstance(group, Gap) else Chunk(b"".join(chunk.data for chunk in group), group[0].torn)
        for group in groups
    ]
