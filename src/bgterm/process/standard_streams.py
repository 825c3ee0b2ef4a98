"""This process's standard input and output, as asyncio streams for a protocol."""

import asyncio
import os
import sys


async def take_standard_streams(limit: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if sys.platform == "win32":
        from bgterm.process.windows.pipe_server import standard_streams

        reader, writer = standard_streams(limit)
    else:
        loop = asyncio.get_running_loop()
        reader = asyncio.StreamReader(limit)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        flow = asyncio.StreamReaderProtocol(asyncio.StreamReader())
        transport, _ = await loop.connect_write_pipe(lambda: flow, os.fdopen(os.dup(1), "wb"))
        writer = asyncio.StreamWriter(transport, flow, None, loop)
    os.dup2(2, 1)  # a stray print must not reach the protocol
    return reader, writer
