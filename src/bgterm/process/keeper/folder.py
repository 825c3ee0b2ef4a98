"""A session's log folder. It is locked while the session lives, so one without a lock is abandoned."""

import fcntl
import os
import sys

if sys.platform == "win32":
    raise ImportError("POSIX only")

_PREFIX = "bgterm-"
_DIGITS = 16
_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def new_path(under: str) -> str:
    return os.path.join(under, _PREFIX + os.urandom(_DIGITS // 2).hex())


def create(path: str) -> int:
    """Returns the descriptor that holds the folder's lock."""
    while True:
        os.mkdir(path, 0o700)
        try:
            lock = os.open(path, _FLAGS)
        except FileNotFoundError:
            continue  # Another session took it for abandoned before we could lock it.
        except OSError:
            os.rmdir(path)
            raise
        try:  # noqa: SIM105
            fcntl.flock(lock, fcntl.LOCK_SH)
        except OSError:
            pass  # On a file system without locks, no session can take it for abandoned either.
        if os.path.isdir(path):
            return lock
        os.close(lock)


def remove(path: str) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)


def remove_if_abandoned(path: str) -> None:
    try:
        lock = os.open(path, _FLAGS)
    except OSError:
        return
    try:
        status = os.fstat(lock)
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            remove(path)
    except OSError:
        pass
    finally:
        os.close(lock)


def remove_abandoned(under: str) -> None:
    """Remove what a power cut left behind."""
    try:
        names = os.listdir(under)
    except OSError:
        return
    for name in names:
        digits = name.removeprefix(_PREFIX)
        if digits != name and len(digits) == _DIGITS and not digits.strip("0123456789abcdef"):
            remove_if_abandoned(os.path.join(under, name))
