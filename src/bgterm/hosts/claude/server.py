"""What the server does for Claude Code's hooks, which reach it through the control socket."""

import asyncio
import os

from bgterm.caller import Caller
from bgterm.hosts.hooks import Conversation, Event, Verdict
from bgterm.hosts.wire import Exchange, Handler
from bgterm.tools.answer import Reach

_BLOCK_CAP = 8


class Claude:
    def __init__(self, conversation: Conversation) -> None:
        self.handlers: dict[str, Handler] = {"hook": self._hook, "wake": self._wake}
        self._conversation = conversation
        cap = os.environ.get("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "")
        self._cap = int(cap) if cap.isdecimal() and int(cap) else _BLOCK_CAP
        self._blocks = 0
        self._waiter: asyncio.Task[bool] | None = None

    async def _hook(self, exchange: Exchange) -> Verdict:
        event, conversation = exchange.body(Event), self._conversation
        name = event.hook_event_name
        if event.agent_id:
            # A subagent shares this server and may end at any time, so notices are the main agent's.
            return {}
        conversation.cwd = event.cwd or conversation.cwd
        exchange.caller = Caller()
        if name == "Stop" and self._blocks >= self._cap:
            # Claude Code would drop one more block, and the notices with it.
            verdict: Verdict = {}
            conversation.resting()
        else:
            verdict = await conversation.answer(event, exchange.caller)
        if name in ("Stop", "UserPromptSubmit"):
            self._blocks = self._blocks + 1 if name == "Stop" and verdict else 0
        conversation.reach = Reach.PUSH if self._blocks < self._cap else Reach.RIDE
        return verdict

    async def _wake(self, exchange: Exchange) -> str | None:
        """Every stop starts another waiter, and the newest takes over."""
        if self._waiter:
            self._waiter.cancel()
        waiter = self._waiter = asyncio.create_task(self._conversation.until_due())
        try:
            await asyncio.wait([waiter])
        finally:
            waiter.cancel()
        if waiter.cancelled() or not self._conversation.due:
            return None
        exchange.caller = Caller()
        if news := await self._conversation.news(exchange.caller):
            self._conversation.working()
            return news
        return await self._wake(exchange)
