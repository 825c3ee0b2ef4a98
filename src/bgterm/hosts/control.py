"""The control socket: how shell commands reach a live session, whichever host owns it."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct

from bgterm.caller import Caller, Role
from bgterm.hosts import viewer
from bgterm.hosts.client import About
from bgterm.hosts.wire import LINE_LIMIT, Exchange, Handler, Peer
from bgterm.output.views import Stream
from bgterm.process import local_socket
from bgterm.process.job import Heritage
from bgterm.pulse import Sleeper
from bgterm.results import Result
from bgterm.session.session import Session
from bgterm.tools import wording
from bgterm.tools.answer import Reach
from bgterm.tools.calling import call
from bgterm.tools.definitions import TERMINAL_TOOLS


class _Call(Struct):
    tool: str
    arguments: dict[str, Any]
    cwd: bytes | None = None
    env: list[tuple[bytes, bytes]] | None = None
    heritage: Heritage | None = None


class _Logs(Struct):
    id: str
    follow: bool = False
    stream: Stream | None = None


class Control:
    """Visitors act as the person, and so use up no notices, unless the shell owns the session."""

    def __init__(self, session: Session, name: str, host: str, folder: str, role: Role = Role.PERSON) -> None:
        self.handlers: dict[str, Handler] = {"about": self._about, "call": self._call, "logs": self._logs}
        self.handlers |= {"listing": self._listing, **viewer.handlers(session)}
        self.name = name
        self._session = session
        self._host = host
        self._folder = folder
        self._role = role
        self._unlisten: Callable[[], None] | None = None
        self._visitors: set[Peer] = set()

    async def open(self) -> bool:
        """False if a live session has this name. Raises OSError if the user's state folder is unusable."""
        self._unlisten = await local_socket.serve(self.name, self._visit, LINE_LIMIT)
        return self._unlisten is not None

    async def offer(self) -> None:
        """For an agent's session, whose tools work without the socket, as when home is read-only."""
        with suppress(OSError):
            await self.open()

    def stop_listening(self) -> None:
        if self._unlisten:
            self._unlisten()
            self._unlisten = None

    def close(self) -> None:
        self.stop_listening()
        for peer in self._visitors:
            peer.writer.close()

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        peer = Peer(reader, writer)
        self._visitors.add(peer)
        try:
            await peer.serve(self.handlers)
        except asyncio.CancelledError:
            pass  # Before Python 3.12, asyncio logs a connection's cancelled task as an error.
        finally:
            self._visitors.discard(peer)
            writer.close()

    async def _about(self, _: Exchange) -> About:
        terminals = self._session.terminals()
        running = sum(terminal.running for terminal in terminals)
        folder = self._folder.encode(errors="replace").decode()
        waiting = sum(terminal.question is not None for terminal in terminals)
        return About(self.name, self._host, folder, os.getpid(), running, len(terminals), waiting)

    async def _listing(self, _: Exchange) -> str:
        """Unlike the tool, this brings no notices along, even where the shell owns the session."""
        return wording.listing(self._session.list())

    async def _call(self, exchange: Exchange) -> dict[str, object]:
        asked = exchange.body(_Call)
        env = (
            None
            if asked.env is None
            else {os.fsdecode(name): os.fsdecode(value) for name, value in asked.env}
        )
        exchange.caller = Caller(
            self._role, os.fsdecode(asked.cwd) if asked.cwd else None, env, heritage=asked.heritage
        )
        tool = TERMINAL_TOOLS.find(asked.tool)
        answer = await call(self._session, tool, asked.arguments, exchange.caller, Reach.SHELL)
        value, short = answer.value, None
        if isinstance(value, Result):
            short = {
                "id": value.terminal.id,
                "text": value.text,
                "complete": value.output.complete,
                "cursor": value.cursor,
            }
        return {"text": answer.text, "short": short, "value": value, "notices": answer.notices}

    async def _logs(self, exchange: Exchange) -> object:
        """Every finished line once, as readable text, at the pace of the viewer."""
        asked = exchange.body(_Logs)
        terminal = self._session.roster.find(asked.id).terminal
        follower = terminal.output.follow(asked.stream)
        with Sleeper(terminal.changed, terminal.printed) as sleeper:
            while True:
                last = terminal.empty or not asked.follow
                async for piece in follower.more(final=last):
                    if piece:
                        await exchange.emit(piece)
                if last:
                    return terminal.info()
                await sleeper.sleep()
