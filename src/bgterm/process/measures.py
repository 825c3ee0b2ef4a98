"""What psutil can tell about some processes, on any system."""

import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

from bgterm.process.job import Port, Usage

UNREADABLE = (psutil.Error, OSError)
_IDLE_CPU_SHARE = 0.2


class Load:
    """For systems where only its CPU time tells whether a process works."""

    def __init__(self) -> None:
        self._sample = (time.monotonic(), 0.0)

    def is_working(self, pids: Iterable[int]) -> bool:
        then, before = self._sample
        now, spent = self._sample = (time.monotonic(), usage(pids).cpu_seconds)
        return spent - before > (now - then) * _IDLE_CPU_SHARE


def ports(pids: Iterable[int]) -> set[Port]:
    found = set()
    for pid in pids:
        with suppress(*UNREADABLE):
            for each in psutil.Process(pid).net_connections("tcp"):
                if each.status == psutil.CONN_LISTEN:
                    found.add(Port(each.laddr.port, each.laddr.ip))
    return found


def usage(pids: Iterable[int]) -> Usage:
    seconds, memory = 0.0, 0
    for pid in pids:
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            times = process.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
            memory += process.memory_info().rss
    return Usage(seconds, memory)
