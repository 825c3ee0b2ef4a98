"""What a session tells its callers. All text here is readable and masked."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from bgterm.output.views import Excerpt, Stream
from bgterm.process.job import Port, Process, StopReport

Until = Literal["exit", "port", "quiet"]


class State(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    KILLED = "killed"


class Asking(StrEnum):
    """Why a running terminal cannot go on by itself."""

    INPUT = "input"
    PASSWORD = "password"
    PROBABLY = "probably"
    SUSPENDED = "suspended"


class Prompt(Struct, frozen=True):
    kind: Asking
    line: str


class Info(Struct, frozen=True, kw_only=True):
    """One terminal at one moment."""

    id: str
    title: str
    command: str
    cwd: str
    pid: int | None
    pty: bool
    state: State
    exit_code: int | None
    signal: str | None
    error: str | None
    """Why it could not start, or why its status is unknown."""
    seconds: float
    prompt: Prompt | None
    left_running: tuple[Process, ...]
    spared: tuple[Process, ...]
    """Detached programs of the person's own, which no stop will end."""
    hold: bool
    output_bytes: int
    logs: tuple[str, ...]

    @property
    def ending(self) -> str:
        """`exit N` or the signal's name; else `running`, `did not start` or `status unknown`."""
        if self.state is State.RUNNING:
            return "running"
        if self.exit_code is not None:
            return f"exit {self.exit_code}"
        return self.signal or ("did not start" if self.pid is None else "status unknown")


class Reason(StrEnum):
    """Why a call returned."""

    NO_WAIT = "no_wait"
    ENDED = "ended"
    PROMPT = "prompt"
    LISTENING = "listening"
    MATCHED = "matched"
    QUIET = "quiet"
    OUTPUT = "output"
    WAITED = "waited"
    """The ceiling passed, and the call had no condition."""
    TIMED_OUT = "timed_out"


class Matches(Struct, frozen=True):
    """Lines that matched `notify`. `count` includes those that did not fit."""

    lines: tuple[str, ...] = ()
    count: int = 0


class Unread(Struct, frozen=True):
    """Output that this caller has passed over: before a write, or on the stream that it did not read."""

    cursor: int
    bytes: int
    stream: Stream | None = None


class Result(Struct, frozen=True, kw_only=True):
    """The answer to a start, read, write or wait."""

    terminal: Info
    reason: Reason
    output: Excerpt
    ports: tuple[Port, ...] = ()
    match: str | None = None
    """The line that `pattern` matched."""
    notified: Matches = Matches()
    wait_ms: int = 0
    clamped: bool = False
    """`wait_ms` is less than was asked for."""
    twins: tuple[str, ...] = ()
    """Other terminals that run the same command in the same folder."""
    unmet: bool = False
    """The terminal ended before it listened, or before the pattern matched."""
    unread: Unread | None = None
    unsent: int = 0
    """Input that is queued because the program is not reading."""
    person_typed: bool = False

    @property
    def text(self) -> str:
        """Long output is a digest, with its cuts marked; `Session.text` gives all of it."""
        return self.output.text

    @property
    def cursor(self) -> int:
        return self.output.cursor


class Stopped(Struct, frozen=True):
    terminal: Info
    was_running: bool
    """With a state other than killed, the terminal ended by itself before the signal."""
    leftovers: tuple[Process, ...] = ()
    """What an ended terminal had left running until this stop."""
    report: StopReport = StopReport()
    output: Excerpt | None = None
    """If it had ended by itself unnoticed: the digest that its notice would have brought."""


class Topic(StrEnum):
    ENDED = "ended"
    PROMPT = "prompt"
    MATCHED = "matched"
    HOLD_EXPIRED = "hold_expired"
    LEFTOVERS_STOPPED = "leftovers_stopped"
    """After its ending was reported, the person stopped what it had left running."""


class Notice(Struct, frozen=True):
    topic: Topic
    terminal: Info
    output: Excerpt | None = None
    """A digest of what has not been shown; None for a match, or if the output was pruned."""
    notified: Matches = Matches()
    unread: Unread | None = None
    person_typed: bool = False
