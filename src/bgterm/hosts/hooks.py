"""One conversation of an MCP host: its terminals, and the hooks that bring it their notices.

Codex and Claude Code speak the same hook protocol. Where no hook runs, notices ride on answers.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from bgterm.caller import Caller
from bgterm.pulse import Sleeper
from bgterm.session.session import Session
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
    turn_id: str = ""
    transcript_path: str | None = None
    agent_id: str | None = None
    tool_use_id: str = ""
    stop_hook_active: bool = False
    is_interrupt: bool = False


class Conversation:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.reach = Reach.RIDE
        """PUSH only while the host is known to run the Stop hook."""
        self.cwd: str | None = None
        self.idle = False

    def note_call(self, meta: Mapping[str, Any]) -> None:
        """Take what the host says about a tool call, before it runs."""

    def note_answer(self, text: str, caller: Caller) -> None:
        """This text is on its way to the model."""

    def working(self) -> None:
        self.idle = False

    def resting(self) -> None:
        self.idle = True
        self.session.changed.fire()

    async def answer(self, event: Event, caller: Caller) -> Verdict:
        """If the verdict does not reach the host, call `caller.undo()`."""
        name = event.hook_event_name
        match name:
            case "Stop" | "SubagentStop":
                return await self._stop(caller)
            case "Interrupt":
                # The model is not woken afterwards: Codex pauses its queue until the user's next message.
                self.session.notices.release_holds()
            case "PreToolUse":
                self.working()
            case "SessionStart":
                return _context(name, wording.reminder(self.session.list()))
            case "UserPromptSubmit" | "PostToolUse" | "PostToolUseFailure":
                self.working()
                news = await self.news(caller)
                if not news and event.prompt.strip() == wording.DOORBELL:
                    self.resting()  # No turn follows, and so no Stop.
                    return {"decision": "block", "reason": "bgterm has already delivered this news."}
                return _context(name, news)
        return {}

    async def news(self, caller: Caller) -> str | None:
        room = self.session.settings.hook_bytes - len(wording.AS_DATA) - 1
        answer = await deliver(self.session, caller, self.reach, room)
        self.session.changed.fire()  # Whoever waits to wake the model may now have nothing to wait for.
        if not answer:
            return None
        self.note_answer(answer.text, caller)
        return f"{wording.AS_DATA}\n{answer.text}"

    @property
    def due(self) -> bool:
        """The model is idle, and has a notice to be woken for."""
        return self.idle and self.session.notices.ready

    async def until_due(self) -> bool:
        """False as soon as there is nothing that could become due."""
        with Sleeper(self.session.changed) as sleeper:
            while not self.due:
                if not self.session.notices.may_come:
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
            self.session.notices.release_holds()
            raise
        self.resting()
        return {}


def _context(event: str, text: str | None) -> Verdict:
    return {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}} if text else {}
