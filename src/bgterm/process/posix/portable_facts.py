"""What psutil can tell about a job's processes on any POSIX system."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from bgterm.process.job import Port, Reading, Usage
from bgterm.process.keeper.psutil_table import UNREADABLE
from bgterm.process.keeper.table import RUNNING, Entry

if sys.platform == "win32":
    raise ImportError("POSIX only")

_IDLE_CPU_SHARE = 0.2


class PortableFacts:
    def __init__(self) -> None:
        self._sample = (time.monotonic(), 0.0)

    def reading(self, foreground: Sequence[Entry]) -> Reading:
        return Reading.UNKNOWN

    def waits_for_child(self, process: Entry) -> bool:
        return False

    def working(self, processes: Sequence[Entry]) -> bool:
        if sys.platform != "darwin":
            return any(entry.state == RUNNING for entry in processes)
        # macOS calls every process that is not stopped "running". Only its CPU time tells.
        then, before = self._sample
        now, spent = self._sample = (time.monotonic(), self.usage(processes).cpu_seconds)
        return spent - before > (now - then) * _IDLE_CPU_SHARE

    def ports(self, processes: Sequence[Entry]) -> set[Port]:
        ports = set()
        for entry in processes:
            with suppress(*UNREADABLE):
                for each in psutil.Process(entry.pid).net_connections("tcp"):
                    if each.status == psutil.CONN_LISTEN:
                        ports.add(Port(each.laddr.port, each.laddr.ip))
        return ports

    def usage(self, processes: Sequence[Entry]) -> Usage:
        seconds, memory = 0.0, 0
        for entry in processes:
            with suppress(*UNREADABLE):
                process = psutil.Process(entry.pid)
                times = process.cpu_times()
                seconds += times.user + times.system + times.children_user + times.children_system
                memory += process.memory_info().rss
        return Usage(seconds, memory)
