"""This process's standard input and output, as each system needs them handled."""

import io
import os
import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from bgterm.process.local_socket import Streams


def print_any_character() -> None:
    """Into a pipe, Windows would use a code page that lacks most of them."""
    if sys.platform == "win32":
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


async def take_standard_streams(limit: int) -> "Streams":
    """For a protocol, which has them to itself from now on."""
    if sys.platform == "win32":
        from bgterm.process.windows.pipe_server import standard_streams

        reader, writer = standard_streams(limit)
    else:
        import asyncio

        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(limit)
        if sys.stdin.seekable():  # A file or /dev/null, for which an event loop cannot wait.
            reader.feed_data(sys.stdin.buffer.read())
            reader.feed_eof()
        else:
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        flow = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        transport, _ = await loop.connect_write_pipe(lambda: flow, os.fdopen(os.dup(1), "wb"))
        writer = asyncio.StreamWriter(transport, flow, None, loop)
    os.dup2(2, 1)  # a stray print must not reach the protocol
    return reader, writer
