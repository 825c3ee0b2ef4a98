"""Which terminals a session has: ids, the running and tracked limits, and pruning."""

from collections.abc import Iterator

from bgterm.errors import BadCall
from bgterm.session.reporter import Reporter
from bgterm.settings import Settings


class Roster:
    def __init__(self, settings: Settings, first_number: int) -> None:
        self.next_number = first_number
        self._settings = settings
        self._prefix = "bt" if settings.tools == "bg" else "term"
        self._tracked: dict[str, Reporter] = {}
        self._remembered: dict[str, Reporter] = {}

    def __iter__(self) -> Iterator[Reporter]:
        return iter(list(self._tracked.values()))

    def admit(self) -> str:
        """Make room and return a new id. Call `add` before the next await, so that starts cannot race."""
        running = [reporter.terminal.id for reporter in self if reporter.terminal.running]
        most = self._settings.max_running
        if len(running) >= most:
            if self._prefix == "bt":
                raise BadCall(
                    f"Max {most} background terminals can run concurrently. "
                    "Stop one with bg_kill before starting another."
                )
            raise BadCall(
                f"{most} terminals are running, which is the limit. Stop one first: {_some(running)}."
            )
        if len(self._tracked) >= max(most, self._settings.max_tracked):
            self._prune_one()
        self.next_number += 1
        return f"{self._prefix}-{self.next_number - 1}"

    def add(self, reporter: Reporter) -> None:
        self._tracked[reporter.terminal.id] = reporter

    def get(self, id: str) -> Reporter | None:
        return self._tracked.get(id)

    def find(self, id: str) -> Reporter:
        found = self.recall(id)
        if found.terminal.id not in self._tracked:
            info = found.terminal.info()
            raise BadCall(
                f"{info.id} ended earlier ({info.state}, {info.ending}) and its output has been pruned. "
                "Start it again if you need the output."
            )
        return found

    def recall(self, id: str) -> Reporter:
        """A tracked terminal, or a pruned one whose ending is remembered."""
        key = str(id).strip().lower()
        key = f"{self._prefix}-{key}" if key.isdigit() else key
        if found := self._tracked.get(key) or self._remembered.get(key):
            return found
        known = f"Known ids: {_some(list(self._tracked))}." if self._tracked else "There are no terminals."
        raise BadCall(f"Unknown terminal id {str(id)[:40]!r}. {known}")

    def _prune_one(self) -> None:
        idle = [reporter for reporter in self if not reporter.terminal.in_use]
        if not idle:
            raise BadCall(
                f"All {len(self._tracked)} tracked terminals still have processes, which is the limit. "
                f"Stop one first: {_some(list(self._tracked))}."
            )
        oldest = min(idle, key=lambda reporter: reporter.ending.posted and not reporter.ending.claims)
        del self._tracked[oldest.terminal.id]
        self._remembered[oldest.terminal.id] = oldest
        if len(self._remembered) > self._settings.max_remembered:
            del self._remembered[next(iter(self._remembered))]
        oldest.prune()


def _some(ids: list[str]) -> str:
    return ", ".join(ids if len(ids) <= 40 else ["...", *ids[-40:]])
