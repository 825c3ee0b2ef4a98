"""What the engine does for each request of Pi's extension, and the events that it sends."""

import asyncio
import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bgterm.caller import Caller, Role
from bgterm.hosts import viewer
from bgterm.hosts.control import Control
from bgterm.hosts.pi import commands
from bgterm.hosts.wire import LINE_LIMIT, Exchange, Handler, Peer
from bgterm.output.views import Budget, Line
from bgterm.process.standard_streams import take_standard_streams
from bgterm.pulse import Sleeper
from bgterm.results import Info
from bgterm.session.session import Session
from bgterm.terminal.terminal import Terminal
from bgterm.tools import scripting, wording
from bgterm.tools.answer import Reach
from bgterm.tools.calling import call, deliver
from bgterm.tools.definitions import TOOL_SETS
from bgterm.ui import alerts, cards, dock

_DOCK_TICK = 1.0
_DOCK_PAUSE = 0.1
_LATEST = Budget(1024, 6)


class _Bash(Struct):
    """How Pi's own bash tool would run a command."""

    cwd: str
    shell: str
    prefix: str
    env: dict[str, str]


class _Call(Struct):
    name: str
    arguments: dict[str, Any]
    script: bool = False
    bash: _Bash | None = None


class _Command(Struct):
    line: str
    bash: _Bash | None = None


class _Message(Struct, frozen=True, rename="camel"):
    custom_type: str
    content: str
    details: Mapping[str, Any]
    wakes: bool = True


class _State(Struct, frozen=True):
    pending: bool
    holding: bool
    next_id: int
    if_lost: _Message | None
    """What the extension tells the model if this is the last that it hears."""


