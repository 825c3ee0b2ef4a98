"""Start a web server, wait until it listens, and find a request in its log."""

import asyncio
import http.client
import sys

import bgterm


async def main() -> None:
    async with bgterm.Session() as session:
        server = await session.start(f'"{sys.executable}" -m http.server 0 --bind 127.0.0.1', until="port")
        connection = http.client.HTTPConnection("127.0.0.1", server.ports[0].port)
        connection.request("HEAD", "/")
        print("status", connection.getresponse().status)
        logged = await session.wait(server.terminal.id, pattern="HEAD / .* 200")
        print("logged", logged.match)
    # Leaving the session has stopped the server.


asyncio.run(main())
