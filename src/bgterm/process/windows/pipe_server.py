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


class PipeServer:
    def __init__(self, visit: "Visit", limit: int) -> None:
        self.address = pipes.fresh_address()
        self._visit = visit
        self._limit = limit
        self._next = windows_utils.PipeHandle(pipes.create(self.address, first=True))
        self._visits: set[asyncio.Future[None]] = set()
        self._accepting = asyncio.create_task(self._accept())
        self._accepting.add_done_callback(lambda _: self._next.close())

    def close(self) -> None:
        self._accepting.cancel()

    async def _accept(self) -> None:
        loop: Any = asyncio.get_running_loop()
        while True:
            try:
                await loop._proactor.accept_pipe(self._next)
                connected = True
            except ConnectionError:
                connected = False  # It only looked whether we are here.
            # The next instance comes first: the address lasts only while there is one.
            pipe, self._next = self._next, windows_utils.PipeHandle(pipes.create(self.address, first=False))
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
