"""What the server does for Claude Code's hooks, which reach it through the control socket."""

import asyncio
import math
import os
from collections.abc import Mapping
from typing import Any

from bgterm.caller import Caller
from bgterm.hosts.hooks import Conversation, Event, Verdict
from bgterm.hosts.wire import Exchange, Handler
from bgterm.session.session import Session
from bgterm.tools.answer import Reach

_BLOCK_CAP = 8


class Claude(Conversation):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.handlers: dict[str, Handler] = {"hook": self._hook, "wake": self._wake}
        cap = os.environ.get("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "")
        self._cap = (int(cap) or math.inf) if cap.isdecimal() else _BLOCK_CAP
        self._stops = 0
        """In a row, with no tool call between. Whichever hook blocked them, they count towards the cap."""
        self._main_folder: str | None = None
        self._folders: dict[str, str | None] = {}
        """Of the starts that are about to come. A subagent may be in a worktree of its own."""
        self._waiter: asyncio.Task[bool] | None = None

    def note_call(self, meta: Mapping[str, Any]) -> None:
        self.cwd = self._folders.pop(str(meta.get("claudecode/toolUseId")), None) or self._main_folder

    async def _hook(self, exchange: Exchange) -> Verdict:
        event = exchange.body(Event)
        self.reach = Reach.PUSH
        if event.hook_event_name == "PreToolUse":
            self._folders[event.tool_use_id] = event.cwd
        # A subagent shares this server and may end at any time, so notices are the main agent's.
        # After an interrupt no request follows, and they wait for the next prompt.
        if event.agent_id or event.is_interrupt:
            return {}
        self._main_folder = event.cwd or self._main_folder
        if event.hook_event_name == "Stop":
            self._stops = self._stops + 1 if event.stop_hook_active else 1
            if self._stops > self._cap:
                # Claude Code would drop one more block, and the notices with it.
                self.resting()
                return {}
        elif event.hook_event_name.startswith("PostToolUse"):
            self._stops = 0
        exchange.caller = Caller()
        return await self.answer(event, exchange.caller)

    async def _wake(self, exchange: Exchange) -> str | None:
        """Every stop starts another waiter, and the newest takes over."""
        if self._waiter:
            self._waiter.cancel()
        waiter = self._waiter = asyncio.create_task(self.until_due())
        try:
            await asyncio.wait([waiter])
        finally:
            waiter.cancel()
        if waiter.cancelled() or not self.due:
            return None
        exchange.caller = Caller()
        if news := await self.news(exchange.caller):
            self.working()
            return news
        return await self._wake(exchange)
