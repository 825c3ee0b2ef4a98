"""Ask Linux whether a thread waits for the terminal, from the system call in which it sleeps."""

import os
import re
import select
import struct
import sys
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto

from bgterm.process.job import Reading
from bgterm.process.keeper.proc_table import read
from bgterm.process.keeper.table import Entry
from bgterm.process.posix.pty import Modes

if sys.platform == "win32":
    raise ImportError("POSIX only")


class Call(Enum):
    READ = auto()
    SELECT = auto()
    POLL = auto()
    PPOLL = auto()
    EPOLL = auto()
    EPOLL2 = auto()
    ACCEPT = auto()
    RING = auto()
    WAIT = auto()
    RESTART = auto()


# The call, then its numbers on x86_64 and on the architectures that share the generic table.
_NUMBERS = (
    (Call.READ, (0, 19, 275), (63, 65, 76)),  # read, readv, splice
    (Call.SELECT, (23, 270), (72,)),
    (Call.POLL, (7,), ()),
    (Call.PPOLL, (271,), (73,)),
    (Call.EPOLL, (232, 281), (22,)),
    (Call.EPOLL2, (441,), (441,)),
    (Call.ACCEPT, (43, 288), (202, 242)),
    (Call.RING, (426,), (426,)),  # io_uring_enter
    (Call.WAIT, (61, 247), (260, 95)),
    (Call.RESTART, (219,), (128,)),
)
_CALLS = {
    "x86_64": {number: call for call, numbers, _ in _NUMBERS for number in numbers},
    "aarch64": {number: call for call, _, numbers in _NUMBERS for number in numbers},
}.get(os.uname().machine)

_RELAYS = frozenset(
    {"ssh", "mosh-client", "telnet", "socat", "nc", "ncat", "script", "sudo", "su", "tmux: client", "screen"}
    | {"docker", "docker-compose", "podman", "nerdctl", "kubectl", "oc", "lxc", "incus", "adb"}
)
_LONG_SECONDS = 10
"""A program that gives up on its question sooner than this can go on without an answer."""
_MOST_DESCRIPTORS = 4096
_OWN_TERMINAL = "/dev/tty"
_EPOLL_ROW = re.compile(rb"tfd: *(\d+) events: *(\w+) .* ino:(\w+)")
_ORDER = (Reading.BLOCKED, Reading.POLLING, Reading.UNKNOWN, Reading.BUSY)


def threads(pid: int) -> list[str]:
    with suppress(OSError):
        return os.listdir(f"/proc/{pid}/task")
    return []


def open_files(pid: int) -> list[str]:
    with suppress(OSError):
        return [_target(pid, int(name)) for name in os.listdir(f"/proc/{pid}/fd")]
    return []


def waits_for_child(pid: int) -> bool:
    with suppress(OSError):
        return (sleep := _sleep(pid, str(pid))) is not None and sleep[0] is Call.WAIT
    return False


def _target(pid: int, descriptor: int) -> str:
    try:
        return os.readlink(f"/proc/{pid}/fd/{descriptor}")
    except OSError:
        return ""


