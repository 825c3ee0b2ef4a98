"""The process table on any POSIX system, through psutil."""

import os
import sys
import time
from contextlib import suppress

import psutil

from .table import ASLEEP, RUNNING, STOPPED, ZOMBIE, Entry, Table

if sys.platform == "win32":
    raise ImportError("POSIX only")

UNREADABLE = (psutil.Error, OSError)
_EXEC_PAUSE, _EXEC_TRIES = 0.001, 20
_STATES = {psutil.STATUS_RUNNING: RUNNING, psutil.STATUS_STOPPED: STOPPED, psutil.STATUS_ZOMBIE: ZOMBIE}


class PsutilTable(Table):
    adopts = False

    def listing(self, *, fresh: bool) -> dict[int, int]:
        return dict.fromkeys(psutil.pids(), 0)

    def bystanders(self) -> dict[int, int]:
        # Without stamps, an old listing could name a pid that has since come free.
        with suppress(*UNREADABLE):
            return self.listing(fresh=True)
        return {}

    def entry(self, pid: int) -> Entry | None:
        try:
            process = psutil.Process(pid)
            with process.oneshot():
                name, state, parent = process.name(), _STATES.get(process.status(), ASLEEP), process.ppid()
            # The hash covers the pid and a start time that, unlike create_time(), ignores clock changes.
            return Entry(pid, hash(process), name, state, parent, os.getpgid(pid), os.getsid(pid))
        except UNREADABLE:
            return None

    def has_terminal(self, pid: int) -> bool:
        with suppress(AttributeError):  # psutil lists the terminals once, and would miss a newer PTY.
            sys.modules["psutil._psposix"].get_terminal_map.cache_clear()
        with suppress(*UNREADABLE):
            return psutil.Process(pid).terminal() is not None
        return False

    def command_line(self, pid: int) -> str:
        with suppress(*UNREADABLE):
            return " ".join(psutil.Process(pid).cmdline())
        return ""

    def variable(self, pid: int, name: str) -> str | None:
        # In the middle of an exec there is no environment to read, and that is when a new daemon is met.
        for _ in range(_EXEC_TRIES):
            try:
                os.kill(pid, 0)
            except OSError:
                break
            with suppress(*UNREADABLE):
                if environment := psutil.Process(pid).environ():
                    return environment.get(name)
            time.sleep(_EXEC_PAUSE)
        return None
