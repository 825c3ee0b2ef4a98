"""Claude Code: a plugin in the user's skills folder, which loads with no entry in any settings file."""

import os
from collections.abc import Iterator
from pathlib import Path

from bgterm import __version__
from bgterm.errors import BadCall
from bgterm.hosts.install.changes import Change, as_json, own_files, read, read_json, refusal
from bgterm.hosts.install.command import HOST_TIMEOUT, own_command
from bgterm.hosts.install.finding import Finding, starts

NEXT = """\
Left for you to approve in Claude Code (2.1.157 or newer):
  1. Start it anew. /plugin should list bgterm@skills-dir.
  2. It asks before each bgterm tool. Terminals run outside its sandbox, and your Bash(...) rules do not
     cover them, so allow start_terminal and write_terminal for good only if you would allow any command."""

_MANIFEST = ".claude-plugin/plugin.json"
_DESCRIPTION = "Background terminals for coding agents"
_RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"


def folder() -> Path:
    return _home() / "skills" / "bgterm"


def installed() -> bool:
    return _DESCRIPTION in (read(folder() / _MANIFEST) or "")


def install() -> list[Change]:
    files = _files(own_command())
    if not installed() and any((folder() / name).exists() for name in ("SKILL.md", *files)):
        raise refusal(folder(), "it holds a skill or plugin that this command did not put there; rename that")
    return own_files(folder(), files)


def uninstall() -> list[Change]:
    return own_files(folder(), dict.fromkeys(_files(own_command()))) if installed() else []


def check() -> Iterator[Finding]:
    try:
        server = read_json(folder() / ".mcp.json")["mcpServers"]["bgterm"]
        command = [server["command"], *server["args"]]
    except (BadCall, KeyError, TypeError):
        yield Finding("the plugin's .mcp.json is damaged", "bgterm install claude")
        return
    yield starts("claude", command)
    if own_files(folder(), _files(command[:-3] or command)):
        yield Finding("the plugin is out of date", "bgterm install claude")
    path = _home() / "settings.json"
    settings = read_json(path)
    if settings.get("disableAllHooks"):
        yield Finding("all hooks are off, so nothing holds or wakes", f"remove disableAllHooks from {path}")
    if (
        isinstance(plugins := settings.get("enabledPlugins"), dict)
        and plugins.get("bgterm@skills-dir") is False
    ):
        yield Finding("the plugin is switched off", "claude plugin enable bgterm@skills-dir")


def _home() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser().absolute()


def _files(command: list[str]) -> dict[str, str]:
    program, *arguments = command
    # Python exits with 2 if a script is gone, and that would block every prompt and wake Claude for ever.
    lead = ["-I", "-c", _RUN_SCRIPT, *arguments[1:]] if arguments[:1] == ["-I"] else arguments
    hook = {"type": "command", "command": program, "args": [*lead, "hook"]}
    hold = hook | {"timeout": HOST_TIMEOUT, "statusMessage": "Waiting for held terminals"}
    wake = hook | {"args": [*lead, "hook", "--wake"], "timeout": HOST_TIMEOUT, "asyncRewake": True}
    hooks = {
        "SessionStart": [{"matcher": "compact", "hooks": [hook]}],
        "UserPromptSubmit": [{"hooks": [hook]}],
        # Tells the server that hooks run, and the caller's folder. It decides nothing.
        "PreToolUse": [{"matcher": "mcp__plugin_bgterm_bgterm__(start_terminal|bg_start)", "hooks": [hook]}],
        "PostToolUse": [{"hooks": [hook]}],
        "PostToolUseFailure": [{"hooks": [hook]}],
        "Stop": [{"hooks": [hold, wake]}],
    }
    server = {
        "command": program,
        "args": [*arguments, "mcp", "--host", "claude"],
        "timeout": HOST_TIMEOUT * 1000,
    }
    return {
        _MANIFEST: as_json({"name": "bgterm", "version": __version__, "description": _DESCRIPTION}),
        ".mcp.json": as_json({"mcpServers": {"bgterm": server}}),
        "hooks/hooks.json": as_json({"hooks": hooks}),
    }
