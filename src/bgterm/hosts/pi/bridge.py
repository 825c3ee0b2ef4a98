"""The engine behind Pi's extension: one session, served on stdin and stdout until stdin ends.

python -m bgterm.hosts.pi.bridge TOOL_SET FIRST_NUMBER

A tool call is already waiting as it starts, so the imports are ordered for the time to that first answer.
"""

import gc
import sys
from contextlib import suppress

from bgterm.errors import BadCall


async def run(tools: str, first_number: int) -> None:
    from msgspec.structs import replace

    from bgterm.process.job import StartError
    from bgterm.process.spawner import open_spawner
    from bgterm.settings import Settings

    # Pi has registered one set already, whatever the settings say by now.
    settings, spawner = replace(Settings.load(), tools=tools), None
    with suppress(OSError, StartError):  # The first start tries again, and gives the reason.
        spawner = open_spawner(settings)  # The keepers' parent boots while the rest is imported.

    from bgterm.hosts.pi.handlers import serve
    from bgterm.session.session import Session

    gc.freeze()
    gc.enable()
    async with Session(settings, first_number=first_number, spawner=spawner) as session:
        await serve(session)


if __name__ == "__main__":
    gc.disable()  # Imports make no garbage, and collecting is a twentieth of their time.
    import asyncio

    try:
        asyncio.run(run(sys.argv[-2], int(sys.argv[-1])))
    except BadCall as error:
        sys.exit(str(error))
