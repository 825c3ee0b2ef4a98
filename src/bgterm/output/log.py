"""The raw bytes: each stream's head on disk and tail in memory, and the order in which they came."""

import contextlib
import io
import os
from array import array
from bisect import bisect_left, bisect_right
from collections import deque

_MOST_TURNS = 1 << 15
_MOST_SCREENS = 1 << 12
_FOREVER = 1 << 62


class Disk:
    """The folder and the allowance that a session's logs share."""

    def __init__(self, folder: str, cap: int) -> None:
        self.folder = folder
        self.cap = cap
        self.used = 0


class Store:
    """One stream. A write that fails costs a gap between the file and the ring, and nothing else."""

    def __init__(self, name: str, cap: int, ring_bytes: int, disk: Disk) -> None:
        self.path = os.path.join(disk.folder, name)
        self.total = 0
        self.problem: str | None = None
        self.lost_lines = 0
        self._cap = cap
        self._disk = disk
        self._ring = bytearray()
        self._ring_bytes = ring_bytes
        self._written = 0
        self._file: io.FileIO | None = None
        try:
            self._file = io.FileIO(self.path, "x+", opener=lambda path, flags: os.open(path, flags, 0o600))
        except OSError as error:
            self.problem = f"the log could not be created: {error.strerror}"
        self._created = self._file is not None

    @property
    def exists(self) -> bool:
        return self._created and os.path.exists(self.path)

    @property
    def oldest(self) -> int:
        """The offset of the first byte in the ring."""
        return self.total - len(self._ring)

    def append(self, data: memoryview) -> None:
        if self._file and not self.problem:
            self._write(self._file, data)
        ring, size = self._ring, self._ring_bytes
        while data:
            at = self.total % size
            piece, data = data[: size - at], data[size - at :]
            if self.total < size:
                ring += piece
            else:
                if self.problem:
                    on_disk = max(self._written - (self.total - size), 0)
                    self.lost_lines += ring.count(b"\n", at + on_disk, at + len(piece))
                # Through a view, since a bytearray would first copy what it is assigned.
                memoryview(ring)[at : at + len(piece)] = piece
            self.total += len(piece)

    def _write(self, file: io.FileIO, data: memoryview) -> None:
        own, shared = self._cap - self._written, self._disk.cap - self._disk.used
        if len(data) > min(own, shared):
            data = data[: max(min(own, shared), 0)]
            self.problem = (
                "the log reached its cap" if own <= shared else "the session's logs reached their cap"
            )
        try:
            while data:
                count = file.write(data)
                self._written += count
                self._disk.used += count
                data = data[count:]
        except OSError as error:
            self.problem = f"the log could not be written: {error.strerror}"

    def read(self, start: int, end: int) -> tuple[int, bytes]:
        """The first kept bytes of a range, and where they start. They stop short at a gap."""
        if start < self.oldest:
            data = self._read_file(start, min(end, self._written)) if start < self._written else b""
            if data:
                return start, data
            start = self.oldest
        if start >= end:
            return start, b""
        at = start % self._ring_bytes
        with memoryview(self._ring) as ring:
            wrapped = max(at + end - start - self._ring_bytes, 0)
            return start, b"".join((ring[at : at + end - start], ring[:wrapped]))

    def lost(self, start: int, end: int) -> int:
        """How many bytes of a range are neither in the file nor in the ring."""
        return max(min(end, self.oldest) - max(start, self._written), 0)

    def before(self, end: int, most: int) -> bytes:
        """Up to `most` kept bytes that lead up to `end` without a gap."""
        position, data = max(end - most, 0), b""
        while position < end:
            start, more = self.read(position, end)
            data = data + more if start == position else more
            position = start + len(more)
        return data

    def _read_file(self, start: int, end: int) -> bytes:
        try:
            with contextlib.nullcontext(self._file) if self._file else io.FileIO(self.path) as file:
                file.seek(start)
                try:
                    data = file.read(end - start)
                finally:
                    file.seek(self._written)
        except OSError as error:
            self.problem = f"the log could not be read: {error.strerror}"
            return b""
        if not data:
            self.problem = "the log was cut short by another program"
        return data

    def finish(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
            self._file = None

    def close(self) -> None:
        self.finish()
        if self._created:
            with contextlib.suppress(OSError):
                os.unlink(self.path)
        self._disk.used -= self._written
        self._created, self._written, self._ring = False, 0, bytearray()
        self.problem = "the log was removed"


class Log:
    """A terminal's streams under one cursor, which counts the bytes of all of them.

    The order is kept as *turns*: in each, some stdout came and then some stderr. When there are too
    many, old neighbours are merged, which blurs their order and loses no byte.
    """

    def __init__(self, stores: list[Store]) -> None:
        self.stores = stores
        self.end = 0
        self._turns = array("q", [0])
        self._stdout_at_turn = array("q", [0])
        self._latest = 0
        self._pins: deque[tuple[int, int]] = deque(maxlen=256)
        self._screens = array("q")

    def append(self, stream: int, data: memoryview) -> None:
        if stream < self._latest:
            if len(self._turns) >= _MOST_TURNS:
                self._merge_turns()
            self._turns.append(self.end)
            self._stdout_at_turn.append(self.stores[0].total)
        self._latest = stream
        self.stores[stream].append(data)
        self.end += len(data)

    def pin(self, cursor: int) -> None:
        """Keep the meaning of a cursor that was handed out, even when its turn is merged."""
        if len(self.stores) > 1 and (pin := (cursor, self.offsets(cursor)[0])) not in self._pins:
            self._pins.append(pin)

    def _merge_turns(self) -> None:
        turns = list(zip(self._turns, self._stdout_at_turn, strict=True))
        first, last = _MOST_TURNS // 16, _MOST_TURNS * 3 // 4
        kept = sorted({*turns[:first], *turns[first:last:2], *turns[last:], *self._pins})
        self._turns = array("q", [cursor for cursor, _ in kept])
        self._stdout_at_turn = array("q", [stdout for _, stdout in kept])

    def _turn(self, index: int) -> tuple[int, int]:
        if index >= len(self._turns):
            return self.stores[0].total, self.end - self.stores[0].total
        return self._stdout_at_turn[index], self._turns[index] - self._stdout_at_turn[index]

    def offsets(self, cursor: int) -> list[int]:
        """How many bytes of stdout and of stderr come before a cursor."""
        index = bisect_right(self._turns, cursor)
        stdout = min(cursor - self._turn(index - 1)[1], self._turn(index)[0])
        return [stdout, cursor - stdout]

    def cursor(self, stream: int, offset: int) -> int:
        """The first cursor that has `offset` bytes of a stream before it."""
        turns = range(len(self._turns))
        index = bisect_left(turns, offset, key=lambda index: self._turn(index)[stream])
        if not index:
            return 0
        return offset + (self._turn(index)[0] if stream else self._turn(index - 1)[1])

    def next_run(self, offsets: list[int], limits: list[int]) -> tuple[int, int]:
        """Which stream comes next after `offsets`, and the offset at which it is interrupted."""
        ends = self._turn(bisect_right(self._turns, sum(offsets)))
        for stream in (0, 1):
            if offsets[stream] < (end := min(ends[stream], limits[stream])):
                return stream, end
        stream = int(offsets[0] >= limits[0])
        return stream, limits[stream]

    def raw(
        self, cursor: int, most: int, only: int | None = None, *, one_run: bool = False
    ) -> tuple[bytes, int]:
        """Up to `most` kept bytes in the order they came, and the cursor after them."""
        offsets, limits, data = self.offsets(min(cursor, self.end)), self.offsets(self.end), bytearray()
        while offsets != limits and len(data) < most and not (one_run and data):
            stream, end = self.next_run(offsets, limits)
            if only in (None, stream):
                offset = offsets[stream]
                start, piece = self.stores[stream].read(offset, min(end, offset + most - len(data)))
                if start > offset and data:
                    break
                data += piece
                end = min(end, start + len(piece))
            offsets[stream] = end
        return bytes(data), sum(offsets)

    def switch_screen(self, cursor: int) -> None:
        """Note that the alternate screen was entered or left here. The two alternate."""
        if len(self._screens) >= _MOST_SCREENS:
            del self._screens[: _MOST_SCREENS // 2]
        self._screens.append(cursor)

    def stretch(self, cursor: int) -> tuple[int, int, bool]:
        """The range around a cursor that was on one screen, and whether that was the alternate one."""
        index = bisect_right(self._screens, cursor)
        start = self._screens[index - 1] if index else 0
        return start, self._screens[index] if index < len(self._screens) else _FOREVER, index % 2 == 1
