"""`bgterm ps` at work: it finds the live sessions, and shows the frames that one of them draws."""

import asyncio
import os
import signal
import sys

import msgspec

from bgterm.errors import BadCall
from bgterm.hosts import client
from bgterm.hosts.cli.console import Console, palette
from bgterm.hosts.wire import LINE_LIMIT, Peer
from bgterm.process import local_socket
from bgterm.ui.bindings import Bindings, Key, Typing
from bgterm.ui.dashboard import Dashboard, Tab
from bgterm.ui.intent import Intent
from bgterm.ui.paint import paint

_SEARCH_SECONDS = 1.0
_NO_SESSIONS = (
    "No background terminals yet.",
    "Those of Pi, Codex and Claude Code appear here.",
    "Start your own with: bgterm start COMMAND",
)


class Watcher:
    def __init__(self, name: str | None, sessions: list[client.About]) -> None:
        self._name = name
        self._sessions = sessions
        self._console = Console(self._on_keys, self._on_look)
        self._lobby = Dashboard(Bindings(), _NO_SESSIONS)
        self._peer: Peer | None = None
        self._early: list[Key] = []
        self._typing = Typing()
        self._requests = 0
        self._woken = asyncio.Event()

    async def run(self) -> None:
        with self._console.taken_over():
            if sys.platform != "win32":
                for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
                    asyncio.get_running_loop().add_signal_handler(number, self._console.hung_up.set)
            tasks = [
                *map(asyncio.create_task, (self._visit_all(), self._search(), self._console.hung_up.wait()))
            ]
            try:
                done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                done.pop().result()
            finally:
                for task in tasks:
                    task.cancel()

    async def _visit_all(self) -> None:
        while True:
            names = [about.name for about in self._sessions]
            if self._name not in names:
                self._name = min(self._sessions, key=_interest).name if names else None
            intent = await self._visit(self._name) if self._name else await self._wait_for_one()
            if intent is Intent.CLOSE:
                return
            names = [about.name for about in self._sessions]
            if intent is None:
                self._sessions = [about for about in self._sessions if about.name != self._name]
            elif self._name in names:
                step = 1 if intent is Intent.NEXT_SESSION else -1
                self._name = names[(names.index(self._name) + step) % len(names)]

    async def _visit(self, name: str) -> Intent | None:
        """None if the session went away."""
        if not (streams := await local_socket.open_streams(name, LINE_LIMIT)):
            return None
        reader, writer = streams
        self._peer = Peer(reader, writer)
        view = self._request("view", {"look": self._look()})
        self._request("input", {"keys": self._early})
        self._early = []
        try:
            while (line := await reader.readline()).endswith(b"\n"):
                reply = msgspec.json.decode(line)
                if reply.get("event") == "frame":
                    self._console.show(reply["data"])
                elif "error" in reply:
                    raise BadCall(reply["error"])
                elif reply["id"] == view:
                    return Intent(reply["result"])
        except ConnectionError:
            pass
        finally:
            self._peer = None
            writer.close()
        self._typing.cut_off()
        return None

    async def _wait_for_one(self) -> Intent | None:
        while not self._sessions:
            size = self._console.size
            rows = await self._lobby.draw((), None, (), size)
            self._console.show([paint(row, size[0], palette()) for row in rows])
            keys, self._early = self._early, []
            if Intent.CLOSE in map(self._lobby.press, keys):
                return Intent.CLOSE
            await self._woken.wait()
            self._woken.clear()
        return None

    async def _search(self) -> None:
        while True:
            await asyncio.sleep(_SEARCH_SECONDS)
            self._console.check_size()
            if (found := await asyncio.to_thread(client.live_sessions)) != self._sessions:
                self._sessions = found
                self._on_look()
                if self._peer and all(about.name != self._name for about in found):
                    self._peer.writer.transport.abort()  # it is suspended or stuck, and would not take a key

    def _look(self) -> dict[str, object]:
        tabs = [
            Tab(_label(about), about.running, about.waiting, about.name == self._name)
            for about in self._sessions
        ]
        return {"size": self._console.size, "palette": palette(), "tabs": tabs}

    def _on_look(self) -> None:
        self._request("input", {"look": self._look()})
        self._woken.set()

    def _on_keys(self, keys: list[Key]) -> None:
        # What the terminal sent need not be UTF-8.
        keys = [
            Key(*(text.encode(errors="replace").decode() for text in (key.name, key.data)))
            for key in filter(self._typing.counts, keys)
        ]
        if self._peer:
            self._request("input", {"keys": keys})
        else:
            self._early += keys
            self._woken.set()

    def _request(self, op: str, body: object) -> int:
        self._requests += 1
        if self._peer:
            self._peer.send({"id": self._requests, "op": op, "body": body})
        return self._requests


def _label(about: client.About) -> str:
    return f"{about.host}:{os.path.basename(about.folder) or about.folder}"


def _interest(about: client.About) -> tuple[bool, ...]:
    here = about.folder == client.project_folder()
    return not (here and about.tracked), not about.waiting, not about.running, not about.tracked
