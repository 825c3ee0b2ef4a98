"""What /proc tells about a job's processes."""

import os
import socket
import struct
import sys
from collections.abc import Sequence

from bgterm.process.job import Port, Reading, Usage
from bgterm.process.keeper.proc_table import read, stat
from bgterm.process.keeper.table import RUNNING, Entry
from bgterm.process.posix.linux_reading import Readers, open_files, threads
from bgterm.process.posix.pty import Pty

assert sys.platform != "win32"

_LISTEN = b"0A"
_CPU_TICKS, _RESIDENT_PAGES = slice(11, 15), 21  # In /proc/PID/stat, counted from the state.
_ON_DISK = "D"


class LinuxFacts:
    def __init__(self, pty: Pty | None) -> None:
        self._pty = pty
        self._readers: Readers | None = None

    def reading(self, foreground: Sequence[Entry]) -> Reading:
        assert self._pty
        self._readers = self._readers or Readers(self._pty.slave)
        return self._readers.reading(foreground, self._pty.modes())

    def working(self, processes: Sequence[Entry]) -> bool:
        busy = (RUNNING, _ON_DISK)
        return any(entry.state in busy for entry in processes) or any(
            read(f"/proc/{entry.pid}/task/{thread}/stat", 128).rpartition(b") ")[2][:1].decode() in busy
            for entry in processes
            for thread in threads(entry.pid)
            if thread != str(entry.pid)
        )

    def ports(self, processes: Sequence[Entry]) -> set[Port]:
        inodes = {
            int(target[len("socket:[") : -1])
            for entry in processes
            for target in open_files(entry.pid)
            if target.startswith("socket:[")
        }
        if not inodes:
            return set()
        return {port for inode, port in _listeners() if inode in inodes}

    def usage(self, processes: Sequence[Entry]) -> Usage:
        rows = [fields for entry in processes if (fields := stat(entry.pid)[1])]
        ticks = sum(int(value) for fields in rows for value in fields[_CPU_TICKS])
        pages = sum(int(fields[_RESIDENT_PAGES]) for fields in rows)
        return Usage(ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE"))


def _listeners() -> list[tuple[int, Port]]:
    found = []
    for family, table in ((socket.AF_INET, "tcp"), (socket.AF_INET6, "tcp6")):
        for row in read(f"/proc/net/{table}").splitlines()[1:]:
            fields = row.split()
            if fields[3] == _LISTEN:
                address, port = fields[1].split(b":")
                words = [int(address[at : at + 8], 16) for at in range(0, len(address), 8)]
                packed = struct.pack(f"={len(words)}I", *words)
                found.append((int(fields[9]), Port(int(port, 16), socket.inet_ntop(family, packed))))
    return found
