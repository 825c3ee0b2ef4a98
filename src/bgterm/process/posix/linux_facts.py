"""What /proc tells about a job's processes."""

import os
import socket
import struct
import sys
from collections.abc import Iterator, Sequence

from bgterm.process.job import Port, Reading, Usage
from bgterm.process.keeper.proc_table import read, stat
from bgterm.process.keeper.table import RUNNING, Entry
from bgterm.process.posix.linux_reading import Readers, open_files, threads, waits_for_child
from bgterm.process.posix.pty import Pty

if sys.platform == "win32":
    raise ImportError("POSIX only")

_AF_NETLINK, _SOCK_DIAG, _BY_FAMILY, _DUMP, _LISTEN = 16, 4, 20, 0x301, 1 << 10
_HEADER = struct.Struct("=IH10x")  # nlmsghdr
_REQUEST = struct.Struct("=IHH8xBB2xI48x")  # nlmsghdr, inet_diag_req_v2
_REPLY = struct.Struct("=4x2s2x16s44xI")  # inet_diag_msg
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

    def waits_for_child(self, process: Entry) -> bool:
        return waits_for_child(process.pid)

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
        try:
            return {port for inode, port in _listeners() if inode in inodes}
        except OSError:
            from bgterm.process.posix.portable_facts import PortableFacts

            return PortableFacts().ports(processes)  # Some sandboxes have no sock_diag.

    def usage(self, processes: Sequence[Entry]) -> Usage:
        rows = [fields for entry in processes if (fields := stat(entry.pid)[1])]
        ticks = sum(int(value) for fields in rows for value in fields[_CPU_TICKS])
        pages = sum(int(fields[_RESIDENT_PAGES]) for fields in rows)
        return Usage(ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE"))


def _listeners() -> Iterator[tuple[int, Port]]:
    """Each listening TCP socket's inode and port, by sock_diag(7). /proc/net/tcp takes milliseconds."""
    with socket.socket(_AF_NETLINK, socket.SOCK_RAW, _SOCK_DIAG) as kernel:
        for family, width in ((socket.AF_INET, 4), (socket.AF_INET6, 16)):
            kernel.send(_REQUEST.pack(_REQUEST.size, _BY_FAMILY, _DUMP, family, socket.IPPROTO_TCP, _LISTEN))
            for reply in _replies(kernel):
                port, address, inode = _REPLY.unpack_from(reply)
                yield inode, Port(int.from_bytes(port), socket.inet_ntop(family, address[:width]))


def _replies(kernel: socket.socket) -> Iterator[memoryview]:
    while True:
        data = memoryview(kernel.recv(1 << 16))
        while data:
            size, kind = _HEADER.unpack_from(data)
            if kind != _BY_FAMILY:
                if any(data[_HEADER.size : _HEADER.size + 4]):
                    raise OSError("sock_diag refused the request")
                return
            yield data[_HEADER.size : size]
            data = data[(size + 3) & ~3 :]
