"""Who makes one call, from where, and what the answer to it used up."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from bgterm.process.job import Heritage


class Role(Enum):
    MODEL = auto()
    """The session's owner. What it is shown counts as seen."""
    SCRIPT = auto()
    """Code that the model runs, whose results may never reach the model."""
    PERSON = auto()


@dataclass(eq=False)
class Caller:
    """Made anew for each call. What is left out comes from this process and the settings."""

    role: Role = Role.MODEL
    cwd: str | None = None
    env: Mapping[str, str] | None = None
    shell: Sequence[str] | None = None
    prefix: str = ""
    """Shell code to run before the command."""
    max_wait_ms: int | None = None
    heritage: Heritage | None = None
    _refunds: list[Callable[[], None]] = field(default_factory=list, init=False)

    def branch(self) -> "Caller":
        """The same caller, for a part of the call that can be undone by itself."""
        branch = replace(self)
        self.on_undo(branch.undo)
        return branch

    def on_undo(self, refund: Callable[[], None]) -> None:
        self._refunds.append(refund)

    def undo(self) -> None:
        """The answer never arrived: its output counts as unread and its notices are pending again."""
        while self._refunds:
            self._refunds.pop()()

    @contextmanager
    def undone_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.undo()
            raise
