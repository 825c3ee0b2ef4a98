"""The engine's hold on a PTY: its size, its modes, and the queue of input."""

import asyncio
import fcntl
import os
import re
import select
import sys
import termios
from contextlib import suppress
from typing import Any

from msgspec import Struct

if sys.platform == "win32":
    raise ImportError("POSIX only")

_LINE = (4096 if sys.platform == "linux" else 1024) - 64
"""In canonical mode the kernel drops what goes beyond a line of about this length."""
_WRITE = 1 << 14
_SHORTEST_RETRY, _LONGEST_RETRY = 0.001, 0.1
_TWO_LETTERS = re.compile(rb"[\t\x20-\x7e\x80-\xfe]{2}")
_IUTF8 = 0x4000  # The same on Linux and macOS; termios has the name only from Python 3.13.
_IFLAG, _OFLAG, _LFLAG, _CC = 0, 1, 3, 6


class Modes(Struct, frozen=True):
    canonical: bool = True
    echo: bool = True
    transparent: bool = False
    """The kernel passes every byte unchanged, both ways, as a relay needs."""
    timed: bool = False
    """A read returns by itself when no input comes."""


class Pty:
    """We keep the slave open too: it shows unread input, and macOS discards output at its last close."""

    def __init__(self, columns: int, rows: int) -> None:
        self._loop = asyncio.get_running_loop()
        self.master, self.slave = os.openpty()
        self._open = True
        self._queue = bytearray()
        self._line = 0
        """At least the length of the unfinished line that the kernel holds."""
        self._retry: asyncio.TimerHandle | None = None
        self._delay = _SHORTEST_RETRY
        os.set_blocking(self.master, False)
        attributes = termios.tcgetattr(self.slave)
        attributes[_IFLAG] |= _IUTF8
        termios.tcsetattr(self.slave, termios.TCSANOW, attributes)
        self.resize(columns, rows)

    def close(self) -> None:
        if self._open:
            self._open = False
            self._queue.clear()
            self._loop.remove_writer(self.master)
            os.close(self.master)
            os.close(self.slave)

    def resize(self, columns: int, rows: int) -> None:
        if self._open:
            with suppress(termios.error):
                termios.tcsetwinsize(self.master, (rows, columns))

    def foreground(self) -> int | None:
        with suppress(OSError):
            return os.tcgetpgrp(self.master)
        return None

    def modes(self) -> Modes:
        if not (attributes := self._attributes()):
            return Modes()
        local = attributes[_LFLAG]
        canonical = bool(local & termios.ICANON)
        return Modes(
            canonical=canonical,
            echo=bool(local & termios.ECHO),
            transparent=not (canonical or local & termios.ISIG or attributes[_OFLAG] & termios.OPOST),
            timed=not canonical and attributes[_CC][termios.VMIN] == 0,
        )

    def unsent(self) -> int:
        return len(self._queue)

    def has_unread_input(self) -> bool:
        return bool(self._queue) or self._readable()

    def write(self, data: bytes) -> None:
        if self._open:
            if len(data) == 1 and self._discards_input(data):
                # The kernel would do this too, but only once the signal had got past a full buffer.
                self._queue.clear()
                self._line = 0
                termios.tcflush(self.slave, termios.TCIFLUSH)
            self._queue += data
            self._flush()

    def _discards_input(self, key: bytes) -> bool:
        attributes = self._attributes()
        if not attributes or attributes[_LFLAG] & (termios.ISIG | termios.NOFLSH) != termios.ISIG:
            return False
        signals = [attributes[_CC][index] for index in (termios.VINTR, termios.VQUIT, termios.VSUSP)]
        return key in signals and key not in (b"\0", b"\xff")

    def _attributes(self) -> list[Any]:
        with suppress(termios.error):
            return termios.tcgetattr(self.master)
        return []

    def _readable(self) -> bool:
        if sys.platform == "linux":
            # Unlike FIONREAD, poll first waits for input that is still on its way to the line discipline.
            poll = select.poll()
            poll.register(self.slave, select.POLLIN)
            return any(events == select.POLLIN for _, events in poll.poll(0))
        else:
            with suppress(OSError):
                return any(fcntl.ioctl(self.slave, termios.FIONREAD, bytes(4)))
            return False

    def _flush(self) -> None:
        if self._retry:
            self._retry.cancel()
            self._retry = None
        while self._queue:
            try:
                if not self._send_piece():
                    self._retry = self._loop.call_later(self._delay, self._flush)
                    self._delay = min(self._delay * 2, _LONGEST_RETRY)
                    break
            except BlockingIOError:
                self._loop.add_writer(self.master, self._flush)
                return
            except OSError:
                self._queue.clear()
        if self._open:
            self._loop.remove_writer(self.master)

    def _send_piece(self) -> bool:
        """Returns False when the program has to read before more can go."""
        attributes = self._attributes()
        piece = bytes(self._queue[:_WRITE])
        if not attributes or not attributes[_LFLAG] & termios.ICANON:
            del self._queue[: os.write(self.master, piece)]
            self._line = 0
            return True
        eof = attributes[_CC][termios.VEOF]
        if self._line >= _LINE and _TWO_LETTERS.match(piece) and eof not in (b"\0", b"\xff"):
            return self._hand_over_line(piece[:1] + eof)
        piece = piece[: max(_LINE - self._line, 1)]
        sent = os.write(self.master, piece)
        del self._queue[:sent]
        enders = (b"\n", eof, b"\r") if attributes[_IFLAG] & termios.ICRNL else (b"\n", eof)
        end = max(piece.rfind(ender, 0, sent) for ender in enders)
        self._line = self._line + sent if end < 0 else sent - end - 1
        return True

    def _hand_over_line(self, letter_and_eof: bytes) -> bool:
        """VEOF after a letter gives the reader the line so far. On an empty line it would be an EOF."""
        # A VEOF that waits in the kernel turns into a NUL if the program leaves canonical mode.
        if self._readable():
            return False
        whole = os.write(self.master, letter_and_eof) == len(letter_and_eof)
        del self._queue[:1]
        self._line = 0 if whole else self._line + 1
        self._delay = _SHORTEST_RETRY
        return True
