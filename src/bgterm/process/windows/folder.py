"""A session's log folder. It is held open while the session lives, so one that can be moved is abandoned."""

import _winapi
import asyncio
import ctypes
import glob
import os
import shutil
import sys
from contextlib import suppress

from bgterm.process.windows import api, detached, security

if sys.platform != "win32":
    raise ImportError("Windows only")

_PREFIX = "bgterm-"
_DIGITS = 16
_SHARE_ALL_BUT_DELETE = 3
_OPEN_A_FOLDER = 0x0200_0000


class Folder:
    def __init__(self, under: str) -> None:
        _remove_abandoned(under)
        while True:
            self.path = _fresh_name(under)
            api.create_directory(self.path, ctypes.byref(security.for_folder()))
            with suppress(FileNotFoundError):  # Another session took it for abandoned.
                self._hold = _open(self.path)
                break
        try:
            self._remover = detached.chore("remove", self.path)
        except OSError:
            _winapi.CloseHandle(self._hold)
            os.rmdir(self.path)
            raise

    async def remove(self) -> None:
        _winapi.CloseHandle(self._hold)
        shutil.rmtree(self.path, ignore_errors=True)
        await asyncio.to_thread(self._remover.communicate)


def _open(path: str) -> int:
    access, how = _winapi.GENERIC_READ, _winapi.OPEN_EXISTING
    return _winapi.CreateFile(path, access, _SHARE_ALL_BUT_DELETE, 0, how, _OPEN_A_FOLDER, 0)


def _fresh_name(under: str) -> str:
    return os.path.join(under, _PREFIX + os.urandom(_DIGITS // 2).hex())


def _remove_abandoned(under: str) -> None:
    """What a power cut left behind, or a host that killed the remover along with the engine."""
    for name in glob.glob(_PREFIX + "[0-9a-f]" * _DIGITS, root_dir=under):
        with suppress(OSError):
            os.rename(os.path.join(under, name), doomed := _fresh_name(under))
            shutil.rmtree(doomed, ignore_errors=True)
