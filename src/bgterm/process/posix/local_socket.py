"""Unix sockets in a folder that only this user can open."""

import fcntl
import os
import socket
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if sys.platform == "win32":
    raise ImportError("POSIX only")

if TYPE_CHECKING:
    from bgterm.process.local_socket import Streams, Visit

Connection = socket.socket

_SUFFIX = ".sock"
_LONGEST_PATH = 100


async def serve(folder: str, name: str, visit: "Visit", limit: int) -> Callable[[], None] | None:
    import asyncio

    if not (listener := _listen(folder, name)):
        return None
    server = await asyncio.start_server(visit, sock=listener, limit=limit)

    def stop() -> None:
        _unlist(folder, name)  # first, while the name cannot yet have a new owner
        server.close()

    return stop


def connect(folder: str, name: str) -> Connection | None:
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _address(folder, name) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


async def open_streams(connection: Connection, limit: int) -> "Streams":
    import asyncio

    return await asyncio.open_connection(sock=connection, limit=limit)


def live_names(folder: str) -> list[str]:
    with _exclusively(folder):
        names = sorted(entry.removesuffix(_SUFFIX) for entry in os.listdir(folder) if entry.endswith(_SUFFIX))
        return [name for name in names if _is_live(folder, name)]


def start_detached(argv: Sequence[str]) -> str:
    import subprocess

    process = subprocess.Popen(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd="/",
        start_new_session=True,
    )
    assert process.stdout
    with process.stdout as output:
        return output.read().decode(errors="replace")


def _listen(folder: str, name: str) -> socket.socket | None:
    with _exclusively(folder):
        if _is_live(folder, name):
            return None
        listener = socket.socket(socket.AF_UNIX)
        try:
            with _address(folder, name) as address:
                listener.bind(address)
                os.chmod(address, 0o600)
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        return listener


def _unlist(folder: str, name: str) -> None:
    with suppress(OSError):
        os.unlink(os.path.join(folder, name + _SUFFIX))


def _is_live(folder: str, name: str) -> bool:
    """Removes the socket of a session that was killed."""
    connection = connect(folder, name)
    if connection is None:
        _unlist(folder, name)
        return False
    connection.close()
    return True


@contextmanager
def _exclusively(folder: str) -> Iterator[None]:
    os.makedirs(folder, 0o700, exist_ok=True)
    with _opened(folder) as descriptor:
        if os.fstat(descriptor).st_uid != os.geteuid():
            raise PermissionError(f"{folder} belongs to another user")
        os.fchmod(descriptor, 0o700)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _address(folder: str, name: str) -> Iterator[str]:
    path = os.path.join(folder, name + _SUFFIX)
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield path
        return
    # A socket's address holds only about 100 bytes, so a long path is reached from inside its folder.
    with _opened(".") as here:
        os.chdir(folder)
        try:
            yield name + _SUFFIX
        finally:
            os.fchdir(here)


@contextmanager
def _opened(folder: str) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
