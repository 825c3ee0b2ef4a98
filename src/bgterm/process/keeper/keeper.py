"""A terminal's keeper: it starts the shell, reports how it ended, and stops the tree."""

from __future__ import annotations

import os
import signal
import sys
import time

from . import folder, wire
from .alarm import Alarm
from .launch import LaunchError, launch
from .sweep import Sweep
from .tree import MARKER, Census, Rules, Tree, signal_or_pass

if sys.platform == "win32":
    raise ImportError("POSIX only")

_LINGER = 0.25
"""How long after the shell a descendant may take to finish, as `tee` in `> >(tee log)` does."""

_SHORTEST_WATCH, _LEFTOVER_WATCH, _RUNNING_WATCH = 0.01, 3.0, 20.0
_CATCH_PAUSE, _CATCH_TRIES = 0.0005, 200
_NOBODY = Census([], [])


class Keeper:
    def __init__(self, rules: Rules, channel: int) -> None:
        self._rules = rules
        self._channel = channel
        self._received = bytearray()
        self._connected = True
        self._parent = os.getppid()
        os.setsid()
        rules.table.become_reaper()
        self._alarm = Alarm(channel)
        signal.pthread_sigmask(signal.SIG_SETMASK, (signal.SIGTTOU,))
        self._tree = Tree(rules, os.getpid(), rules.table.bystanders())
        self._shell = 0
        self._status: int | None = None
        self._changed = time.monotonic()
        """When the shell started, and then when it ended."""
        self._sweep: Sweep | None = None
        self._stopped = False
        self._told = False

    def run(self, stdio: list[int]) -> None:
        if self._start(stdio):
            self._keep()
        # On macOS a session leader's exit revokes the terminal, so let the engine finish reading first.
        while self._connected and signal.SIGTERM not in self._wait(None):
            pass
        if os.getppid() != self._parent:
            folder.remove_if_abandoned(self._rules.folder)

    def _start(self, stdio: list[int]) -> bool:
        while (message := wire.take(self._received)) is None:
            if signal.SIGTERM in self._wait(None) or not self._connected:
                self._connected = False
                return False
        _, arguments, cwd, env, pty, heritage = message
        if not self._rules.table.adopts:
            env[MARKER.encode()] = self._rules.marker(os.getpid()).encode()
        try:
            self._shell = launch(arguments, cwd, env, pty, heritage, stdio)
        except LaunchError as error:
            self._send(wire.FAILED, *error.args)
            return False
        self._send(wire.STARTED, os.getpid(), self._shell)
        return True

    def _keep(self) -> None:
        pause = self._next_look()
        dismissed = False
        while True:
            dismissed = signal.SIGTERM in self._wait(pause) or dismissed
            self._obey()
            if dismissed or not self._connected:
                self._begin_stop(self._rules.grace)
            census = self._look()
            if self._status is not None and not census.own:
                self._report(census, last=True)
                break
            if self._sweep:
                if not self._stopped:
                    self._write(self._ending(census))  # While it can still name what the shell left.
                if (pause := self._sweep.step(census)) is not None:
                    continue
                self._report(census)
                if dismissed or not self._connected:
                    break
            elif self._status is not None and time.monotonic() - self._changed >= _LINGER:
                self._report(census)
            pause = self._next_look()
        self._connected = self._connected and not dismissed

    def _next_look(self) -> float | None:
        """Only polling shows a leftover detach, or, without a subreaper, whose child an orphan was."""
        if self._status is None and self._rules.table.adopts:
            return None
        longest = _RUNNING_WATCH if self._status is None else _LEFTOVER_WATCH
        return min(_SHORTEST_WATCH + (time.monotonic() - self._changed) / 2, longest)

    def _obey(self) -> None:
        while message := wire.take(self._received):
            if message[0] == wire.STOP:
                self._stopped = self._stopped or (not self._sweep and self._catch_shell())
                self._begin_stop(message[1])
            else:
                self._interrupt()

    def _begin_stop(self, grace: float) -> None:
        self._sweep = self._sweep or Sweep(self._tree, grace)
        self._sweep.hasten(grace)

    def _interrupt(self) -> None:
        # The group's id is ours for as long as the unreaped shell, or a member, holds it.
        if self._status is None or any(entry.group == self._shell for entry in self._tree.census().own):
            signal_or_pass(-self._shell, signal.SIGINT)

    def _look(self) -> Census:
        childless = self._reap_all()
        if self._rules.table.adopts and (childless or (self._status is None and not self._sweep)):
            return _NOBODY
        census = self._tree.census()
        # A process can fork and end between a listing and a look, and only a subreaper sees its zombie.
        return census if census.own or self._rules.table.adopts else self._tree.census()

    def _reap_all(self) -> bool:
        """Returns whether no child is left."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._note(*ended)
        except ChildProcessError:
            return True
        return False

    def _catch_shell(self) -> bool:
        """Whether the stop comes in time. A shell that is already exiting takes a signal all the same,
        so suspend it: it then either stops, until the sweep's SIGTERM and SIGCONT, or ends.
        """
        if self._status is not None:
            return False
        signal_or_pass(self._shell, signal.SIGSTOP)
        for _ in range(_CATCH_TRIES):
            pid, status = os.waitpid(self._shell, os.WNOHANG | os.WUNTRACED)
            if pid and os.WIFSTOPPED(status):
                break
            if pid:
                self._note(pid, status)
                return False
            time.sleep(_CATCH_PAUSE)
        return True

    def _note(self, pid: int, status: int) -> None:
        if pid == self._shell and self._status is None:
            self._status, self._changed = status, time.monotonic()

    def _report(self, census: Census, *, last: bool = False) -> None:
        left, spared = census.living_names(), census.spared_names()
        news = self._ending(census)
        if self._sweep:
            news += wire.encode(wire.SWEPT, self._sweep.forced, left, spared)
            self._sweep = None
        self._write(news + wire.encode(wire.EMPTY, spared) if last else news)

    def _ending(self, census: Census) -> bytes:
        """The message, if the shell has ended and the engine has yet to hear."""
        if self._status is None or self._told:
            return b""
        self._told = True
        return wire.encode(
            wire.ENDED, self._status, self._stopped, census.living_names(), census.spared_names()
        )

    def _wait(self, seconds: float | None) -> bytes:
        """Take in what the engine sends. Returns the signals that came."""
        readable, signals = self._alarm.wait(seconds)
        if readable:
            try:
                data = os.read(self._channel, 1 << 16)
            except OSError:
                data = b""
            self._received += data
            if not data:
                self._connected = False
                self._alarm.forget_descriptor()
        return signals

    def _send(self, *message: object) -> None:
        self._write(wire.encode(*message))

    def _write(self, data: bytes) -> None:
        try:
            while data:
                data = data[os.write(self._channel, data) :]
        except OSError:
            pass  # The engine is gone, as the next read will show.
