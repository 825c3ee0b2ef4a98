"""Codex: the server goes into config.toml, and the hooks into hooks.json."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import tomli

from bgterm.hosts.codex.app_server import hook_states
from bgterm.hosts.codex.config import HOOK_TOOL, SERVER, Table, handlers, home, is_ours, own_handlers
from bgterm.hosts.install import toml_file
from bgterm.hosts.install.changes import Change, as_json, read, read_json, refusal
from bgterm.hosts.install.command import HOST_TIMEOUT, START_TIMEOUT, own_command
from bgterm.hosts.install.finding import Finding, starts

NEXT = """\
Left for you to approve in Codex:
  1. Start Codex anew and trust bgterm's hooks when it asks, or in /hooks. Until then nothing holds or wakes.
  2. Terminals run outside Codex's sandbox, so its approval rules apply to starting, writing and stopping."""

_PASSED = ("CODEX_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME")
_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SubagentStop", "Interrupt")


class _Server(msgspec.Struct):
    command: str = ""
    args: list[str] = []
    env_vars: list[Any] = []
    enabled: bool = True
    tool_timeout_sec: float = 0
    url: str | None = None


class _Trust(msgspec.Struct):
    state: dict[str, Table] = {}


class _Config(msgspec.Struct):
    mcp_servers: dict[str, _Server] = {}
    hooks: _Trust = msgspec.field(default_factory=_Trust)


class _Group(msgspec.Struct):
    hooks: list[Table] = []


class _Hooks(msgspec.Struct):
    hooks: dict[str, list[_Group]] = {}


def folder() -> Path:
    return home()


def installed() -> bool:
    return _server() is not None or bool(own_handlers(_hooks()))


def install() -> list[Change]:
    present = _config().mcp_servers.get(SERVER, _Server())
    if present.url:
        raise refusal(home() / "config.toml", f"another server is named {SERVER}")
    program, *arguments = own_command()
    wanted = {
        "command": program,
        "args": [*arguments, "mcp", "--host", "codex"],
        # Else Codex replaces the server, and so ends every terminal, when a thread changes its folder.
        "cwd": str(home()),
        "env_vars": present.env_vars + [name for name in _PASSED if name not in present.env_vars],
        # Else a slow start leaves the tools out of the first request, and skips its hooks.
        "required": True,
        "startup_timeout_sec": START_TIMEOUT,
        "tool_timeout_sec": HOST_TIMEOUT,
        # In code mode, a result that the model's script does not print never reaches the model.
        "omit_tools_from": ["deferred", "code_mode"],
    }
    before, after = _hooks(), _with_ours(_hooks())
    # Codex skips a hook that has changed, and the server must not take its old record for trust.
    stale = [("hooks", "state", key, "trusted_hash") for _, key, _ in _only_in(after, before)]
    config = toml_file.edit(home() / "config.toml", stale, {("mcp_servers", SERVER): wanted})
    return config + _edit_hooks(before, after)


def uninstall() -> list[Change]:
    before, after = _hooks(), _hooks()
    old_keys = {id(hook): key for _, key, hook in handlers(after)}
    for event, groups in list(after.get("hooks", {}).items()):
        for group in [group for group in groups if any(map(is_ours, group.get("hooks", ())))]:
            group["hooks"] = [hook for hook in group["hooks"] if not is_ours(hook)]
            if not group["hooks"]:
                groups[:] = [other for other in groups if other is not group]
            if not groups:
                del after["hooks"][event]
    # Trust is recorded by position, so the records of the hooks that move up must move with them.
    moved = {old_keys[id(hook)]: key for _, key, hook in handlers(after) if old_keys[id(hook)] != key}
    stale = [key for _, key, hook in handlers(before) if is_ours(hook) or key in moved]
    records = _config().hooks.state
    config = toml_file.edit(
        home() / "config.toml",
        [("mcp_servers", SERVER)] * (_server() is not None) + [("hooks", "state", key) for key in stale],
        {("hooks", "state", new): records[old] for old, new in moved.items() if old in records},
    )
    return config + _edit_hooks(before, after)


def check() -> Iterator[Finding]:
    server, again = _server(), "bgterm install codex"
    if not server:
        yield Finding("the hooks are there, and their server is not", again)
        return
    yield starts("codex", [server.command, *server.args])
    if not server.enabled:
        yield Finding("the server is switched off", f"remove `enabled = false` from {home() / 'config.toml'}")
    if "--host" not in server.args or server.tool_timeout_sec < HOST_TIMEOUT:
        yield Finding("the server is not set up for hooks and long waits", again)
    if _hooks() != _with_ours(_hooks()):
        yield Finding("hooks are missing or out of date", again)
        return
    program = shutil.which("codex")
    states = hook_states(program) if program else None
    if not program:
        yield Finding("it cannot be asked whether it trusts the hooks", "put codex on PATH")
    elif states is None:
        yield Finding("codex app-server does not list its hooks", "run codex to see why, or update it")
    elif not states:
        yield Finding(
            "Codex loads none of the hooks", "update Codex, and remove `hooks = false` from its [features]"
        )
    elif waiting := [event for event, runs in states.items() if not runs]:
        yield Finding(
            f"hooks not trusted or off: {', '.join(waiting)}", "type /hooks in Codex and trust them"
        )
    else:
        yield Finding("Codex trusts the hooks")


def _with_ours(hooks_file: Table) -> Table:
    """Ours stay where they are or go last, since a hook that moves loses its trust."""
    for event in _EVENTS:
        fields = (
            "hook_event_name",
            "cwd",
            *["prompt", "transcript_path", "turn_id"] * (event == "UserPromptSubmit"),
        )
        wanted: Table = {"type": "mcp_tool", "server": SERVER, "tool": HOOK_TOOL}
        wanted["input"] = {field: f"${{{field}}}" for field in fields}
        if event.endswith("Stop"):
            wanted |= {"timeout": HOST_TIMEOUT, "statusMessage": "Waiting for held terminals"}
        present = [hook for name, _, hook in own_handlers(hooks_file) if name == event]
        for hook in present:
            hook.clear()
            hook.update(wanted)
        if not present:
            matcher = {"matcher": "compact"} if event == "SessionStart" else {}
            hooks_file.setdefault("hooks", {}).setdefault(event, []).append(matcher | {"hooks": [wanted]})
    return hooks_file


def _config() -> _Config:
    path = home() / "config.toml"
    try:
        return msgspec.convert(tomli.loads(read(path) or ""), _Config)
    except (ValueError, RecursionError) as error:
        raise refusal(path, error) from None


def _server() -> _Server | None:
    """One with a URL is somebody else's."""
    server = _config().mcp_servers.get(SERVER)
    return server if server and not server.url else None


def _hooks() -> Table:
    path = home() / "hooks.json"
    hooks_file = read_json(path)
    try:
        msgspec.convert(hooks_file, _Hooks)
    except msgspec.ValidationError as error:
        raise refusal(path, error) from None
    return hooks_file


def _edit_hooks(before: Table, after: Table) -> list[Change]:
    path = home() / "hooks.json"
    if before == after:
        return []
    gone = after == {"hooks": {}} and not path.is_symlink()
    shown = [f"-{event}: bgterm's hook" for event, _, _ in _only_in(before, after)]
    shown += [f"+{event}: {json.dumps(hook)}" for event, _, hook in _only_in(after, before)]
    return [Change(path, read(path), None if gone else as_json(after), tuple(shown))]


def _only_in(hooks_file: Table, other: Table) -> list[tuple[str, str, Table]]:
    return [entry for entry in own_handlers(hooks_file) if entry not in own_handlers(other)]
