"""The hot path: move a job's output to its listener, and do nothing else."""

import asyncio
import fcntl
import os
import sys
import time
from contextlib import suppress

from bgterm.process.job import Listener

if sys.platform == "win32":
    raise ImportError("POSIX only")

_BUFFER = 1 << 20
_PTY_TURN = 48 << 10
"""A PTY gives 4 KiB a read. This much in a turn keeps eight floods from holding up the loop."""
_PTY_BACKLOG = 1 << 18
"""More than a PTY can hold."""
_SMALL_PIPE_READ, _SMALL_PTY_READ = 1 << 15, 1 << 9
_PAUSE = 0.001
_FLOOD_GAP, _FLOOD_READS = 0.003, 16
"""That many reads in a row, each that soon after the last, are a flood and not a reply."""


class Buffer:
    """One for all the streams of a session."""

    def __init__(self) -> None:
        self.view = memoryview(bytearray(_BUFFER))
        self.lent = False


class Capture:
    """Owns the reading end of one stream."""

    def __init__(
        self, descriptor: int, stream: int, listener: Listener, buffer: Buffer, *, pty: bool
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._descriptor = descriptor
        self._stream = stream
        self._listener = listener
        self._buffer = buffer
        self._pty = pty
        self._open = True
        self._widened = pty
        self._last_read = 0.0
        self._streak = 0
        os.set_blocking(descriptor, False)
        self._resume()

    def drain(self) -> None:
        if self._open and not self._buffer.lent:
            self._move(_PTY_BACKLOG)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._descriptor)

    def _resume(self) -> None:
        if self._open:
            self._loop.add_reader(self._descriptor, self._on_readable)

    def _on_readable(self) -> None:
        size = self._move(_PTY_TURN)
        now = time.monotonic()
        self._streak = self._streak + 1 if now - self._last_read < _FLOOD_GAP else 0
        self._last_read = now
        flooding = self._streak >= _FLOOD_READS
        if not self._open:
            return
        if not self._widened and (flooding or size >= _SMALL_PIPE_READ):
            self._widen()
        if flooding and size < (_SMALL_PTY_READ if self._pty else _SMALL_PIPE_READ):
            # Let a line-at-a-time writer get ahead, and take its lines together.
            self._loop.remove_reader(self._descriptor)
            self._loop.call_later(_PAUSE, self._resume)

    def _widen(self) -> None:
        """Only on demand: past a quota of pipe memory, Linux shrinks every new pipe of the user's."""
        self._widened = True
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, _BUFFER)

    def _move(self, pty_limit: int) -> int:
        buffer, size = self._buffer, 0
        try:
            while count := os.readv(self._descriptor, (buffer.view[size:],)):
                size += count
                if not self._pty or size >= pty_limit:  # One read empties a pipe.
                    break
            else:
                self.close()
        except BlockingIOError:
            pass
        except OSError:
            self.close()
        if size:
            buffer.lent = True
            try:
                self._listener.on_output(self._stream, buffer.view[:size])
            finally:
                buffer.lent = False
        return size
