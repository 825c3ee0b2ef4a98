"""Named pipes in place of sockets. A session holds a file open under its name, with its pipe's address."""

import _winapi
import msvcrt
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from bgterm.process.windows import pipes, security
from bgterm.process.windows.api import Overlapped

if sys.platform != "win32":
    raise ImportError("Windows only")

if TYPE_CHECKING:
    from bgterm.process.local_socket import Streams, Visit

_SUFFIX = ".pipe"
_OPEN_ALWAYS, _SHARE_READ, _SHARING_VIOLATION = 4, 1, 32
_CLAIM_TRIES, _CLAIM_PAUSE = 100, 0.01
_BUSY_PATIENCE_MS = 5000
_LET_GO = b"\0"


class Connection:
    """The part of a blocking socket that a client needs."""

    def __init__(self, handle: int) -> None:
        self.handle = handle
        self._timeout = _winapi.INFINITE
        self._read: Overlapped | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._read = None  # Dropping a read cancels it.
        _winapi.CloseHandle(self.handle)

    def settimeout(self, seconds: float | None) -> None:
        self._timeout = _winapi.INFINITE if seconds is None else round(seconds * 1000)

    def sendall(self, data: bytes) -> None:
        _winapi.WriteFile(self.handle, data, True)[0].GetOverlappedResult(True)

    def recv(self, most: int) -> bytes:
        read = self._read = self._read or _winapi.ReadFile(self.handle, most, True)[0]
        # Unlike the other waits, this one ends on Ctrl+C.
        if _winapi.WaitForMultipleObjects([read.event], False, self._timeout) == _winapi.WAIT_TIMEOUT:
            raise TimeoutError
        self._read = None
        read.GetOverlappedResult(True)
        return read.getbuffer() or b""


async def serve(folder: str, name: str, visit: "Visit", limit: int) -> Callable[[], None] | None:
    from bgterm.process.windows.pipe_server import PipeServer

    os.makedirs(folder, exist_ok=True)
    entry = _claim(folder, name)
    if entry is None:
        return None
    try:
        os.ftruncate(entry, 0)
        server = PipeServer(visit, limit)
        os.write(entry, server.address.encode())
    except OSError:
        os.close(entry)
        raise

    def stop() -> None:
        os.close(entry)
        _unlist(folder, name)
        server.close()

    return stop


def connect(folder: str, name: str) -> Connection | None:
    try:
        with open(os.path.join(folder, name + _SUFFIX), encoding="latin-1") as entry:
            address = entry.read()
        handle = _open(address) if address.startswith(pipes.PREFIX) else None
    except FileNotFoundError:
        return None
    if handle and security.owner(handle) != security.user():
        _winapi.CloseHandle(handle)  # The session is gone, and another user has taken its address.
        return None
    return Connection(handle) if handle else None


async def open_streams(connection: Connection, limit: int) -> "Streams":
    from bgterm.process.windows.pipe_server import streams

    return streams(connection.handle, limit)


def live_names(folder: str) -> list[str]:
    os.makedirs(folder, exist_ok=True)
    names = sorted(entry.removesuffix(_SUFFIX) for entry in os.listdir(folder) if entry.endswith(_SUFFIX))
    live = []
    for name in names:
        with suppress(OSError):  # It is elevated and we are not, or it is stuck.
            if _answers(folder, name):
                live.append(name)
            else:
                _unlist(folder, name)
    return live


def start_detached(argv: Sequence[str]) -> str:
    import subprocess

    from bgterm.process.windows import detached

    process = detached.start(argv, stdout=subprocess.PIPE)
    assert process.stdout
    with process.stdout as output:
        said = b"".join(iter(lambda: output.read(1).strip(_LET_GO), b""))
    return said.decode(errors="replace")


def announce_letting_go() -> None:
    """The pipe's end would not tell: a virtual environment's python.exe is a launcher, and keeps a copy."""
    with suppress(OSError):
        os.write(1, _LET_GO)


def _open(address: str) -> int:
    while True:
        try:
            return pipes.open_end(address, overlapped=True)
        except OSError as error:
            if error.winerror != _winapi.ERROR_PIPE_BUSY:
                raise
        _winapi.WaitNamedPipe(address, _BUSY_PATIENCE_MS)


def _claim(folder: str, name: str) -> int | None:
    """While we hold the file, nobody can write or remove it. None if a live session holds it."""
    path = os.path.join(folder, name + _SUFFIX)
    for _ in range(_CLAIM_TRIES):
        try:
            handle = _winapi.CreateFile(path, _winapi.GENERIC_WRITE, _SHARE_READ, 0, _OPEN_ALWAYS, 0, 0)
            return msvcrt.open_osfhandle(handle, os.O_WRONLY | os.O_NOINHERIT)
        except PermissionError as error:
            if error.winerror == _SHARING_VIOLATION and _answers(folder, name):
                return None
            refusal = error
        time.sleep(_CLAIM_PAUSE)  # Its holder has yet to write its address, or it is being removed.
    raise refusal


def _answers(folder: str, name: str) -> bool:
    if connection := connect(folder, name):
        with connection:
            return True
    return False


def _unlist(folder: str, name: str) -> None:
    with suppress(OSError):  # The name has a new owner.
        os.unlink(os.path.join(folder, name + _SUFFIX))
