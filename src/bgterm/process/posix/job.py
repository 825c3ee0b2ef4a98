"""One running command, as the engine sees it through its keeper."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress

from bgterm.process.job import (
    InputState,
    Launch,
    Listener,
    Port,
    Process,
    Reading,
    StartError,
    Status,
    StopReport,
    Usage,
)
from bgterm.process.keeper import wire
from bgterm.process.keeper.sweep import LOST_GRACE, Sweep
from bgterm.process.keeper.table import STOPPED, Entry
from bgterm.process.keeper.tree import Rules, Tree
from bgterm.process.posix.capture import Buffer, Capture
from bgterm.process.posix.facts import Facts
from bgterm.process.posix.pty import Modes, Pty

if sys.platform == "win32":
    raise ImportError("POSIX only")

Names = Iterable[tuple[int, str]]

_KEEPER_SLACK = 1.0
"""How much later than its own deadline a keeper may answer a stop."""


class PosixJob:
    def __init__(
        self, rules: Rules, launch: Launch, listener: Listener, on_close: Callable[[], None]
    ) -> None:
        self.pid = 0
        self._loop = asyncio.get_running_loop()
        self._rules = rules
        self._launch = launch
        self._listener = listener
        self._bystanders = rules.table.bystanders()
        self._resources = ExitStack()
        self._resources.callback(on_close)
        self._pty: Pty | None = None
        self._captures: list[Capture] = []
        self._received = bytearray()
        self._started: asyncio.Future[str | None] = self._loop.create_future()
        self._tree: Tree | None = None
        self._ended = False
        self._closed = False
        self._stopping: asyncio.Future[StopReport] | None = None
        self._rescue: asyncio.Task[None] | None = None
        self._last_report = StopReport()

    def open(self, buffer: Buffer, facts: Callable[[Pty | None], Facts], theirs: ExitStack) -> list[int]:
        """Make the channel and the streams. Returns the keeper's ends, which `theirs` closes."""
        own = self._resources
        self._channel, far = socket.socketpair()
        own.enter_context(self._channel).setblocking(False)
        ends = [theirs.enter_context(far).fileno()]
        own.callback(self._hang_up)
        if self._launch.size:
            self._pty = Pty(*self._launch.size)
            own.callback(self._pty.close)
            sources = [self._pty.master]
            ends += [self._pty.slave] * 3
        else:
            sources = []
            ends.append(os.open(os.devnull, os.O_RDONLY))
            theirs.callback(os.close, ends[-1])
            for _ in range(2):
                source, sink = os.pipe()
                own.callback(os.close, source)
                theirs.callback(os.close, sink)
                sources.append(source)
                ends.append(sink)
        for stream, source in enumerate(sources):
            self._captures.append(Capture(source, stream, self._listener, buffer, pty=bool(self._pty)))
            own.callback(self._captures[-1].close)
        self._facts = facts(self._pty)
        return ends

    async def start(self, message: bytes) -> None:
        with suppress(ConnectionError):  # Reading the channel will give the reason.
            await self._loop.sock_sendall(self._channel, message)
        if not self._closed:
            self._loop.add_reader(self._channel, self._on_readable)
        if reason := await self._started:
            raise StartError(reason)

    def close(self) -> None:
        """Let go of everything. The keeper stops whatever still runs."""
        self._closed = True
        self._tree = None
        self._answer_start("the session is closed")
        self._resources.close()

    def write(self, data: bytes) -> None:
        if self._pty:
            self._pty.write(data)

    def unsent(self) -> int:
        return self._pty.unsent() if self._pty else 0

    def interrupt(self) -> None:
        self._send(wire.INTERRUPT)

    def resume(self) -> None:
        for entry in reversed(self._living()):
            if self._tree and entry.state == STOPPED:
                self._tree.send(entry, signal.SIGCONT)

    def resize(self, columns: int, rows: int) -> None:
        if self._pty:
            self._pty.resize(columns, rows)

    def drain(self) -> None:
        for capture in self._captures:
            capture.drain()

    def input_state(self) -> InputState:
        if self._closed:
            return InputState(Reading.BUSY)
        pty = self._pty
        # Input first: once it is gone, a thread found asleep in a read has taken it and come back.
        unread = pty is None or pty.has_unread_input()
        processes = self._living()
        group = pty.foreground() if pty else self.pid
        foreground = [entry for entry in processes if entry.group == group]
        stopped = any(entry.state == STOPPED for entry in processes)
        reading = Reading.BUSY
        if pty and (stopped or not unread):
            reading = self._facts.reading([entry for entry in foreground if entry.state != STOPPED])
        if (
            stopped
            and reading in (Reading.BUSY, Reading.UNKNOWN)
            and self._is_suspended(processes, foreground)
        ):
            reading = Reading.SUSPENDED
        elif unread:
            reading = Reading.BUSY
        modes = pty.modes() if pty else Modes()
        return InputState(reading, modes.canonical, modes.echo, self._facts.working(processes))

    def processes(self) -> tuple[Process, ...]:
        return tuple(Process(entry.pid, entry.name) for entry in self._living())

    def ports(self) -> tuple[Port, ...]:
        return tuple(sorted(self._facts.ports(self._living())))

    def usage(self) -> Usage:
        return self._facts.usage(self._living())

    async def stop(self, grace: float) -> StopReport:
        if not self._started.done():
            await asyncio.wait([self._started], timeout=self._rules.patience)
        if not self._tree:
            return self._last_report
        stopping = self._stopping = self._stopping or self._loop.create_future()
        self._send(wire.STOP, grace)
        await asyncio.wait([stopping], timeout=grace + self._rules.patience + _KEEPER_SLACK)
        return stopping.result() if stopping.done() else StopReport(survivors=self.processes())

    def _is_suspended(self, processes: Sequence[Entry], foreground: Sequence[Entry]) -> bool:
        """`timeout` moves its command to the background, where a read stops it, so follow waits too."""
        awaited = {entry.pid for entry in foreground if self._facts.waits_for_child(entry)}
        for entry in processes:
            if entry.parent in awaited:
                awaited.add(entry.pid)
        return any(
            entry.state == STOPPED and (entry in foreground or entry.pid in awaited) for entry in processes
        )

    def _living(self) -> list[Entry]:
        try:
            return self._tree.census(fresh=False).living if self._tree else []
        except OSError:
            return []  # We are out of descriptors.

    def _send(self, *message: object) -> None:
        with suppress(OSError):
            self._channel.send(wire.encode(*message))

    def _hang_up(self) -> None:
        self._loop.remove_reader(self._channel)
        with suppress(OSError):
            self._channel.shutdown(socket.SHUT_RDWR)  # A fork of the application may hold a copy.

    def _on_readable(self) -> None:
        try:
            data = self._channel.recv(1 << 16)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self._received += data
        while not self._closed and (message := wire.take(self._received)):
            try:
                self._on_message(message)
            except Exception as error:  # A listener's fault must not cost the messages that follow.
                self._loop.call_exception_handler({"message": "A job's listener failed", "exception": error})
        if not data and not self._closed:
            self._loop.remove_reader(self._channel)
            if self._tree:
                self._rescue = self._loop.create_task(self._end_without_keeper(self._tree))
            else:
                self._answer_start("its keeper was killed")

    def _on_message(self, message: "wire.Message") -> None:
        match message:
            case wire.STARTED, keeper, shell:
                self.pid = shell
                self._tree = Tree(self._rules, keeper, self._bystanders)
                self._answer_start(None)
            case wire.FAILED, step, number:
                subject = {wire.FOLDER: self._launch.cwd, wire.EXEC: self._launch.shell[0]}
                self._answer_start(f"{subject.get(step, 'no new process')}: {os.strerror(number)}")
            case wire.ENDED, status, stopped, left, spared:
                self._end(_status(status, stopped, _named(spared)), _named(left))
            case wire.SWEPT, forced, survivors, spared:
                self._answer_stop(StopReport(forced, _named(survivors), _named(spared)))
            case wire.EMPTY, spared:
                self._empty(StopReport(spared=_named(spared)))

    def _answer_start(self, failure: str | None) -> None:
        if not self._started.done():
            self._started.set_result(failure)

    def _answer_stop(self, report: StopReport) -> None:
        if self._stopping:
            self._stopping.set_result(report)
            self._stopping = None

    def _end(self, status: Status, left: tuple[Process, ...]) -> None:
        if not self._ended:
            self._ended = True
            try:
                self.drain()
            finally:
                self._listener.on_end(status, left)

    def _empty(self, report: StopReport) -> None:
        self._last_report = report
        self._answer_stop(report)
        try:
            self.drain()
        finally:
            self.close()
            self._listener.on_empty()

    async def _end_without_keeper(self, tree: Tree) -> None:
        """The keepers' parent has stopped the tree by now, unless it was killed too."""
        sweep = Sweep(tree, min(self._rules.grace, LOST_GRACE))
        report = StopReport()
        with suppress(OSError):
            while (census := tree.census()).living and (pause := sweep.step(census)) is not None:
                await asyncio.sleep(pause)
            report = StopReport(sweep.forced, _named(census.living_names()), _named(census.spared_names()))
        try:
            self._end(Status(spared=report.spared), report.survivors)
        finally:
            self._empty(report)


def _named(names: Names) -> tuple[Process, ...]:
    return tuple(Process(pid, name) for pid, name in names)


def _status(wait_status: int, stopped: bool, spared: tuple[Process, ...]) -> Status:
    code = os.waitstatus_to_exitcode(wait_status)
    if code >= 0:
        return Status(code=code, stopped=stopped, spared=spared)
    try:
        name = signal.Signals(-code).name
    except ValueError:
        name = f"SIG{-code}"
    return Status(signal=name, stopped=stopped, spared=spared)
