"""Ask Linux whether a thread waits for the terminal, from the system call in which it sleeps."""

import math
import os
import re
import select
import struct
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum, auto

from bgterm.process.job import Reading
from bgterm.process.keeper.proc_table import HIDDEN, read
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
    SLEEP = auto()
    NONE = auto()
    """The thread is running."""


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
    (Call.SLEEP, (230,), (115,)),  # clock_nanosleep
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
_BRIEF_SECONDS = 2
"""Nobody is expected to answer sooner than this."""
_MOST_DESCRIPTORS = 4096
_MOST_WAKE_UPS = 4
_EVENT_COUNTER = "anon_inode:[eventfd]"
_OWN_TERMINAL = "/dev/tty"
_ORDER = tuple(Reading)
_EPOLL_ROW = re.compile(rb"tfd: *(\d+) events: *(\w+) .* ino:(\w+)")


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
        if entry.name == HIDDEN or (relay and not modes.canonical):
            return Reading.UNKNOWN
        found: set[Reading] = set()
        sleeps: list[tuple[Call, list[int]]] = []
        serves = asks = False
        for thread in (tasks := threads(entry.pid)):
            try:
                if not (sleep := _sleep(entry.pid, thread)):
                    continue
                sleeps.append(sleep)
                call, arguments = sleep
                if call in (Call.WAIT, Call.SLEEP, Call.NONE):
                    serves |= thread == str(entry.pid) and len(tasks) > 1 and _goes_on(entry.pid, *sleep)
                    continue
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
            return Reading.POLLING if serves else Reading.PEEKING
        if verdict is Reading.POLLING:
            with suppress(OSError, OverflowError):
                return self._of_event_loops(entry.pid, sleeps)
        return verdict

    def _of_event_loops(self, pid: int, sleeps: list[tuple[Call, list[int]]]) -> Reading:
        """Whether anything but the terminal can wake a process whose threads all sleep in epoll."""
        if any(call not in (Call.EPOLL, Call.EPOLL2) for call, _ in sleeps):
            return Reading.POLLING
        soonest = min(_timeout(pid, *sleep) for sleep in sleeps)
        if soonest < _BRIEF_SECONDS:
            return Reading.POLLING
        watched = []
        for _, arguments in sleeps:
            rows = _EPOLL_ROW.findall(read(f"/proc/{pid}/fdinfo/{arguments[0]}"))
            if len(rows) > _MOST_WAKE_UPS:
                return Reading.POLLING
            watched += [_target(pid, int(descriptor)) for descriptor, _, _ in rows]
        # A loop wakes itself through a counter, and hears of signals through a pipe of its own.
        pipes = set(watched) - self._paths - {_EVENT_COUNTER}
        if _EVENT_COUNTER not in watched or not all(pipe.startswith("pipe:") for pipe in pipes):
            return Reading.POLLING
        own = open_files(pid)
        if any(own.count(pipe) < 2 for pipe in pipes) or read(f"/proc/{pid}/task/{pid}/children"):
            return Reading.POLLING
        return Reading.IDLING if soonest == math.inf else Reading.DOZING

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
        if ours < count:
            return Reading.POLLING
        timeout = _timeout(pid, call, arguments)
        if timeout < _BRIEF_SECONDS:
            return Reading.PEEKING
        return Reading.BLOCKED if timeout >= _LONG_SECONDS else Reading.POLLING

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
    if number == b"running":
        return Call.NONE, []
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


def _timeout(pid: int, call: Call, arguments: list[int]) -> float:
    """Of a select, poll or epoll, in whole seconds where it is kept in memory."""
    timeout = arguments[{Call.SELECT: 4, Call.POLL: 2, Call.PPOLL: 2}.get(call, 3)]
    if call in (Call.POLL, Call.EPOLL):
        return math.inf if timeout & 0x80000000 else (timeout & 0x7FFFFFFF) / 1000
    return _seconds_at(pid, timeout) if timeout else math.inf


def _goes_on(pid: int, call: Call, arguments: list[int]) -> bool:
    """Whether a main thread has work of its own, whatever another thread reads."""
    if call is not Call.SLEEP:
        return True
    clock, absolute, request = arguments[:3]
    return _seconds_at(pid, request) - (time.clock_gettime(clock) if absolute else 0) < _LONG_SECONDS


def _seconds_at(pid: int, address: int) -> int:
    return int.from_bytes(_memory(pid, address, 8), "little")