def _read_at(path: str, offset: int, size: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.pread(descriptor, size, offset)
    finally:
        os.close(descriptor)


class Readers:
    """Looks for the readers of one PTY."""

    def __init__(self, slave: int) -> None:
        self._paths = {os.readlink(f"/proc/self/fd/{slave}"), _OWN_TERMINAL}
        self._inodes = {os.stat(path).st_ino for path in self._paths if os.path.exists(path)}

    def reading(self, foreground: Sequence[Entry], modes: Modes) -> Reading:
        if _CALLS is None:
            return Reading.UNKNOWN
        verdicts = (self._of_process(entry, modes) for entry in foreground)
        return min(verdicts, key=_ORDER.index, default=Reading.BUSY)

    def _of_process(self, entry: Entry, modes: Modes) -> Reading:
        relay = entry.name in _RELAYS
        if not modes.canonical and relay:
            return Reading.UNKNOWN
        found: set[Reading] = set()
        serves = asks = False
        for thread in threads(entry.pid):
            try:
                if not (sleep := _sleep(entry.pid, thread)) or sleep[0] is Call.WAIT:
                    continue
                call, arguments = sleep
                verdict = self._of_call(entry.pid, call, arguments)
            except (FileNotFoundError, ProcessLookupError):
                # A kernel without the file, such as gVisor's, or else a thread that has just ended.
                verdict = Reading.BUSY if os.path.exists("/proc/self/syscall") else Reading.UNKNOWN
            except PermissionError:
                return Reading.UNKNOWN
            except (OSError, OverflowError, struct.error):
                verdict = Reading.BUSY  # It woke while we read its memory.
            else:
                serves |= verdict is Reading.BUSY and call is not Call.READ and _has_descriptors(*sleep)
                asks |= call is Call.READ and _target(entry.pid, arguments[0]) == _OWN_TERMINAL
            found.add(verdict)
        verdict = min(found, key=_ORDER.index, default=Reading.BUSY)
        if verdict is Reading.BUSY:
            return verdict
        if relay:
            # Its own questions, such as ssh's for a password, are not forwarded.
            return verdict if asks or not modes.echo else Reading.UNKNOWN
        if modes.transparent and any(path.endswith("/ptmx") for path in open_files(entry.pid)):
            return Reading.UNKNOWN
        if verdict is Reading.BLOCKED and (serves or modes.timed):
            return Reading.POLLING
        return verdict

    def _of_call(self, pid: int, call: Call, arguments: list[int]) -> Reading:
        if call is Call.READ:
            return Reading.BLOCKED if _target(pid, arguments[0]) in self._paths else Reading.BUSY
        if call is Call.RING:
            return Reading.UNKNOWN
        if call is Call.ACCEPT:
            return Reading.BUSY
        if call is Call.SELECT:
            inputs, count = _selected(pid, arguments)
        elif call in (Call.POLL, Call.PPOLL):
            inputs, count = _polled(pid, arguments)
        else:
            inputs, count = self._epolled(pid, arguments)
        ours = sum(_target(pid, descriptor) in self._paths for descriptor in inputs)
        if not ours:
            return Reading.BUSY
        return Reading.BLOCKED if ours == count and _is_patient(pid, call, arguments) else Reading.POLLING

    def _epolled(self, pid: int, arguments: list[int]) -> tuple[set[int], int]:
        rows = _EPOLL_ROW.findall(read(f"/proc/{pid}/fdinfo/{arguments[0]}"))
        inputs = {
            int(descriptor)
            for descriptor, events, inode in rows
            if int(events, 16) & select.POLLIN and int(inode, 16) in self._inodes
        }
        return inputs, len(rows)


def _sleep(pid: int, thread: str) -> tuple[Call, list[int]] | None:
    """The call in which a thread sleeps, if it is one of ours."""
    number, *arguments = _read_at(f"/proc/{pid}/task/{thread}/syscall", 0, 256).split() or [b""]
    if not _CALLS or not number.isdigit():
        return None
    call = _CALLS.get(int(number))
    if call is Call.RESTART:  # After a suspension. The arguments are still those of the first call.
        call = Call.POLL if b"poll" in read(f"/proc/{pid}/task/{thread}/wchan") else None
    return (call, [int(argument, 16) for argument in arguments]) if call else None


def _has_descriptors(call: Call, arguments: list[int]) -> bool:
    """False for a select or poll that is only a sleep."""
    if call is Call.SELECT:
        return bool(arguments[0])
    return bool(arguments[1]) if call in (Call.POLL, Call.PPOLL) else True


def _memory(pid: int, address: int, size: int) -> bytes:
    return _read_at(f"/proc/{pid}/mem", address, size) if address and size else b""


def _selected(pid: int, arguments: list[int]) -> tuple[set[int], int]:
    """The descriptors watched for input, and how many are watched for input or output."""
    count = min(arguments[0] & 0xFFFFFFFF, _MOST_DESCRIPTORS)
    inputs, outputs = (
        int.from_bytes(_memory(pid, address, (count + 7) // 8), "little") & ((1 << count) - 1)
        for address in arguments[1:3]
    )
    return {bit for bit in range(inputs.bit_length()) if inputs >> bit & 1}, (inputs | outputs).bit_count()


def _polled(pid: int, arguments: list[int]) -> tuple[set[int], int]:
    size = min(arguments[1] & 0xFFFFFFFF, _MOST_DESCRIPTORS) * struct.calcsize("ihh")
    rows = [row for row in struct.iter_unpack("ihh", _memory(pid, arguments[0], size)) if row[0] >= 0]
    inputs = {descriptor for descriptor, events, _ in rows if events & (select.POLLIN | select.POLLRDNORM)}
    return inputs, len({descriptor for descriptor, _, _ in rows})


def _is_patient(pid: int, call: Call, arguments: list[int]) -> bool:
    timeout = arguments[{Call.SELECT: 4, Call.POLL: 2, Call.PPOLL: 2}.get(call, 3)]
    if call in (Call.POLL, Call.EPOLL):
        return timeout & 0xFFFFFFFF >= _LONG_SECONDS * 1000  # As unsigned, -1 is the longest of all.
    return not timeout or int.from_bytes(_memory(pid, timeout, 8), "little") >= _LONG_SECONDS
