"""One running command, in a Job Object."""

import _winapi
import asyncio
import functools
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress

from bgterm.process import measures
from bgterm.process.job import (
    InputState,
    Launch,
    Listener,
    Port,
    Process,
    Reading,
    Status,
    StopReport,
    Usage,
)
from bgterm.process.windows import detached, pipes
from bgterm.process.windows.console import Console
from bgterm.process.windows.launch import create_process
from bgterm.process.windows.streams import Inflow, Waiter, is_signalled
from bgterm.process.windows.tree import Tree
from bgterm.settings import Settings

if sys.platform != "win32":
    raise ImportError("Windows only")

_STOP_POLL = 0.01
_LEFTOVER_POLL = 0.25
_LAST_FRAME = 0.05
"""The system's own console host draws in frames, so it may be this far behind the shell."""
_HANG_UP_PATIENCE = 5.0


class WindowsJob:
    def __init__(self, launch: Launch, listener: Listener, settings: Settings) -> None:
        self._loop = asyncio.get_running_loop()
        self._listener = listener
        self._patience = settings.kill_timeout_ms / 1000
        self._load = measures.Load()
        self._console: Console | None = None
        self._inflows: list[Inflow] = []
        self._stopped = False
        self._kill_at = float("inf")
        self._stopping: asyncio.Task[StopReport] | None = None
        self._spared: tuple[Process, ...] = ()
        self._hurried = asyncio.Event()
        with ExitStack() as own, ExitStack() as theirs:
            self._tree = Tree(settings.spare)
            own.callback(self._tree.close)
            streams = []
            if launch.size:
                self._console = Console(launch.size, functools.partial(listener.on_output, 0))
                own.callback(self._console.close)
                self._inflows.append(self._console.output)
            else:
                streams = self._open_pipes(own, theirs)
            console = self._console.handle if self._console else None
            self._shell, self.pid = create_process(launch, self._tree.handle, console, streams)
            self._resources = own.pop_all()
        self.life = self._loop.create_task(self._live())
        """Done once nothing is left. Cancelling it kills whatever still runs."""
        self.life.add_done_callback(lambda _: self._resources.close())

    def write(self, data: bytes) -> None:
        if self._console:
            self._console.input.write(data)

    def unsent(self) -> int:
        return self._console.input.unsent() if self._console else 0

    def interrupt(self) -> None:
        if pids := list(self._pids()):
            with suppress(OSError):
                self._loop.run_in_executor(None, detached.chore("interrupt", *map(str, pids)).communicate)

    def resume(self) -> None:
        """No key suspends a program here."""

    def resize(self, columns: int, rows: int) -> None:
        if self._console:
            self._console.resize(columns, rows)

    def drain(self) -> None:
        for inflow in self._inflows:
            inflow.drain()

    def input_state(self) -> InputState:
        if not self._console or self.life.done():
            return InputState(Reading.BUSY)
        # The console's modes cannot be seen from outside, so only its words mark a password prompt.
        return InputState(Reading.UNKNOWN, canonical=False, working=self._load.is_working(self._pids()))

    def processes(self) -> tuple[Process, ...]:
        return self._tree.living()

    def ports(self) -> tuple[Port, ...]:
        return tuple(sorted(measures.ports(self._pids())))

    def usage(self) -> Usage:
        return measures.usage(self._pids())

    async def stop(self, grace: float) -> StopReport:
        self._kill_at = min(self._kill_at, self._loop.time() + grace)
        if not self._stopping or (self._stopping.done() and not self.life.done()):
            self._stopping = self._loop.create_task(self._stop())
        return await asyncio.shield(self._stopping)

    def _pids(self) -> Iterable[int]:
        return (process.pid for process in self.processes())

    def _open_pipes(self, own: ExitStack, theirs: ExitStack) -> list[int]:
        # Not NUL, which claims to be a terminal.
        stdin, nobody = _winapi.CreatePipe(None, 0)
        _winapi.CloseHandle(nobody)
        theirs.callback(_winapi.CloseHandle, stdin)
        streams = [stdin]
        for stream in range(2):
            source, sink = pipes.pair()
            theirs.callback(_winapi.CloseHandle, sink)
            self._inflows.append(Inflow(source, functools.partial(self._listener.on_output, stream)))
            own.callback(self._inflows[-1].close)
            streams.append(sink)
        return streams

    async def _live(self) -> None:
        await self._shell_exit()
        code = _winapi.GetExitCodeProcess(self._shell)
        if self.processes() and self._console:
            await asyncio.sleep(_LAST_FRAME)
        if not (left := self.processes()):
            await self._last_output()
        self._tell(self.drain)
        status = Status(code=code, stopped=self._stopped, spared=self._tree.spared())
        self._tell(lambda: self._listener.on_end(status, left))
        while self.processes():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._hurried.wait(), _LEFTOVER_POLL)
            self._hurried.clear()
        await self._last_output()
        self._tell(self.drain)
        self._spared = self._tree.spared()
        self._resources.close()
        self._tell(self._listener.on_empty)

    async def _shell_exit(self) -> None:
        exited, waiter = asyncio.Event(), Waiter()
        waiter.after(lambda: _winapi.WaitForSingleObject(self._shell, _winapi.INFINITE), exited.set)
        waiter.close()
        await exited.wait()
        self._resources.callback(_winapi.CloseHandle, self._shell)

    async def _last_output(self) -> None:
        """A pipe holds all that was written to it. A console host may not have passed it all on."""
        if self._console:
            self._console.hang_up()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._console.output.ended.wait(), _HANG_UP_PATIENCE)
            self._tell(self.drain)
            self._console.close()

    def _tell(self, call: Callable[[], None]) -> None:
        try:
            call()
        except Exception as error:  # A listener's fault must not cost the news that follows.
            self._loop.call_exception_handler({"message": "A job's listener failed", "exception": error})

    async def _stop(self) -> StopReport:
        """First what a person would do, closing the window or pressing Ctrl+C. Then force."""
        forced_at = None
        if self.processes():
            self._stopped = self._stopped or not is_signalled(self._shell)
            if self._console:
                self._console.hang_up()
            elif self._loop.time() < self._kill_at:
                self.interrupt()
        while living := self.processes():
            now = self._loop.time()
            if forced_at is not None and now > forced_at + self._patience:
                return StopReport(True, living, self._tree.spared())
            if now >= self._kill_at:
                forced_at = forced_at or now
                self._tree.kill()
            await asyncio.sleep(_STOP_POLL)
        self._hurried.set()
        await asyncio.wait([self.life])
        return StopReport(forced_at is not None, spared=self._spared)
