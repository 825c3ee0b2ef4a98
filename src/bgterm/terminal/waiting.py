"""Waiting on a terminal until something happens."""

from dataclasses import dataclass
from time import monotonic
from typing import get_args

from bgterm.errors import BadCall
from bgterm.output.patterns import Pattern
from bgterm.output.views import Stream
from bgterm.pulse import Sleeper
from bgterm.results import Reason, Until
from bgterm.terminal.asking import QUIET
from bgterm.terminal.lookout import DOUBT, Question
from bgterm.terminal.terminal import Terminal

START_MS, READ_MS, WRITE_MS, CONDITION_MS = 1_000, 0, 5_000, 55_000

_PORT_POLL = 0.005
_PORT_POLL_SLOWEST = 0.1


@dataclass(frozen=True)
class Wait:
    """What the caller asked for."""

    until: Until | None
    pattern: Pattern | None
    ms: int
    clamped: bool

    @classmethod
    def of(cls, until: Until | None, pattern: str | None, ms: int | None, default: int, most: int) -> "Wait":
        if until not in (None, *get_args(Until)):
            raise BadCall(f"until is {until!r}. Use exit, port or quiet.")
        if ms is not None and ms < 0:
            raise BadCall(f"wait_ms is {ms}. Use 0 or more.")
        wanted = ms if ms is not None else min(most, CONDITION_MS if until or pattern else default)
        return cls(until, Pattern(pattern) if pattern else None, min(wanted, most), wanted > most)

    @property
    def conditional(self) -> bool:
        return self.until is not None or self.pattern is not None

    @property
    def seeks(self) -> bool:
        """It waits for something that an ending does not bring."""
        return self.until == "port" or (self.pattern is not None and self.until != "exit")


@dataclass(frozen=True)
class Scene:
    """Where a wait begins."""

    cursor: int
    plain: Reason | None
    """What else ends the wait if the caller gave no condition: LISTENING, OUTPUT or QUIET."""
    known: Question | None = None
    """A prompt that the caller has already been told about."""
    echo: str = ""
    stream: Stream | None = None
    match_from: int = 0
    """What came before this cursor is shown, but cannot match."""
    lingers: bool = False
    """The caller knows of the ending, and so waits on what the terminal left running."""


async def wait(terminal: Terminal, asked: Wait, scene: Scene) -> tuple[Reason, str | None]:
    """Returns why the wait ended, and the line that matched."""
    goals = {"port": Reason.LISTENING, "quiet": Reason.QUIET}
    goal = goals.get(asked.until or "") if asked.conditional else scene.plain
    output = terminal.output
    watch = asked.pattern and output.watch(
        asked.pattern, max(scene.cursor, scene.match_from), echo=scene.echo, stream=scene.stream
    )
    began = monotonic()
    deadline = began + asked.ms / 1000
    next_poll = began if asked.conditional else began + _PORT_POLL  # What has just started has no port.
    hears_output = watch or goal is not None
    with Sleeper(terminal.changed, *([terminal.printed] if hears_output else [])) as sleeper:
        while True:
            # Noted before the search, so that an ending is never reported with output left unsearched.
            running = not terminal.empty if scene.lingers else terminal.running
            question = terminal.question
            if watch and (lines := (await watch.matches(1, final=not running))[0]):
                return Reason.MATCHED, lines[0]
            if not running:
                return Reason.ENDED, None
            now = monotonic()
            wake = deadline
            if goal is Reason.LISTENING:
                if now >= next_poll:
                    if terminal.ports():
                        terminal.refresh()
                        return goal, None
                    # A costly look or a long wait slows the polling, which keeps it a small share of a core.
                    gap = max(_PORT_POLL, 10 * (monotonic() - now), (now - began) / 500)
                    next_poll = now + min(gap, _PORT_POLL_SLOWEST)
                wake = min(wake, next_poll)
            if question and question is not scene.known and question is terminal.question:
                due = question.due(DOUBT if asked.conditional else QUIET)
                if now >= due:
                    return Reason.PROMPT, None
                wake = min(wake, due)
            if goal is Reason.OUTPUT and output.has_text(scene.cursor, scene.stream):
                return goal, None
            if goal is Reason.QUIET and (output.end > scene.cursor or not asked.conditional):
                due = max(terminal.output_at, 0 if asked.conditional else began) + QUIET
                if now >= due:
                    return goal, None
                wake = min(wake, due)
            if now >= deadline:
                if asked.conditional:
                    return Reason.TIMED_OUT, None
                return Reason.WAITED if asked.ms else Reason.NO_WAIT, None
            await sleeper.sleep(wake - now)
