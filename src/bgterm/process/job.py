"""What the engine may ask of a running command, on every system."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Protocol

from msgspec import Struct


class StartError(Exception):
    """The command could not start. The message says why."""


class Heritage(Struct, frozen=True):
    """What a child of the caller would inherit besides its folder and environment."""

    umask: int
    limits: tuple[tuple[int, int, int], ...]
    """Each resource, with its soft and hard limit."""


class Launch(Struct, frozen=True):
    shell: Sequence[str]
    """The shell and its flags, such as `("/bin/bash", "-c")`."""
    command: str
    cwd: str
    env: Mapping[str, str]
    size: tuple[int, int] | None
    """Columns and rows of the PTY; None for pipes."""
    heritage: Heritage | None = None
    """None: the engine's own."""


class Process(Struct, frozen=True):
    pid: int
    name: str


class Status(Struct, frozen=True):
    """How the shell ended. Both are None when its keeper was lost before it could tell."""

    code: int | None = None
    signal: str | None = None
    stopped: bool = False
    """The shell was still alive when a stop signalled it."""
    spared: tuple[Process, ...] = ()
    """The person's own detached programs. They are not among what is left, and no stop ends them."""


class Port(Struct, frozen=True, order=True):
    port: int
    address: str


class Usage(Struct, frozen=True):
    cpu_seconds: float
    memory_bytes: int


class StopReport(Struct, frozen=True):
    forced: bool = False
    """SIGKILL was needed."""
    survivors: tuple[Process, ...] = ()
    spared: tuple[Process, ...] = ()


class Reading(Enum):
    """What the kernel says about the foreground processes and their terminal, the surest sign first."""

    BLOCKED = auto()
    """A thread can go on only when the terminal gives it input."""
    IDLING = auto()
    """An event loop that only the terminal can wake: it has no timer, socket, child or busy thread."""
    DOZING = auto()
    """The same, but with a timer that is seconds away, as runtimes set for their garbage collectors."""
    POLLING = auto()
    """A thread waits for the terminal among other things: a REPL, or a server with shortcut keys."""
    PEEKING = auto()
    """A thread waits for the terminal alone, but goes on in a moment if nothing comes."""
    UNKNOWN = auto()
    """The kernel will not tell: no permission, a relay such as ssh, or another system."""
    BUSY = auto()
    """No thread waits for the terminal, or one has input that it has yet to take."""
    SUSPENDED = auto()


class InputState(Struct, frozen=True):
    reading: Reading
    canonical: bool = True
    echo: bool = True
    working: bool = False
    """Some thread of the terminal is on a CPU, or ready for one."""


class Listener(Protocol):
    def on_output(self, stream: int, data: memoryview) -> None:
        """Stream 0 is the PTY or stdout, 1 is stderr. `data` is valid only during the call."""

    def on_end(self, status: Status, left: tuple[Process, ...]) -> None:
        """Once, after the shell's last byte. `left` lives on, still owned and captured."""

    def on_empty(self) -> None:
        """Once, after `on_end`: no process is left, no output follows, and the descriptors are closed."""


class Job(Protocol):
    pid: int

    def write(self, data: bytes) -> None:
        """Queue input for the PTY. Never blocks; a line of any length arrives whole."""

    def unsent(self) -> int:
        """How many queued bytes the PTY has yet to accept."""

    def interrupt(self) -> None:
        """SIGINT to a pipe job's process group."""

    def resume(self) -> None:
        """Let the suspended processes go on."""

    def resize(self, columns: int, rows: int) -> None: ...

    def drain(self) -> None:
        """Hand the listener whatever the program has written by now."""

    def input_state(self) -> InputState: ...

    def processes(self) -> tuple[Process, ...]: ...

    def ports(self) -> tuple[Port, ...]: ...

    def usage(self) -> Usage: ...

    async def stop(self, grace: float) -> StopReport:
        """End every process. `on_end` has been called on return, unless the shell is a survivor.

        Cancelling the caller does not cancel the stop. A second call joins the first, and may
        shorten its grace.
        """


class Spawner(Protocol):
    """Starts a session's jobs. They and its folder end with the engine, however the engine ends."""

    folder: str
    """A fresh private folder for the logs."""

    async def spawn(self, launch: Launch, listener: Listener) -> Job:
        """Raises StartError. The listener may be called before this returns."""

    async def close(self) -> None:
        """Stop every job and remove the folder. A second call joins the first."""
