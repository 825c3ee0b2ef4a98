"""The Codex process that this server runs under: hooks, the environment of jobs, and waking a thread."""

import asyncio
import json
import logging
import os
import subprocess
import tomllib
from collections.abc import Mapping
from typing import Any

import msgspec
import psutil

from bgterm.caller import Caller
from bgterm.errors import BadCall
from bgterm.hosts.codex import config
from bgterm.hosts.codex.environment import job_environment
from bgterm.hosts.codex.ledger import Ledger
from bgterm.hosts.hooks import Conversation, Event
from bgterm.hosts.parent import host_process
from bgterm.tools.answer import Reach
from bgterm.tools.wording import DOORBELL

_RETRY_PAUSES = (1, 5, 30)


class Codex:
    def __init__(self) -> None:
        self._granted = dict(os.environ)
        self._prompted: set[str] = set()
        self._ledgers: dict[str, Ledger] = {}
        self._one_shot = False
        self._bells: dict[str, asyncio.Task[None]] = {}
        try:
            parent = host_process()
            self._program, self._argv, self._env = parent.exe(), parent.cmdline(), parent.environ()
        except psutil.Error:
            self._program, self._argv, self._env = "codex", [], {}
        if not os.path.basename(self._program).lower().startswith("codex"):
            self._program, self._argv, self._env = "codex", [], {}

    def own_settings(self) -> dict[str, str]:
        """The `BGTERM_*` variables that Codex kept from this server."""
        return {name: value for name, value in self._env.items() if name.startswith("BGTERM_")}

    def environment(self, cwd: str | None) -> dict[str, str]:
        return job_environment(self._env, self._granted, self._argv, cwd or os.getcwd())

    def note_call(self, meta: Mapping[str, Any]) -> None:
        """`codex exec` ends with its turn, and a message queued for it would wait for a resume."""
        self._one_shot |= meta.get("x-codex-turn-metadata", {}).get("turn_trigger") == "exec"

    def note_answer(self, thread: str, text: str, caller: Caller) -> None:
        if ledger := self._ledgers.get(thread):
            ledger.add(text, caller)

    async def hook(
        self, thread: str, conversation: Conversation, arguments: Mapping[str, Any], caller: Caller
    ) -> str:
        try:
            event = msgspec.convert(arguments, Event)
        except msgspec.ValidationError as error:
            raise BadCall(f"Malformed hook input: {error}. Run bgterm install codex again.") from None
        name = event.hook_event_name
        conversation.cwd = event.cwd or conversation.cwd
        if name == "UserPromptSubmit" and thread not in self._prompted:
            self._prompted.add(thread)
            if _stop_hooks_run():
                conversation.reach = Reach.PUSH
        elif name == "Stop":
            conversation.reach = Reach.PUSH
        if bell := self._bells.pop(thread, None):
            bell.cancel()
        self._keep_ledger(thread, event)
        verdict = await conversation.answer(event, caller)
        if news := verdict.get("hookSpecificOutput", {}).get("additionalContext"):
            self.note_answer(thread, news, caller)
        elif verdict and not conversation.idle:
            self.note_answer(thread, verdict["reason"], caller)
        # The doorbell carries no news. The prompt hook attaches that, so it has to be running.
        # A subagent that has stopped has handed in its work, and is left alone.
        if conversation.idle and thread in self._prompted and not self._one_shot and name != "SubagentStop":
            self._bells[thread] = asyncio.create_task(self._ring_when_due(thread, conversation))
        return json.dumps(verdict, ensure_ascii=False)

    def forget(self, thread: str) -> None:
        self._prompted.discard(thread)
        self._ledgers.pop(thread, None)
        if bell := self._bells.pop(thread, None):
            bell.cancel()

    def _keep_ledger(self, thread: str, event: Event) -> None:
        if event.transcript_path:
            self._ledgers.setdefault(thread, Ledger(event.transcript_path))
        if ledger := self._ledgers.get(thread):
            ledger.interrupted |= event.hook_event_name == "Interrupt"
            if event.hook_event_name == "UserPromptSubmit":
                ledger.settle()

    async def _ring_when_due(self, thread: str, conversation: Conversation) -> None:
        command = [self._program, "queue", "--thread", thread, "--message", DOORBELL]
        for pause in _RETRY_PAUSES:
            if not await conversation.until_due():
                return
            try:
                # In a thread, so that a hook which cancels this task leaves no half-sent message.
                await asyncio.to_thread(
                    subprocess.run,
                    command,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    check=True,
                    timeout=30,
                )
                return
            except (OSError, subprocess.SubprocessError) as error:
                logging.getLogger(__name__).warning("Cannot wake the thread: %s", error)
                await asyncio.sleep(pause)


def _stop_hooks_run() -> bool:
    """Given that the prompt hook runs. Codex skips a hook in silence, and trusts each one by itself."""
    try:
        hooks = json.loads((config.home() / "hooks.json").read_bytes())
        state = tomllib.loads((config.home() / "config.toml").read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return False
    records = state.get("hooks", {}).get("state", {})
    ours = {
        event: records.get(key, {}) for event, key, hook in config.handlers(hooks) if config.is_ours(hook)
    }
    # A prompt hook that runs with no record of trust means that Codex was told to ask for none.
    asks = "trusted_hash" in ours.get("UserPromptSubmit", {})
    return all(
        event in ours and ours[event].get("enabled", True) and ("trusted_hash" in ours[event] or not asks)
        for event in ("Stop", "SubagentStop")
    )
