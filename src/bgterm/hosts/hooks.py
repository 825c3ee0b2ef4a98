"""One conversation of an MCP host: its terminals, and the hooks that bring it their notices.

Codex and Claude Code speak the same hook protocol. Where no hook runs, notices ride on answers.
"""

import asyncio
from typing import Any

from msgspec import Struct

from bgterm.caller import Caller
from bgterm.pulse import Sleeper
from bgterm.session import Session
from bgterm.tools import wording
from bgterm.tools.answer import Reach
from bgterm.tools.calling import deliver

Verdict = dict[str, Any]
"""A hook's answer, as JSON. An empty one changes nothing."""


class Event(Struct, frozen=True):
    """What bgterm needs of a hook's input."""

    hook_event_name: str
    cwd: str | None = None
    prompt: str = ""
    agent_id: str | None = None


class Conversation:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.reach = Reach.RIDE
        """PUSH only while the host is known to run the Stop hook."""
        self.cwd: str | None = None
        self._idle = False
        self._set_aside: list[object] = []

    def working(self) -> None:
        self._idle, self._set_aside = False, []

    def resting(self) -> None:
        self._idle = True
        self.session.changed.fire()

    async def answer(self, event: Event, caller: Caller) -> Verdict:
        """If the verdict does not reach the host, call `caller.undo()`."""
        name = event.hook_event_name
        match name:
            case "Stop" | "SubagentStop":
                return await self._stop(caller)
            case "Interrupt":
                self._interrupted()
            case "SessionStart":
                return _context(name, wording.reminder(self.session.list()))
            case "UserPromptSubmit" | "PostToolUse" | "PostToolUseFailure":
                self.working()
                news = await self.news(caller)
                if not news and event.prompt.strip() == wording.DOORBELL:
                    return {"decision": "block", "reason": "bgterm has already delivered this news."}
                return _context(name, news)
        return {}

    async def news(self, caller: Caller) -> str | None:
        room = self.session.settings.hook_bytes - len(wording.AS_DATA) - 1
        answer = await deliver(self.session, caller, self.reach, room)
        self.session.changed.fire()  # Whoever waits to wake the model may now have nothing to wait for.
        return f"{wording.AS_DATA}\n{answer.text}" if answer else None

    @property
    def due(self) -> bool:
        """The model is idle, and has a notice to be woken for."""
        notices = self.session.notices
        return (
            self._idle
            and notices.ready
            and any(letter not in self._set_aside for letter in notices.outbox.ready())
        )

    async def until_due(self) -> bool:
        """False as soon as there is nothing that could become due."""
        with Sleeper(self.session.changed) as sleeper:
            while not self.due:
                if not self.session.notices.ready and not any(
                    terminal.running for terminal in self.session.terminals()
                ):
                    return False
                await sleeper.sleep()
        return True

    async def _stop(self, caller: Caller) -> Verdict:
        self.working()
        try:
            # A notice can go stale while it is written out, and then the hold goes on.
            while await self.session.notices.hold():
                if news := await self.news(caller):
                    return {"decision": "block", "reason": news}
        except asyncio.CancelledError:
            self._interrupted()
            raise
        self.resting()
        return {}

    def _interrupted(self) -> None:
        """The user wants quiet: what is already pending waits for their next message, or for later news."""
        self.session.notices.release_holds()
        self._set_aside = list(self.session.notices.outbox.ready())
        self.resting()


def _context(event: str, text: str | None) -> Verdict:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}} if text else {}
