"""Which processes are a terminal's own, and which of those belong to the person."""

from __future__ import annotations

import os

from .table import ZOMBIE, Entry, Table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

MARKER = "BGTERM_KEEPER"
"""Names the keeper in a job's environment, where orphans do not stay under it."""

_NAME_LENGTH = 15  # Linux keeps no more of a program's name.
_CRASH_REPORTERS = ("chrome_crashpad", "crashhelper")  # They detach from the browser that they serve.
_NOT_FOR_A_PERSON = (
    *("headless", "remote-debugging", "enable-automation", "marionette", "juggler", "batch"),
    *("type=", "contentproc"),  # A browser's helper process shares the fate of its browser.
)


def is_automated(words: Iterable[str]) -> bool:
    return any(word.startswith("-") and word.lstrip("-").startswith(_NOT_FOR_A_PERSON) for word in words)


def signal_or_pass(pid: int, number: int) -> None:
    try:  # noqa: SIM105 (contextlib is slow to import)
        os.kill(pid, number)
    except OSError:
        pass  # It has ended, or it runs as another user and will be named as a survivor.


class Rules:
    """What the engine, the keepers and their parent agree on for a whole session."""

    def __init__(
        self, table: Table, folder: str, grace: float, patience: float, spare: Iterable[str]
    ) -> None:
        self.table = table
        self.folder = folder
        self.grace = grace
        self.patience = patience
        """How long to wait for SIGKILL to work."""
        self.spare = {name.lower()[:_NAME_LENGTH] for name in spare if name}

    def marker(self, keeper: int) -> str:
        return f"{os.path.basename(self.folder)}.{keeper}"


class Census:
    """A terminal's processes at one moment, parents first."""

    def __init__(self, own: list[Entry], spared: list[Entry]) -> None:
        self.own = own
        """With the zombies that are ours to reap: each may have left a child that we have yet to see."""
        self.living = [entry for entry in own if entry.state != ZOMBIE]
        self.spared = spared
        """The person's programs, with their descendants."""

    def living_names(self) -> list[tuple[int, str]]:
        return [(entry.pid, entry.name) for entry in self.living]

    def spared_names(self) -> list[tuple[int, str]]:
        pids = {entry.pid for entry in self.spared}
        return [(entry.pid, entry.name) for entry in self.spared if entry.parent not in pids]


class Tree:
    """The processes under a keeper. Each process on the system is judged once, when first seen."""

    def __init__(self, rules: Rules, keeper: int, bystanders: Mapping[int, int], heir: int = 0) -> None:
        """`heir` is the process that inherited the children of a dead keeper."""
        self.rules = rules
        self.root = heir or keeper
        self._keeper = keeper
        self._table = rules.table
        self._judged = dict(bystanders)
        self._settled: Mapping[int, int] | None = None
        self._births: dict[int, int] = {}
        self._personal: set[int] = set()

    def census(self, *, fresh: bool = True) -> Census:
        self._discover(self._table.listing(fresh=fresh))
        entries = []
        for pid, birth in list(self._births.items()):
            entry = self._table.entry(pid)
            if entry and entry.birth == birth:
                entries.append(entry)
            else:
                del self._births[pid]
                self._judged.pop(pid, None)
        spared = self._spared(entries)
        living = [entry for entry in entries if entry.state != ZOMBIE]
        return Census(
            [entry for entry in (entries if self._table.adopts else living) if entry.pid not in spared],
            [entry for entry in living if entry.pid in spared],
        )

    def send(self, entry: Entry, number: int) -> None:
        """Signal a process, unless its pid has passed to another."""
        now = self._table.entry(entry.pid)
        if now and now.birth == entry.birth:
            signal_or_pass(entry.pid, number)

    def _discover(self, listing: Mapping[int, int]) -> None:
        if listing is self._settled:
            return
        for pid, _ in self._judged.items() - listing.items():
            del self._judged[pid]
        verdicts = [self._judge(pid, listing) for pid in sorted(listing.keys() - self._judged.keys())]
        self._settled = None if None in verdicts else listing

    def _judge(self, pid: int, listing: Mapping[int, int]) -> bool | None:
        """Whether the process is ours; None if it, or an ancestor, ended while we looked."""
        line: list[Entry] = []
        ours: bool | None = False
        while pid and pid != self.root and pid not in self._judged:
            entry = self._table.entry(pid)
            if entry is None:
                ours = None
                break
            line.append(entry)
            pid = entry.parent
        else:
            ours = pid == self.root or self._is_member(pid)
        for entry in reversed(line):
            ours = ours or self._is_stray(entry) or ours
            if ours:
                self._births[entry.pid] = entry.birth
            if ours is not None:
                self._judged[entry.pid] = listing.get(entry.pid, 0)
        return ours

    def _is_member(self, pid: int) -> bool:
        if pid not in self._births:
            return False
        entry = self._table.entry(pid)
        return entry is None or entry.birth == self._births[pid]

    def _is_stray(self, entry: Entry) -> bool:
        """Whether a process is ours although its parent is not."""
        if entry.session == self._keeper:
            return entry.pid != self._keeper
        # An editor that was already open may pass our marker on to its children. Those are no orphans.
        return (
            not self._table.adopts
            and entry.state != ZOMBIE
            and self._takes_orphans(entry.parent)
            and self._table.variable(entry.pid, MARKER) == self.rules.marker(self._keeper)
        )

    def _takes_orphans(self, pid: int) -> bool:
        ancestor = self._table.entry(os.getpid())
        while ancestor and ancestor.parent > 1 and ancestor.parent != pid:
            ancestor = self._table.entry(ancestor.parent)
        return pid == 1 or (ancestor is not None and ancestor.parent == pid)

    def _spared(self, entries: list[Entry]) -> set[int]:
        # Once spared, always: a program's child may lose its parent, or leave its session.
        spared = self._personal = self._personal & self._births.keys()
        for entry in entries:
            if entry.pid in spared:
                continue
            if entry.parent in spared or entry.session in spared or self._is_personal(entry):
                spared.add(entry.pid)
        if spared:
            spared.update(entry.pid for entry in entries if entry.name.startswith(_CRASH_REPORTERS))
        return spared

    def _is_personal(self, entry: Entry) -> bool:
        if entry.session == self._keeper or entry.state == ZOMBIE:
            return False
        name = entry.name.lower()
        # As in "tmux: server" and "Google Chrome".
        if self.rules.spare.isdisjoint((name[:_NAME_LENGTH], *name.replace(":", " ").split())):
            return False
        words = self._table.command_line(entry.pid).split()
        if not words:
            return False  # It is exiting.
        # A tmux or screen server keeps the arguments of the command that it was asked to run.
        if not name.startswith(("tmux", "screen")) and is_automated(words):
            return False
        if self._table.has_terminal(entry.pid) or self._table.variable(entry.pid, "MOZ_HEADLESS"):
            return False
        # If it ran another program meanwhile, the name was one program's and the rest another's.
        now = self._table.entry(entry.pid)
        return bool(now and now.name == entry.name and self._table.command_line(entry.pid).split() == words)
