"""What psutil can tell about a job's processes on any POSIX system."""

import sys
from collections.abc import Sequence

from bgterm.process import measures
from bgterm.process.job import Port, Reading, Usage
from bgterm.process.keeper.table import RUNNING, Entry

if sys.platform == "win32":
    raise ImportError("POSIX only")


class PortableFacts:
    def __init__(self) -> None:
        self._load = measures.Load()

    def reading(self, foreground: Sequence[Entry]) -> Reading:
        return Reading.UNKNOWN

    def waits_for_child(self, process: Entry) -> bool:
        return False

    def working(self, processes: Sequence[Entry]) -> bool:
        if sys.platform != "darwin":
            return any(entry.state == RUNNING for entry in processes)
        # macOS calls every process that is not stopped "running". Only its CPU time tells.
        return self._load.is_working(entry.pid for entry in processes)

    def ports(self, processes: Sequence[Entry]) -> set[Port]:
        return measures.ports(entry.pid for entry in processes)

    def usage(self, processes: Sequence[Entry]) -> Usage:
        return measures.usage(entry.pid for entry in processes)
