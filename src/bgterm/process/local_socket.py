"""Named sockets that only this user can open, and starting the process that listens on one."""

import fcntl
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import platformdirs

_SUFFIX = ".sock"
_LONGEST_PATH = 100


def listen(name: str) -> socket.socket | None:
    """None if a live session has that name."""
    with _exclusively():
        if _is_live(name):
            return None
        listener = socket.socket(socket.AF_UNIX)
        try:
            with _address(name) as address:
                listener.bind(address)
                os.chmod(address, 0o600)
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        return listener


def unlist(name: str) -> None:
    """Call before closing the listener, while the name cannot yet have a new owner."""
    with suppress(OSError):
        os.unlink(os.path.join(_folder(), name + _SUFFIX))


def connect(name: str) -> socket.socket | None:
    """None if nothing listens under that name."""
    connection = socket.socket(socket.AF_UNIX)
    try:
        with _address(name) as address:
            connection.connect(address)
    except (FileNotFoundError, ConnectionRefusedError):
        connection.close()
        return None
    return connection


def live_names() -> list[str]:
    with _exclusively():
        names = sorted(
            entry.removesuffix(_SUFFIX) for entry in os.listdir(_folder()) if entry.endswith(_SUFFIX)
        )
        return [name for name in names if _is_live(name)]


def start_detached(argv: Sequence[str]) -> str:
    """Start a program that outlives this one. Returns what it printed before it let go of its output."""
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


def let_go_of_output() -> None:
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)


def _folder() -> str:
    # Under the home folder: hosts filter TMPDIR and XDG_RUNTIME_DIR, and no other user can get here first.
    return os.path.join(platformdirs.user_state_dir("bgterm", appauthor=False), "sessions")


def _is_live(name: str) -> bool:
    """Removes the socket of a session that was killed."""
    connection = connect(name)
    if connection is None:
        unlist(name)
        return False
    connection.close()
    return True


@contextmanager
def _exclusively() -> Iterator[None]:
    folder = _folder()
    os.makedirs(folder, 0o700, exist_ok=True)
    with _opened(folder) as descriptor:
        if os.fstat(descriptor).st_uid != os.geteuid():
            raise PermissionError(f"{folder} belongs to another user")
        os.fchmod(descriptor, 0o700)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _address(name: str) -> Iterator[str]:
    path = os.path.join(_folder(), name + _SUFFIX)
    if len(os.fsencode(path)) <= _LONGEST_PATH:
        yield path
        return
    # A socket's address holds only about 100 bytes, so a long path is reached from inside its folder.
    with _opened(".") as here:
        os.chdir(_folder())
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
