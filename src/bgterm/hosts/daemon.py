"""The session behind the shell commands. It lasts until `bgterm shutdown`, or an hour with no process."""

import asyncio
import sys

from msgspec.structs import replace

from bgterm.caller import Role
from bgterm.errors import BadCall
from bgterm.hosts.control import Control
from bgterm.hosts.wire import Exchange
from bgterm.process import local_socket
from bgterm.pulse import Sleeper
from bgterm.session.session import Session
from bgterm.settings import Settings


async def serve(name: str, folder: str) -> None:
    async with Session(replace(Settings.load(), tools="terminal")) as session:
        control = Control(session, name, "shell", folder, Role.MODEL)
        idle = asyncio.create_task(_until_idle(session))

        async def shutdown(_: Exchange) -> int:
            control.stop_listening()
            count = sum(not terminal.empty for terminal in session.terminals())
            try:
                await session.close()
            finally:
                asyncio.get_running_loop().call_soon(idle.cancel)
            return count

        control.handlers["shutdown"] = shutdown
        if not await control.open():
            return
        local_socket.let_go_of_output()
        await asyncio.wait([idle])
        control.close()


async def _until_idle(session: Session) -> None:
    patience = session.settings.idle_exit_ms / 1000
    with Sleeper(session.changed) as sleeper:
        while True:
            busy = any(terminal.in_use for terminal in session.terminals())
            try:
                await asyncio.wait_for(sleeper.sleep(), patience)
            except TimeoutError:
                if not busy and not any(terminal.in_use for terminal in session.terminals()):
                    return


if __name__ == "__main__":
    try:
        asyncio.run(serve(*sys.argv[1:]))
    except (BadCall, OSError) as error:
        sys.exit(f"Cannot start the session: {error}")
