"""The hook command's side. It runs after every tool call, so it loads neither asyncio nor the engine."""

import json
import os
from typing import Any

from bgterm.errors import BadCall
from bgterm.hosts import client
from bgterm.hosts.parent import host_process

_FIELDS = ("hook_event_name", "cwd", "agent_id", "tool_use_id", "stop_hook_active", "is_interrupt")


def session_name() -> str:
    """A server and a hook belong together if the same Claude Code started both."""
    return f"claude-{host_process().pid}"


def ask(op: str, raw_input: bytes) -> Any:
    """The server's answer; None if this Claude Code has no server, or not yet."""
    try:
        # Not msgspec, which refuses the half of a surrogate pair that a cut response can hold.
        event = json.loads(raw_input)
    except ValueError as error:
        raise BadCall(f"Expected a hook's JSON on standard input: {error}") from None
    if not isinstance(event, dict):
        raise BadCall("Expected a JSON object on standard input.")
    try:
        return client.request(session_name(), op, {name: event[name] for name in _FIELDS if name in event})
    except client.NoSession:
        return None


def can_be_woken() -> bool:
    """`claude -p` and the SDKs end with their turn, and may wait for a background hook for ever."""
    return not os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
