"""Named pipes that only this user can open, and only from this machine."""

import _winapi
import ctypes
import os
import sys

from bgterm.process.windows import security

if sys.platform != "win32":
    raise ImportError("Windows only")

PREFIX = "\\\\.\\pipe\\bgterm-"
CAPACITY = 1 << 17

_REJECT_REMOTE_CLIENTS = 8
_IDENTIFY_ONLY = 0x0011_0000  # The server may learn who we are, but not act as us.


def fresh_address() -> str:
    """Nobody can guess it, and so nobody can get there first."""
    return PREFIX + os.urandom(16).hex()


def create(address: str, *, first: bool) -> int:
    """The server's end of one connection, for overlapped use."""
    mode = _winapi.PIPE_ACCESS_DUPLEX | _winapi.FILE_FLAG_OVERLAPPED
    return _winapi.CreateNamedPipe(
        address,
        mode | (_winapi.FILE_FLAG_FIRST_PIPE_INSTANCE if first else 0),
        _REJECT_REMOTE_CLIENTS,
        _winapi.PIPE_UNLIMITED_INSTANCES,
        CAPACITY,
        CAPACITY,
        0,
        ctypes.addressof(security.for_pipe()),
    )


def open_end(address: str, *, overlapped: bool) -> int:
    flags = _IDENTIFY_ONLY | (_winapi.FILE_FLAG_OVERLAPPED if overlapped else 0)
    access = _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    return _winapi.CreateFile(address, access, 0, _winapi.NULL, _winapi.OPEN_EXISTING, flags, _winapi.NULL)


def pair() -> tuple[int, int]:
    """An overlapped end for us, and a blocking one, which is what other programs expect."""
    address = fresh_address()
    ours = create(address, first=True)
    try:
        return ours, open_end(address, overlapped=False)
    except OSError:
        _winapi.CloseHandle(ours)
        raise
