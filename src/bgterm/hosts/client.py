"""The shell's side of the control socket. Blocking and light: it loads neither asyncio nor the engine."""

import os
import re
import sys
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from bgterm.errors import BadCall
from bgterm.process import local_socket

_TICK = 0.1
_ABOUT_PATIENCE = 1.0


class About(msgspec.Struct, frozen=True):
    name: str
    host: str
    folder: str
    pid: int
    running: int
    tracked: int
    waiting: int = 0


class NoSession(BadCall):
    pass


def project_folder() -> str:
    """The nearest folder with a `.git`, else the current one."""
    folder = here = os.getcwd()
    while not os.path.exists(os.path.join(folder, ".git")):
        if folder == (folder := os.path.dirname(folder)):
            return here
    return folder


def session_name(chosen: str | None) -> str:
    if not chosen or not chosen.strip():
        folder = project_folder()
        stem = re.sub(r"[^a-z0-9]+", "-", os.path.basename(folder).lower()).strip("-")[:24]
        return f"{stem or 'project'}-{zlib.crc32(os.fsencode(folder)):08x}"
    name = chosen.strip().lower()
    if not re.fullmatch(r"[a-z0-9_][a-z0-9._-]{0,63}", name):
        raise BadCall(f"Session name {chosen[:80]!r} must be 1 to 64 letters, digits, '.', '_' or '-'.")
    return name


def start_session(name: str) -> None:
    """If two commands race, both sessions start, and the one that does not get the name leaves at once."""
    argv = [sys.executable, "-P", "-m", "bgterm.hosts.daemon", name, project_folder()]
    if complaint := local_socket.start_detached(argv).strip():
        raise BadCall(complaint)


def request(
    name: str,
    op: str,
    body: Mapping[str, Any],
    on_event: Callable[[Any], None] = lambda _: None,
    on_tick: Callable[[float], None] | None = None,
) -> Any:
    """One request and its result. `on_tick` gets the seconds waited, while nothing comes."""
    try:
        message = msgspec.json.encode({"id": 1, "op": op, "body": body}) + b"\n"
    except UnicodeEncodeError:
        raise BadCall("An argument is not valid UTF-8.") from None
    connection = local_socket.connect(name)
    if connection is None:
        raise NoSession(f"No session named {name} is running.")
    with connection:
        with suppress(ConnectionError):  # If it refused and hung up, its reason is still to be read.
            connection.sendall(message)
        connection.settimeout(_TICK if on_tick else None)
        received, waited = bytearray(), 0.0
        while True:
            try:
                data = connection.recv(1 << 20)
            except TimeoutError:
                assert on_tick
                on_tick(waited := waited + _TICK)
                continue
            except ConnectionError:
                break
            if not data:
                break
            received += data
            if b"\n" not in data:
                continue
            *lines, received = received.split(b"\n")
            for reply in map(msgspec.json.decode, lines):
                if "error" in reply:
                    raise BadCall(reply["error"])
                if "result" in reply:
                    return reply["result"]
                on_event(reply["event"])
    raise BadCall(f"Session {name} ended before it answered.")


def live_sessions() -> list[About]:
    """Every session of this user that answers."""

    def give_up(waited: float) -> None:
        if waited > _ABOUT_PATIENCE:
            raise BadCall("no answer")

    found = []
    for name in local_socket.live_names():
        with suppress(BadCall):
            found.append(msgspec.convert(request(name, "about", {}, on_tick=give_up), About))
    return found
