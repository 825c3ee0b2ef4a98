"""The keepers' parent: it forks them, stops what a killed one leaves, and removes the logs at the end."""

from __future__ import annotations

import _socket  # The socket module would add a third to the time this process takes to boot.
import gc
import os
import signal
import sys
import time

from . import folder, wire
from .alarm import CAUGHT, Alarm, reset_signals
from .keeper import Keeper
from .sweep import LOST_GRACE, Sweep
from .table import Table
from .tree import Rules, Tree

if sys.platform == "win32":
    raise ImportError("POSIX only")

_DESCRIPTORS = 4  # The keeper's channel, then the job's stdin, stdout and stderr.
_INT_SIZE = 4
_ENGINE_CHECK = 1.0


def main(arguments: list[str]) -> None:
    engine, control, psutil_home, grace, patience = arguments
    logs = os.environ["BGTERM_KEEPER_FOLDER"]
    spare = os.environ["BGTERM_KEEPER_SPARE"].split(",")
    reset_signals()
    rules = Rules(_open_table(psutil_home), logs, float(grace), float(patience), spare)
    rules.table.become_reaper()
    folder.remove_abandoned(os.path.dirname(logs))
    gc.freeze()  # A collection in a keeper would copy every page that it shares with us.
    Parent(rules, int(engine), int(control)).run()
    folder.remove(logs)
    os._exit(0)


def _open_table(psutil_home: str) -> Table:
    if psutil_home:
        sys.path.append(psutil_home)
        from .psutil_table import PsutilTable

        return PsutilTable()
    from .proc_table import ProcTable

    return ProcTable()


class Parent:
    def __init__(self, rules: Rules, engine: int, control: int) -> None:
        self._rules = rules
        self._engine = engine
        self._control = _socket.socket(fileno=control)
        self._alarm = Alarm(control)
        self._channels: dict[int, int] = {}
        """By keeper. While we hold a channel open, the engine does not take its terminal for ended."""

    def run(self) -> None:
        # A fork of the engine may hold its end of the socket open, so watch the engine itself too.
        while os.getppid() == self._engine:
            readable, _ = self._alarm.wait(None if self._rules.table.adopts else _ENGINE_CHECK)
            if readable and not self._serve():
                break
            self._reap()
        self._alarm.forget_descriptor()
        for keeper in self._channels:
            os.kill(keeper, signal.SIGTERM)
        while self._channels:
            self._alarm.wait(_ENGINE_CHECK)
            self._reap()

    def _serve(self) -> bool:
        """Take one request. Returns False once the engine is gone."""
        try:
            request, extras, _, _ = self._control.recvmsg(1, _socket.CMSG_SPACE(_DESCRIPTORS * _INT_SIZE))
            if not request:
                return False
            self._control.send(request)  # Before the fork: a request without a receipt is safe to repeat.
        except OSError:
            return False
        descriptors = [number for _, _, data in extras for number in memoryview(data).cast("i")]
        if len(descriptors) == _DESCRIPTORS and (keeper := self._fork(*descriptors)):
            self._channels[keeper] = descriptors.pop(0)
        for descriptor in descriptors:
            os.close(descriptor)
        return True

    def _fork(self, channel: int, *stdio: int) -> int | None:
        # Until the keeper has an alarm of its own, its signals would ring ours.
        signal.pthread_sigmask(signal.SIG_BLOCK, CAUGHT)
        try:
            if (keeper := os.fork()) == 0:
                self._become_keeper(channel, list(stdio))
        except OSError as error:
            keeper = 0
            try:  # noqa: SIM105
                os.write(channel, wire.encode(wire.FAILED, wire.FORK, error.errno))
            except OSError:
                pass
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        return keeper or None

    def _become_keeper(self, channel: int, stdio: list[int]) -> None:
        status = 1
        try:
            self._alarm.close()
            for descriptor in (self._control.detach(), *self._channels.values()):
                os.close(descriptor)
            for descriptor in (channel, *stdio):
                os.set_inheritable(descriptor, False)
            Keeper(self._rules, channel).run(stdio)
            status = 0
        finally:
            os._exit(status)

    def _reap(self) -> None:
        lost = self._collect()
        while lost:
            keeper = lost.pop()
            lost += self._stop_orphans(keeper)
            os.close(self._channels.pop(keeper))

    def _collect(self) -> list[int]:
        """Reap our children. Returns the keepers that were killed."""
        lost = []
        try:
            while (change := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, status = change
                if pid not in self._channels:
                    continue
                if os.WIFSTOPPED(status):
                    os.kill(pid, signal.SIGCONT)
                elif status:
                    lost.append(pid)
                else:
                    os.close(self._channels.pop(pid))
        except ChildProcessError:
            pass
        return lost

    def _stop_orphans(self, keeper: int) -> list[int]:
        """Returns the keepers that were killed meanwhile."""
        listing = self._rules.table.listing(fresh=True)
        others = {pid: listing[pid] for pid in self._channels if pid in listing}
        tree = Tree(self._rules, keeper, others, heir=os.getpid())
        sweep = Sweep(tree, min(self._rules.grace, LOST_GRACE))
        lost: list[int] = []
        while True:
            census = tree.census()
            if not census.own or (pause := sweep.step(census)) is None:
                return lost
            time.sleep(pause)
            lost += self._collect()
