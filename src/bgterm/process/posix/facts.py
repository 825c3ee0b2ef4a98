"""What a job asks the system about its processes."""

from collections.abc import Sequence
from typing import Protocol

from bgterm.process.job import Port, Reading, Usage
from bgterm.process.keeper.table import Entry


class Facts(Protocol):
    """One for each job. A process that ends meanwhile, or is another user's, adds nothing."""

    def reading(self, foreground: Sequence[Entry]) -> Reading:
        """How the foreground group stands to the PTY, which holds no unread input."""

    def waits_for_child(self, process: Entry) -> bool:
        """False unless the system says so."""

    def working(self, processes: Sequence[Entry]) -> bool: ...

    def ports(self, processes: Sequence[Entry]) -> set[Port]: ...

    def usage(self, processes: Sequence[Entry]) -> Usage: ...
