"""The process table on Linux, read from /proc."""

from __future__ import annotations

import os
import signal
import sys
import time

from .table import ASLEEP, ZOMBIE, Entry, Table

if sys.platform == "win32":
    raise ImportError("POSIX only")

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

HIDDEN = "a hidden process"
"""Longer than any name that Linux gives a program."""

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_LISTING_LIFE = 0.1
_STAT_SIZE = 2048

# Positions in /proc/PID/stat, counted from the state.
_TERMINAL, _THREADS, _START_TIME = 4, 17, 19


def read(path: str, limit: int = -1) -> bytes:
    """The file's bytes, or none if it cannot be read. A limit makes it a single read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(limit)
    except OSError:
        return b""


def stat(pid: int) -> tuple[bytes, list[bytes]]:
    """A process's name, and the fields of its stat file from the state on."""
    head, _, tail = read(f"/proc/{pid}/stat", _STAT_SIZE).rpartition(b")")
    return head.partition(b"(")[2], tail.split()


def _children(pid: int) -> list[int]:
    return [int(child) for child in read(f"/proc/{pid}/task/{pid}/children").split()]


class ProcTable(Table):
    adopts = True

    def __init__(self) -> None:
        self._listing: dict[int, int] = {}
        self._counters: list[bytes] = []
        self._expiry = 0.0
        self._prctl: Callable[..., int] | None = None
        self._hides = b"hidepid=" in read("/proc/self/mounts")
        self._parents: dict[int, int] = {}

    def become_reaper(self) -> None:
        import ctypes

        # Looked up once in the parent, so that a keeper pays only for the calls.
        prctl = self._prctl = self._prctl or ctypes.CDLL(None).prctl
        prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGCHLD), 0, 0, 0)

    def listing(self, *, fresh: bool) -> dict[int, int]:
        # While the number of threads and the newest pid stand still, so does the list.
        counters = read("/proc/loadavg", _STAT_SIZE).partition(b"/")[2].split()
        now = time.monotonic()
        if fresh or counters != self._counters or now > self._expiry:
            with os.scandir("/proc") as folders:
                self._listing = {int(each.name): each.inode() for each in folders if each.name.isdigit()}
            if self._hides:
                self._parents = {child: pid for pid in self._listing for child in _children(pid)}
                self._listing = dict.fromkeys(self._parents, 0) | self._listing
            self._counters, self._expiry = counters, now + _LISTING_LIFE
        return self._listing

    def bystanders(self) -> dict[int, int]:
        return self._listing

    def entry(self, pid: int) -> Entry | None:
        name, fields = stat(pid)
        if not fields:
            return self._hidden_entry(pid)
        if fields[0] == b"X":
            return None
        state = fields[0].decode()
        if state == ZOMBIE and int(fields[_THREADS]) > 1:
            state = ASLEEP  # Only the first thread has ended.
        parent, group, session = map(int, fields[1:_TERMINAL])
        birth = int(fields[_START_TIME])
        return Entry(pid, birth, name.decode(errors="replace"), state, parent, group, session)

    def _hidden_entry(self, pid: int) -> Entry | None:
        """hidepid hides even our own sudo or gpg, except from its parent's list of children.

        One that has left its parent's session may be the person's ssh-agent, and stays unknown.
        """
        if not (parent := self._parents.get(pid)) or pid not in _children(parent):
            return None
        try:
            group, session, expected = os.getpgid(pid), os.getsid(pid), os.getsid(parent)
        except OSError:
            return None
        # The session stands in for its birth: whatever has this pid in that session has the same owner.
        return Entry(pid, -session, HIDDEN, ASLEEP, parent, group, session) if session == expected else None

    def has_terminal(self, pid: int) -> bool:
        fields = stat(pid)[1]
        return bool(fields) and fields[_TERMINAL] != b"0"

    def command_line(self, pid: int) -> str:
        return os.fsdecode(read(f"/proc/{pid}/cmdline")).replace("\0", " ")

    def variable(self, pid: int, name: str) -> str | None:
        _, found, rest = ("\0" + os.fsdecode(read(f"/proc/{pid}/environ"))).partition(f"\0{name}=")
        return rest.partition("\0")[0] if found else None
