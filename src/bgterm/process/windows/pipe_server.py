"""asyncio streams on our named pipes. They need the proactor loop, which is the default on Windows.

asyncio's own pipe server takes no security descriptor, so this uses the two private calls beneath it.
"""

import asyncio
import msvcrt
import os
import sys
import threading
from asyncio import windows_utils
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from bgterm.process.windows import pipes

if sys.platform != "win32":
    raise ImportError("Windows only")

if TYPE_CHECKING:
    from bgterm.process.local_socket import Streams, Visit

_BACKLOG = 8
"""How many clients can connect while the loop is busy. More wait their turn."""


class PipeServer:
    def __init__(self, visit: "Visit", limit: int) -> None:
        self.address = pipes.fresh_address()
        self._visit = visit
        self._limit = limit
        self._visits: set[asyncio.Future[None]] = set()
        self._idle = [self._instance(first=not slot) for slot in range(_BACKLOG)]
        self._accepting = asyncio.gather(*map(self._accept, range(_BACKLOG)), return_exceptions=True)
        self._accepting.add_done_callback(self._close_idle)

    def close(self) -> None:
        self._accepting.cancel()

    def _instance(self, *, first: bool = False) -> Any:
        return windows_utils.PipeHandle(pipes.create(self.address, first=first))

    def _close_idle(self, accepting: asyncio.Future[Any]) -> None:
        with suppress(asyncio.CancelledError):
            accepting.result()
        for pipe in self._idle:
            pipe.close()

    async def _accept(self, slot: int) -> None:
        loop: Any = asyncio.get_running_loop()
        while True:
            try:
                await loop._proactor.accept_pipe(self._idle[slot])
                connected = True
            except ConnectionError:
                connected = False  # It only looked whether we are here.
            pipe, self._idle[slot] = self._idle[slot], self._instance()
            if connected:
                visit = asyncio.ensure_future(self._visit(*_streams(pipe, self._limit)))
                self._visits.add(visit)
                visit.add_done_callback(self._visits.discard)
            else:
                pipe.close()


def streams(handle: int, limit: int) -> "Streams":
    return _streams(windows_utils.PipeHandle(handle), limit)


def standard_streams(limit: int) -> "Streams":
    """A host's pipes are not overlapped, so threads copy between them and pipes that are."""
    (incoming, feed), (outgoing, spout) = pipes.pair(), pipes.pair()
    for source, sink in ((os.dup(0), _descriptor(feed)), (_descriptor(spout), os.dup(1))):
        threading.Thread(target=_copy, args=(source, sink), daemon=True).start()
    # While a read of the standard input blocks, so does any DLL that looks at it as it loads.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    reader, unused = streams(incoming, limit)
    _, writer = streams(outgoing, limit)
    _kept.append(unused)
    return reader, writer


_kept: list[asyncio.StreamWriter] = []
"""A writer that is dropped closes its pipe."""


def _streams(pipe: object, limit: int) -> "Streams":
    loop: Any = asyncio.get_running_loop()
    reader = asyncio.StreamReader(limit)
    protocol = asyncio.StreamReaderProtocol(reader)
    transport = loop._make_duplex_pipe_transport(pipe, protocol)
    return reader, asyncio.StreamWriter(transport, protocol, reader, loop)


def _descriptor(handle: int) -> int:
    return msvcrt.open_osfhandle(handle, os.O_NOINHERIT)


def _copy(source: int, sink: int) -> None:
    with suppress(OSError):
        while data := os.read(source, pipes.CAPACITY):
            while data:
                data = data[os.write(sink, data) :]
    os.close(sink)
