"""From what a caller asked for to exactly what is run: the checks, the folder and the environment."""

import os
from collections.abc import Mapping, Sequence

from bgterm.caller import Caller
from bgterm.errors import BadCall
from bgterm.process.environment import own_environment
from bgterm.process.job import Launch
from bgterm.process.shell import NO_PAGER
from bgterm.settings import Settings

PTY_SIZE = (120, 30)

_PAGERS = (
    "PAGER",
    "GIT_PAGER",
    "MANPAGER",
    "GH_PAGER",
    "PSQL_PAGER",
    "SYSTEMD_PAGER",
    "AWS_PAGER",
    "BAT_PAGER",
)


def check_command(command: str, settings: Settings) -> str:
    if len(command) > settings.max_command_chars:
        raise BadCall(
            f"command has {len(command):,} characters; the limit is {settings.max_command_chars:,}. "
            "Put it in a script and run that."
        )
    _check_text("command", command)
    if not command.strip():
        raise BadCall("command is empty. Give a shell command to run.")
    command = command.replace("\r\n", "\n").lstrip()
    return command if command.rstrip().endswith("\\") else command.rstrip()


def prepare(
    command: str,
    working_dir: str | os.PathLike[str] | None,
    env: Mapping[str, str],
    pty: bool,
    shell: Sequence[str],
    caller: Caller,
) -> Launch:
    return Launch(
        shell=caller.shell or shell,
        command=f"{caller.prefix}\n{command}" if caller.prefix else command,
        cwd=_folder(os.fspath(working_dir or ""), caller),
        env=_environment(own_environment() if caller.env is None else caller.env, env, pty),
        size=PTY_SIZE if pty else None,
        heritage=caller.heritage,
    )


def _check_text(name: str, text: str) -> None:
    if not isinstance(text, str):
        raise BadCall(f"{name} is of type {type(text).__name__}. Give a string.")
    if "\0" in text:
        raise BadCall(f"{name} contains a NUL character, which no program can be given. Remove it.")
    try:
        os.fsencode(text)
    except UnicodeEncodeError as error:
        raise BadCall(f"{name} has a character that cannot be encoded, at position {error.start}.") from None


def _folder(working_dir: str, caller: Caller) -> str:
    _check_text("working_dir", working_dir)
    try:
        folder = os.path.abspath(os.path.join(caller.cwd or "", os.path.expanduser(working_dir)))
    except FileNotFoundError:
        raise BadCall("The host's folder no longer exists. Give an absolute working_dir.") from None
    if not os.path.isdir(folder):
        cause = "is not a folder" if os.path.exists(folder) else "does not exist"
        raise BadCall(f"working_dir {folder[:300]!r} {cause}. Create it, or give another.")
    return folder


def _environment(inherited: Mapping[str, str], own: Mapping[str, str], pty: bool) -> dict[str, str]:
    for name, value in own.items():
        if not name or "=" in name:
            raise BadCall(f"env has the name {name[:80]!r}. A name is not empty and has no '='.")
        for text in (name, value):
            _check_text(f"env {name[:80]!r}", text)
    env = dict(inherited)
    env.update(dict.fromkeys(_PAGERS, own.get("PAGER", NO_PAGER)))
    if pty:
        # These describe the host's own terminal, and would override the PTY's size.
        env.pop("COLUMNS", None)
        env.pop("LINES", None)
        env["TERM"] = "xterm-256color"
    env.update(own)
    return env
