"""The Codex process that this server runs under: hooks, the environment of jobs, and waking a thread."""

import asyncio
import json
import logging
import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import msgspec
import psutil
import tomli

from bgterm.caller import Caller
from bgterm.errors import BadCall
from bgterm.hosts.codex import config
from bgterm.hosts.codex.environment import job_environment
from bgterm.hosts.codex.ledger import Ledger
from bgterm.hosts.hooks import Conversation, Event
from bgterm.hosts.parent import host_process
from bgterm.results import Info
from bgterm.session.session import Session
from bgterm.tools.answer import Reach
from bgterm.tools.wording import DOORBELL, maybe_dropped

PLACE = "codex/sandbox-state-meta"
"""A server that declares this is told the thread's folder with each call."""

_RETRY_PAUSES = (1, 5, 30)


class Codex:
    def __init__(self) -> None:
        self._granted = dict(os.environ)
        self.program: str = "codex"
        self._argv: list[str] = []
        self._env: dict[str, str] = {}
        with suppress(psutil.Error):
            parent = host_process()
            if os.path.basename(parent.exe()).lower().startswith("codex"):
                self.program, self._argv, self._env = parent.exe(), parent.cmdline(), parent.environ()

    def own_settings(self) -> dict[str, str]:
        """The `BGTERM_*` variables that Codex kept from this server."""
        return {name: value for name, value in self._env.items() if name.startswith("BGTERM_")}

    def environment(self, cwd: str | None) -> dict[str, str]:
        if cwd is None:
            raise BadCall("Codex has not said which folder this thread is in. The user has to update Codex.")
        return job_environment(self._env, self._granted, self._argv, cwd)


class Thread(Conversation):
    def __init__(self, session: Session, id: str, codex: Codex) -> None:
        super().__init__(session)
        self.codex = codex
        self.lease: str | None = None
        self._id = id
        self._one_shot = False
        self._ledger: Ledger | None = None
        """None until the prompt hook has run."""
        self._doubtful: list[Info] = []
        self._bell: asyncio.Task[None] | None = None

    def note_call(self, meta: Mapping[str, Any]) -> None:
        self.lease = meta.get("codex/connectionLease")
        if folder := meta.get(PLACE, {}).get("sandboxCwd"):
            self.cwd = url2pathname(urlsplit(folder).path) if folder.startswith("file:") else folder
        if turn := meta.get("x-codex-turn-metadata"):
            # `codex exec` ends with its turn, and a message queued for it would wait for a resume.
            self._one_shot = turn.get("turn_trigger") == "exec"

    def note_answer(self, text: str, caller: Caller) -> None:
        if self._ledger:
            self._ledger.add(text, caller)

    async def news(self, caller: Caller) -> str | None:
        news = await super().news(caller)
        doubtful, self._doubtful = self._doubtful, []
        return "\n\n".join(filter(None, [news, maybe_dropped(doubtful)])) or None

    async def hook(self, arguments: Mapping[str, Any], caller: Caller) -> str:
        try:
            event = msgspec.convert(arguments, Event)
        except msgspec.ValidationError as error:
            raise BadCall(f"Malformed hook input: {error}. Run bgterm install codex again.") from None
        self._note_event(event)
        if self._bell:
            self._bell.cancel()
        verdict = await self.answer(event, caller)
        if self._ledger and event.hook_event_name == "Stop":
            # A block that was heeded leads to another Stop.
            self._ledger.cut_short = bool(verdict)
        # The doorbell carries no news. The prompt hook attaches that, so it has to be running.
        # A subagent that has stopped has handed in its work, and is left alone.
        # Codex can queue no message for an ephemeral thread.
        wakeable = self._ledger and not (self._one_shot or self._ledger.ephemeral)
        if self.idle and wakeable and event.hook_event_name != "SubagentStop":
            self._bell = asyncio.create_task(self._ring_when_due())
        return json.dumps(verdict, ensure_ascii=False)

    def _note_event(self, event: Event) -> None:
        self.cwd = event.cwd or self.cwd
        match event.hook_event_name:
            case "UserPromptSubmit":
                if not self._ledger and _stop_hooks_run():
                    self.reach = Reach.PUSH
                # A message typed in mid-turn comes while the transcript may still lag.
                if not self._ledger or event.turn_id != self._ledger.turn:
                    self._doubtful = self._ledger.settle() if self._ledger else []
                    self._ledger = Ledger(self.session, event.turn_id, event.transcript_path)
            case "Stop":
                self.reach = Reach.PUSH
            case "Interrupt" if self._ledger:
                self._ledger.cut_short = True

    async def _ring_when_due(self) -> None:
        """Ends with the session, which then has nothing that could become due."""
        command = [self.codex.program, "queue", "--thread", self._id, "--message", DOORBELL]
        ring = partial(subprocess.run, command, input=b"", capture_output=True, check=True, timeout=30)
        for pause in _RETRY_PAUSES:
            if not await self.until_due():
                return
            try:
                # In a thread, so that a hook which cancels this task leaves no half-sent message.
                await asyncio.to_thread(ring)
                return
            except (OSError, subprocess.SubprocessError) as error:
                logging.getLogger(__name__).warning("Cannot wake the thread: %s", error)
                await asyncio.sleep(pause)


def _stop_hooks_run() -> bool:
    """Given that the prompt hook runs. Codex skips a hook in silence, and trusts each one by itself."""
    try:
        hooks = json.loads((config.home() / "hooks.json").read_bytes())
        state = tomli.loads((config.home() / "config.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return False
    records = state.get("hooks", {}).get("state", {})
    ours = {event: records.get(key, {}) for event, key, _ in config.own_handlers(hooks)}
    # A prompt hook that runs with no record of trust means that Codex was told to ask for none.
    asks = "trusted_hash" in ours.get("UserPromptSubmit", {})
    return all(
        event in ours and ours[event].get("enabled", True) and ("trusted_hash" in ours[event] or not asks)
        for event in ("Stop", "SubagentStop")
    )
