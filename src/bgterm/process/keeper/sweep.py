"""One stop of a tree: SIGTERM, then SIGKILL until nothing is left. The caller supplies the waiting."""

from __future__ import annotations

import os
import signal
import sys
import time

from .tree import Census, Tree, signal_or_pass

if sys.platform == "win32":
    raise ImportError("POSIX only")

LOST_GRACE = 0.5
"""For the processes of a killed keeper, whose ending cannot be reported until they are gone."""

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.05


class Sweep:
    def __init__(self, tree: Tree, grace: float) -> None:
        self.forced = False
        self._tree = tree
        self._began = time.monotonic()
        self._deadline = self._began + grace
        self._killing_since: float | None = None
        self._asked: set[tuple[int, int]] = set()

    def hasten(self, grace: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + grace)

    def step(self, census: Census) -> float | None:
        """Signal what is there. Returns the pause before the next step, or None on giving up."""
        now = time.monotonic()
        if now < self._deadline or not self._asked:
            self._ask(census)
            since = self._began
        else:
            since = self._killing_since = self._killing_since or now
            if now - since > self._tree.rules.patience:
                return None
            self._kill(census)
        return min(_SHORTEST_PAUSE + (now - since) / 8, _LONGEST_PAUSE)

    def _ask(self, census: Census) -> None:
        first = not self._asked
        pids = {entry.pid for entry in census.living}
        # A later child of a living process may be part of its clean-up. A later orphan slipped past us.
        new = [
            entry
            for entry in census.own
            if (first or entry.parent not in pids) and (entry.pid, entry.birth) not in self._asked
        ]
        for entry in new:
            self._asked.add((entry.pid, entry.birth))
            self._tree.send(entry, signal.SIGTERM)
        # Children first: one that is still suspended when its parent ends gets SIGHUP from the kernel.
        for entry in reversed(new):
            self._tree.send(entry, signal.SIGCONT)

    def _kill(self, census: Census) -> None:
        self.forced = self.forced or bool(census.living)
        # A signal to a group cannot be outrun by forking. An unreaped child keeps the group's id ours.
        groups = {entry.group for entry in census.own if entry.parent == os.getpid()}
        for group in groups - {entry.group for entry in census.spared} - {0, 1, os.getpgrp()}:
            signal_or_pass(-group, signal.SIGKILL)
        for entry in census.living:
            self._tree.send(entry, signal.SIGKILL)
