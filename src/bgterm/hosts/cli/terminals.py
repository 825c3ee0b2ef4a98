"""The five tools as shell commands, with flags made from their parameters, and `logs`."""

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from bgterm.errors import BadCall
from bgterm.hosts import client
from bgterm.hosts.cli.sessions import json_option, others, print_json, session_option
from bgterm.process import shell
from bgterm.process.environment import own_environment
from bgterm.tools.definitions import NO_TERMINALS, TERMINAL_TOOLS

FAILED, TIMED_OUT = 1, 124

_SPELLINGS = {"press_enter": ["--enter"], "keys": ["--key"], "working_dir": ["--cwd"]}
_PROGRESS_AFTER = 1.0

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _flags(tool: str, *positional: str) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        command = session_option(json_option(command))
        for name, schema in reversed(TERMINAL_TOOLS.find(tool).schema()["properties"].items()):
            if name not in positional:
                command = _flag(name, schema)(command)
        return command

    return decorate


def _flag(name: str, schema: Mapping[str, Any]) -> Decorator:
    flag = name.replace("_", "-")
    names, about = [name, f"--{flag}", *_SPELLINGS.get(name, [])], schema["description"]
    match schema["type"]:
        case "boolean" if schema.get("default"):
            return click.option(f"--{flag}/--no-{flag}", default=True, help=about)
        case "boolean":
            return click.option(*names, is_flag=True, help=about)
        case "array" | "object":
            metavar = "KEY" if name == "keys" else "NAME=VALUE"
            return click.option(*names, multiple=True, metavar=metavar, help=f"{about} Repeatable.")
        case "integer":
            return click.option(*names, type=int, help=about)
    choice = click.Choice(schema["enum"], case_sensitive=False) if "enum" in schema else None
    return click.option(*names, type=choice, help=about)


@click.command()
@click.argument("command", nargs=-1, required=True)
@_flags("start_terminal", "command")
def start(
    command: tuple[str, ...], env: tuple[str, ...], session: str | None, as_json: bool, **flags: Any
) -> None:
    """Run a command in a background terminal, in this shell's folder and environment.

    One argument is shell code. Several, after --, are a program and its arguments.

    \b
    Examples:
      bgterm start 'python3 -m http.server' --until port
      bgterm start --until exit --wait-ms 600000 -- make -j4
      bgterm start 'docker compose up' --pattern 'ready to accept'
    """
    if bad := [setting for setting in env if "=" not in setting]:
        raise BadCall(f"--env takes NAME=VALUE, not {bad[0]!r}.")
    arguments = flags | {
        "command": command[0] if len(command) == 1 else shell.join(command),
        "env": dict(setting.split("=", 1) for setting in env),
    }
    # As bytes, since a variable or a folder name need not be valid UTF-8.
    place = {
        "heritage": shell.own_heritage(),
        "cwd": os.fsencode(os.getcwd()),
        "env": [(os.fsencode(name), os.fsencode(value)) for name, value in own_environment().items()],
    }
    name = client.session_name(session)
    try:
        answer = _call(name, "start_terminal", arguments, place)
    except client.NoSession:
        client.start_session(name)
        answer = _call(name, "start_terminal", arguments, place)
    _show(answer, as_json)


@click.command()
@click.argument("id")
@_flags("read_terminal", "id")
def read(session: str | None, as_json: bool, **arguments: Any) -> None:
    """Read, search or wait on a terminal.

    \b
    Examples:
      bgterm read term-1
      bgterm read term-1 --until exit
      bgterm read term-1 --grep 'error|warning'
    """
    with _reaching(session) as name:
        _show(_call(name, "read_terminal", arguments), as_json)


@click.command()
@click.argument("id")
@click.argument("input", metavar="[TEXT]", default="")
@_flags("write_terminal", "id", "input")
def write(session: str | None, as_json: bool, keys: tuple[str, ...], **arguments: Any) -> None:
    """Type into a terminal and print the response.

    \b
    Examples:
      bgterm write term-1 '6*7' --enter
      bgterm write term-1 --keys down,enter
      bgterm write term-1 --keys ctrl+c
    """
    names = [key for group in keys for key in (group.split(",") if group.strip(",") == group else [group])]
    with _reaching(session) as name:
        _show(_call(name, "write_terminal", arguments | {"keys": names}), as_json)


@click.command("list")
@_flags("list_terminals")
def list_(session: str | None, as_json: bool) -> None:
    """List a session's terminals.

    \b
    Example:
      bgterm list --json
    """
    name = client.session_name(session)
    try:
        answer = _call(name, "list_terminals", {})
    except client.NoSession:
        answer = {"text": NO_TERMINALS, "value": [], "notices": []}
    _show(
        answer | {"text": answer["text"] + ("" if session or as_json else others(name))}, as_json, "terminals"
    )


@click.command()
@click.argument("ids", nargs=-1, required=True)
@_flags("stop_terminal", "ids")
def stop(session: str | None, as_json: bool, **arguments: Any) -> None:
    """Stop terminals and every process they started.

    \b
    Example:
      bgterm stop term-1 term-2 --grace-ms 10000
    """
    with _reaching(session) as name:
        answer = _call(name, "stop_terminal", arguments)
    _show(answer, as_json, "stopped")
    if any(outcome["report"]["survivors"] for outcome in answer["value"]):
        sys.exit(FAILED)


@click.command()
@click.argument("id")
@click.option("--follow", "-f", is_flag=True, help="Keep printing until no process is left.")
@click.option(
    "--stream", type=click.Choice(["stdout", "stderr"], case_sensitive=False), help="One stream only."
)
@session_option
def logs(session: str | None, **body: Any) -> None:
    """Print all of a terminal's output as plain text.

    \b
    Example:
      bgterm logs -f term-1
    """
    with _reaching(session) as name:
        if client.request(name, "logs", body, on_event=partial(click.echo, nl=False))["state"] == "failed":
            sys.exit(FAILED)


@contextmanager
def _reaching(session: str | None) -> Iterator[str]:
    name = client.session_name(session)
    try:
        yield name
    except client.NoSession as error:
        raise BadCall(f"{error} It has no terminals until bgterm start.{others(name)}") from None


def _call(name: str, tool: str, arguments: Mapping[str, Any], place: Mapping[str, Any] | None = None) -> Any:
    shown = False

    def progress(waited: float) -> None:
        nonlocal shown
        if waited >= _PROGRESS_AFTER:
            shown = True
            goal = arguments.get("until") or ("a match" if arguments.get("pattern") else "the terminal")
            spinner = "|/-\\"[round(waited * 10) % 4]
            click.echo(f"\r{spinner} waiting for {goal}, {waited:.0f}s\x1b[K", err=True, nl=False)

    body = {"tool": tool, "arguments": arguments, **(place or {})}
    try:
        return client.request(name, "call", body, on_tick=progress if sys.stderr.isatty() else None)
    finally:
        if shown:
            click.echo("\r\x1b[K", err=True, nl=False)


def _show(answer: Mapping[str, Any], as_json: bool, list_name: str | None = None) -> None:
    value = answer["value"]
    if not as_json:
        click.echo(answer["text"])
    elif list_name:
        print_json({list_name: value, "notices": answer["notices"]})
    else:
        print_json(answer["short"] | value | {"notices": answer["notices"]})
    if list_name:
        return
    if value["terminal"]["state"] == "failed":
        sys.exit(FAILED)
    if value["reason"] == "timed_out":
        sys.exit(TIMED_OUT)
