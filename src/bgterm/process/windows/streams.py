"""Overlapped reads and writes that work under any event loop, and that can be polled between its turns."""

import _winapi
import asyncio
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

from bgterm.process.windows.api import Overlapped
from bgterm.process.windows.pipes import CAPACITY

if sys.platform != "win32":
    raise ImportError("Windows only")

_READS_A_TURN = 4
"""Enough to empty a full pipe, and few enough that a flood does not starve the loop."""


class Waiter:
    """A thread that waits for one thing at a time, and then calls back on the loop."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._queue: SimpleQueue[tuple[Callable[[], object], Callable[[], None]] | None] = SimpleQueue()
        threading.Thread(target=self._run, name="bgterm", daemon=True).start()

    def after(self, wait: Callable[[], object], callback: Callable[[], None]) -> None:
        self._queue.put((wait, callback))

    def after_transfer(self, transfer: Overlapped, callback: Callable[[], None]) -> None:
        self.after(lambda: _winapi.WaitForSingleObject(transfer.event, _winapi.INFINITE), callback)

    def close(self) -> None:
        self._queue.put(None)

    def _run(self) -> None:
        for wait, callback in iter(self._queue.get, None):
            wait()
            with suppress(RuntimeError):  # The loop is closed.
                self._loop.call_soon_threadsafe(callback)


def is_signalled(handle: int) -> bool:
    return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0


class Inflow:
    """Reads a pipe until its end, and owns its handle."""

    def __init__(self, handle: int, on_data: Callable[[memoryview], None]) -> None:
        self.ended = asyncio.Event()
        self._handle = handle
        self._on_data = on_data
        self._waiter = Waiter()
        self._read: Overlapped | None = None
        asyncio.get_running_loop().call_soon(self._on_ready)

    def drain(self) -> None:
        for _ in range(_READS_A_TURN):
            if (data := self._take()) is None:
                return
            if data:
                self._on_data(memoryview(data))

    def close(self) -> None:
        if not self.ended.is_set():
            self.ended.set()
            if self._read:
                with suppress(OSError):
                    self._read.cancel()
            self._waiter.close()
            _winapi.CloseHandle(self._handle)

    def _take(self) -> bytes | None:
        if read := self._current():
            if not is_signalled(read.event):
                return None
            self._read = None
            try:
                read.GetOverlappedResult(True)
                return read.getbuffer()
            except OSError:
                self.close()
        return None

    def _current(self) -> "Overlapped | None":
        if not self._read and not self.ended.is_set():
            try:
                self._read, _ = _winapi.ReadFile(self._handle, CAPACITY, True)
            except OSError:
                self.close()
        return None if self.ended.is_set() else self._read

    def _on_ready(self) -> None:
        try:
            self.drain()
        finally:
            if read := self._current():
                self._waiter.after_transfer(read, self._on_ready)


class Outflow:
    """Writes to a pipe without blocking, and owns its handle."""

    def __init__(self, handle: int) -> None:
        self._handle: int | None = handle
        self._waiter = Waiter()
        self._queued = bytearray()
        self._write: Overlapped | None = None

    def write(self, data: bytes) -> None:
        self._queued += data
        self._send()

    def unsent(self) -> int:
        return len(self._queued)

    def close(self) -> None:
        if self._write:
            with suppress(OSError):
                self._write.cancel()
        if self._handle:
            self._waiter.close()
            _winapi.CloseHandle(self._handle)
        self._handle = self._write = None
        self._queued.clear()

    def _send(self) -> None:
        if not self._handle:
            self._queued.clear()
        elif self._queued and not self._write:
            try:
                self._write, _ = _winapi.WriteFile(self._handle, bytes(self._queued[:CAPACITY]), True)
            except OSError:
                self.close()
            else:
                self._waiter.after_transfer(self._write, self._on_written)

    def _on_written(self) -> None:
        write, self._write = self._write, None
        if write:
            try:
                del self._queued[: write.GetOverlappedResult(True)[0]]
            except OSError:
                self.close()
            self._send()