class Bridge:
    def __init__(self, session: Session, peer: Peer) -> None:
        self.handlers: dict[str, Handler] = {
            "call": self._call,
            "take": self._take,
            "remind": self._remind,
            "hold": self._hold,
            "release": self._release,
            "command": self._command,
            "complete": self._complete,
            "nothing_to_view": self._nothing_to_view,
            **viewer.handlers(session),
        }
        self._session = session
        self._peer = peer
        self._tools = TOOL_SETS[session.settings.tools]
        self._published: dict[str, object] = {"dock": ()}
        self._owed: dict[str, Info] = {}
        self._alerts = alerts.PasswordAlerts(session)
        session.changed.subscribe(self._alert)
        session.changed.subscribe(self._publish_state)
        self._publish_state()

    def publish(self, event: str, data: object) -> None:
        """Tell the extension's listeners, unless that is what they were last told."""
        if self._published.get(event) != data:
            self._published[event] = data
            self._peer.send({"event": event, "data": data})

    async def keep_dock(self) -> None:
        """Redraws when a terminal starts, asks or ends, and once a second. Never for output."""
        session = self._session
        latest: dict[tuple[str, int], str] = {}
        with Sleeper(session.changed) as sleeper:
            while True:
                running = [terminal for terminal in session.terminals() if terminal.running]
                ticks = bool(running) and session.settings.tools != "bg"
                if ticks:
                    # Reading a terminal makes it look for a prompt, which an idle one can do without.
                    ends = [(each.id, each.output.end) for each in running]
                    latest = {
                        end: latest[end] if end in latest else await _latest(each)
                        for end, each in zip(ends, running, strict=True)
                    }
                    rows = [(each.info(), line) for each, line in zip(running, latest.values(), strict=True)]
                    self.publish("dock", dock.active_work(rows))
                else:
                    self.publish("dock", dock.count_line(len(running)))
                await sleeper.sleep(_DOCK_TICK - _DOCK_PAUSE if ticks else None)
                # A quick command does not flash by, and an ending gets to the model first.
                await asyncio.sleep(_DOCK_PAUSE)

    async def _call(self, exchange: Exchange) -> object:
        asked = exchange.body(_Call)
        tool = self._tools.find(asked.name)
        exchange.caller = _caller(Role.SCRIPT if asked.script else Role.MODEL, asked.bash)
        answer = await call(self._session, tool, asked.arguments, exchange.caller, Reach.PUSH)
        self._after_answer()
        if asked.script:
            data = scripting.data(tool, answer)
            return {"text": "" if data else answer.text, "details": answer.details, "structured": data}
        return {"text": answer.text, "details": self._details(**answer.details, card=cards.tool_card(answer))}

    async def _take(self, exchange: Exchange) -> _Message | None:
        exchange.caller = Caller()
        answer = await deliver(self._session, exchange.caller, Reach.PUSH)
        self._published.pop("state", None)  # if more is pending by now, that is news
        self._after_answer()
        if answer is None:
            return None
        return self._message(answer.text, **answer.details, cards=cards.notice_cards(answer))

    async def _remind(self, _: Exchange) -> _Message | None:
        text = wording.reminder(self._session.list())
        return replace(self._message(text), wakes=False) if text else None

    async def _hold(self, _: Exchange) -> None:
        await self._session.notices.hold()

    async def _release(self, _: Exchange) -> None:
        self._session.notices.release_holds()

    async def _command(self, exchange: Exchange) -> str:
        asked = exchange.body(_Command)
        text = await commands.run(self._session, asked.line, _caller(Role.PERSON, asked.bash))
        self._after_answer()
        return text

    async def _complete(self, exchange: Exchange) -> object:
        return commands.complete(self._session, exchange.body(_Command).line)

    async def _nothing_to_view(self, _: Exchange) -> str | None:
        return None if self._session.terminals() else " ".join(alerts.advice(self._session))

    def _details(self, **details: object) -> dict[str, object]:
        """From the transcript, a later extension learns which ids are used, and what ended unreported."""
        if untold := [terminal.info() for terminal in self._untold()]:
            details["ifLast"] = wording.lost(wording.SESSION_ENDED, untold)
        return details | self._numbering()

    def _numbering(self) -> dict[str, object]:
        return {"lastTerminal": self._session.roster.next_number - 1}

    def _untold(self) -> list[Terminal]:
        """The terminals that the model takes to have processes."""
        return [
            reporter.terminal
            for reporter in self._session.roster
            if not reporter.muted and (not reporter.ending.claims or reporter.terminal.left_running())
        ]

    def _message(self, text: str, **details: object) -> _Message:
        return _Message(self._tools.message_type, text, self._details(**details))

    def _alert(self) -> None:
        for text in self._alerts.new():
            self._peer.send({"event": "password", "data": text})

    def _after_answer(self) -> None:
        """An ending is owed until the answer that tells of it has left this process."""
        asyncio.get_running_loop().call_soon(self._publish_state, True)

    def _publish_state(self, answered: bool = False) -> None:
        session = self._session
        if answered:
            self._owed.clear()
        self._owed |= {each.id: each.info() for each in self._untold() if each.id not in self._owed}
        lost = wording.lost(wording.ENGINE_DIED, self._owed.values())
        state = _State(
            pending=session.notices.ready,
            holding=any(terminal.hold and terminal.running for terminal in session.terminals()),
            next_id=session.roster.next_number,
            if_lost=_Message(self._tools.message_type, lost, self._numbering()) if self._owed else None,
        )
        self.publish("state", state)


def _caller(role: Role, bash: _Bash | None) -> Caller:
    return Caller(role, bash.cwd, bash.env, (bash.shell, "-c"), bash.prefix) if bash else Caller(role)


async def _latest(terminal: Terminal) -> str:
    with terminal.attended():
        tail = await terminal.output.tail(_LATEST)
    lines = (part.text for part in reversed(tail.parts) if isinstance(part, Line))
    return next((line for line in lines if line.strip()), "")


async def serve(session: Session) -> None:
    peer = Peer(*await take_standard_streams(LINE_LIMIT))
    bridge = Bridge(session, peer)
    control = Control(session, f"pi-{os.getpid()}", "pi", os.getcwd())
    await control.offer()
    docking = asyncio.create_task(bridge.keep_dock())
    try:
        await peer.serve(bridge.handlers)
    finally:
        docking.cancel()
        control.close()
