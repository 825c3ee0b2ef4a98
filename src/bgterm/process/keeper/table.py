"""The system's list of processes, as the rest of the package sees it."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

RUNNING, ASLEEP, STOPPED, ZOMBIE = "R", "S", "T", "Z"


class Entry:
    """One process at one moment. `birth` tells it from a later process with the same pid."""

    __slots__ = ("birth", "group", "name", "parent", "pid", "session", "state")

    def __init__(
        self, pid: int, birth: int, name: str, state: str, parent: int, group: int, session: int
    ) -> None:
        self.pid = pid
        self.birth = birth
        self.name = name
        self.state = state
        self.parent = parent
        self.group = group
        self.session = session


class Table:
    """A process that has gone, or is not ours to look at, reads as None or empty."""

    adopts: bool
    """Orphans stay under their keeper, so a keeper without children has no descendants."""

    def become_reaper(self) -> None:
        """Inherit orphaned descendants, and get a SIGCHLD when our parent dies, if the system can."""

    def listing(self, *, fresh: bool) -> Mapping[int, int]:
        """Every pid, with a stamp that changes when the pid is reused, if the system has one."""
        raise NotImplementedError

    def bystanders(self) -> Mapping[int, int]:
        """Some or all of the present listing, cheaply: none of it can belong to a future job."""
        raise NotImplementedError

    def entry(self, pid: int) -> Entry | None:
        raise NotImplementedError

    def has_terminal(self, pid: int) -> bool:
        raise NotImplementedError

    def command_line(self, pid: int) -> str:
        raise NotImplementedError

    def variable(self, pid: int, name: str) -> str | None:
        """From the environment that the process started with."""
        raise NotImplementedError
