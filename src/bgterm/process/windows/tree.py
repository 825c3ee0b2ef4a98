"""A terminal's processes: a Job Object, which the system empties when its last handle closes."""

import _winapi
import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from ctypes import byref, sizeof
from ctypes.wintypes import BOOL, DWORD

import psutil
from msgspec import Struct

from bgterm.process import measures
from bgterm.process.job import Process
from bgterm.process.keeper.tree import is_automated
from bgterm.process.windows import api
from bgterm.process.windows.streams import is_signalled

if sys.platform != "win32":
    raise ImportError("Windows only")

_PROCESS_LIST, _EXTENDED_LIMITS = 3, 9
_DIE_ON_EXCEPTION, _KILL_ON_CLOSE = 0x400, 0x2000  # The first keeps a crash from waiting on a dialog.
_TERMINATE, _QUERY = 0x1, 0x400
_MORE_DATA = 234
_KILLED = 1
_CONSOLE_HOST = "conhost.exe"


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", DWORD),
        ("working_set", api.SIZE * 2),
        ("processes", DWORD),
        ("affinity", api.SIZE),
        ("classes", DWORD * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", api.SIZE * 4),
    )


class _Member(Struct, frozen=True):
    process: Process
    handle: int
    """While it is open, no other process can get the pid."""
    spared: bool = False
    inherits: bool = False
    """It is spared because its parent is."""


class Tree:
    def __init__(self, spare: Iterable[str]) -> None:
        self.handle: int = api.create_job(None, None)
        self._spare = {name.lower().removesuffix(".exe") for name in spare}
        self._members: dict[int, _Member] = {}
        self._limit(_KILL_ON_CLOSE | _DIE_ON_EXCEPTION)

    def living(self) -> tuple[Process, ...]:
        """Without the person's own programs, and without the host of a hidden console."""
        own = (member.process for member in self._census() if not member.spared)
        return tuple(process for process in own if process.name.lower() != _CONSOLE_HOST)

    def spared(self) -> tuple[Process, ...]:
        return tuple(member.process for member in self._census() if member.spared and not member.inherits)

    def kill(self) -> None:
        members = self._census()
        if self.handle and not any(member.spared for member in members):
            api.terminate_job(self.handle, _KILLED)
            return
        for member in members:
            if not member.spared:
                with suppress(OSError):  # It has ended, or will be named as a survivor.
                    _winapi.TerminateProcess(member.handle, _KILLED)

    def close(self) -> None:
        if any(member.spared for member in self._census()):
            self.kill()
            self._limit(0)  # No process can leave a job, so the job has to outlive us.
        for handle in (self.handle, *(member.handle for member in self._members.values())):
            if handle:
                _winapi.CloseHandle(handle)
        self.handle, self._members = 0, {}

    def _limit(self, flags: int) -> None:
        api.set_job(self.handle, _EXTENDED_LIMITS, byref(_Limits(flags=flags)), sizeof(_Limits))

    def _census(self) -> list[_Member]:
        pids = dict.fromkeys(self._pids() if self.handle else ())
        for pid in pids:
            if pid not in self._members and (member := self._meet(pid)):
                self._members[pid] = member
        for pid, member in list(self._members.items()):
            if member.handle and is_signalled(member.handle):
                _winapi.CloseHandle(self._members.pop(pid).handle)
            elif not member.handle and pid not in pids:
                del self._members[pid]
        return list(self._members.values())

    def _pids(self) -> list[int]:
        room = 64
        while True:
            counts = (DWORD * (2 + 2 * room))()
            try:
                api.query_job(self.handle, _PROCESS_LIST, counts, sizeof(counts), None)
            except OSError as error:
                if error.winerror != _MORE_DATA:
                    raise
                room *= 4
            else:
                return list((api.SIZE * counts[1]).from_buffer(counts, 2 * sizeof(DWORD)))

    def _meet(self, pid: int) -> _Member | None:
        try:
            handle = _winapi.OpenProcess(_TERMINATE | _QUERY | _winapi.SYNCHRONIZE, False, pid)
        except PermissionError:
            return _Member(Process(pid, "a protected process"), 0)
        except OSError:
            return None
        # The pid may have gone to a stranger since the list was made.
        api.is_in_job(handle, self.handle, byref(inside := BOOL()))
        if inside:
            return self._judge(Process(pid, _name(handle)), handle)
        _winapi.CloseHandle(handle)
        return None

    def _judge(self, process: Process, handle: int) -> _Member:
        spared = {pid for pid, member in self._members.items() if member.spared}
        with suppress(*measures.UNREADABLE):
            if spared and psutil.Process(process.pid).ppid() in spared:
                return _Member(process, handle, spared=True, inherits=True)
            if process.name.lower().removesuffix(".exe") in self._spare:
                program = psutil.Process(process.pid)
                automated = is_automated(program.cmdline()) or program.environ().get("MOZ_HEADLESS")
                return _Member(process, handle, spared=not automated)
        return _Member(process, handle)


def _name(handle: int) -> str:
    path = ctypes.create_unicode_buffer(1 << 15)
    try:
        api.image_name(handle, 0, path, byref(DWORD(len(path))))
    except OSError:
        return "unknown"
    return os.path.basename(path.value)
