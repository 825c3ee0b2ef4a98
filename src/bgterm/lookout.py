"""When to ask the kernel whether a terminal waits for input: as output pauses, then ever less often."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from bgterm.asking import judge
from bgterm.caller import Role
from bgterm.output.capture import Output
from bgterm.process.job import Job, Reading
from bgterm.results import Asking, Prompt

QUIET = 0.5
"""A pause this long makes output quiet, and lets a probable prompt end a plain wait."""
DOUBT = 5.0
"""How long a probable prompt must stand before it ends a hold or a wait with a condition."""

_REMEMBERED = 16


@dataclass(frozen=True)
class _Pace:
    first: float
    """From the last output to the first look."""
    flowing: float
    """The longest time between looks while output keeps coming."""
    idle: float


_ATTENDED = _Pace(first=0.0005, flowing=0.015, idle=0.25)
_UNATTENDED = _Pace(first=0.005, flowing=0.2, idle=5.0)


@dataclass(eq=False)
class Question:
    """One prompt. It stays the same question through redraws, until it gets input."""

    prompt: Prompt
    since: float
    told: set[Role] = field(default_factory=set)

    def due(self, patience: float) -> float:
        """When a wait may act on it."""
        return self.since + (patience if self.prompt.kind is Asking.PROBABLY else 0)


class Lookout:
    def __init__(self, job: Job, output: Output, attended: Callable[[], bool], on_look: Callable[[], None]):
        self.question: Question | None = None
        self._job = job
        self._output = output
        self._attended = attended
        self._on_look = on_look
        self._loop = asyncio.get_running_loop()
        self._asked: dict[tuple[Asking, str], Question] = {}
        self._input_at = self._active_at = self._looked_at = monotonic()
        self._stirred = False
        self._closed = False
        self._timer = self._loop.call_later(self._pace().first, self.look)

    def on_output(self) -> None:
        self._active_at = monotonic()
        if not self._stirred:
            self._stirred = True
            pace = self._pace()
            # Right after input an answer is likely, so looks may then follow each other closely.
            gap = min(pace.flowing, (self._active_at - self._input_at) / 8)
            self._schedule(max(pace.first, self._looked_at + gap - self._active_at))

    def on_input(self) -> None:
        self.question = None
        self._asked.clear()
        self._input_at = self._active_at = monotonic()
        self._schedule(self._pace().first)

    def look(self) -> None:
        if self._closed:
            return
        self._job.drain()
        before = self._output.end
        state = self._job.input_state()
        self._job.drain()
        if self._closed:
            return
        now = monotonic()
        self._stirred = False
        self._looked_at = now
        pace = self._pace()
        self._schedule(min(pace.idle, max(pace.first, 2 * (now - self._active_at))))
        prompt = None
        # After new output, the screen and the kernel's answer would be of different moments.
        if self._output.end != before:
            self.on_output()
        elif state.reading is not Reading.BUSY:
            prompt = judge(state, self._output.glance(), self._output.modes, lambda: bool(self._job.ports()))
        self.question = self._identify(prompt, now) if prompt else None
        self._on_look()

    def close(self) -> None:
        self._closed = True
        self.question = None
        self._timer.cancel()

    def _identify(self, prompt: Prompt, now: float) -> Question:
        # A clock or a countdown in the prompt does not make it a new question.
        wording = "" if self._output.modes.alternate_screen else re.sub(r"\d+", "", prompt.line)
        question = self._asked.setdefault((prompt.kind, wording), Question(prompt, now))
        if question is not self.question:
            question.since = self._active_at
        question.prompt = prompt
        if len(self._asked) > _REMEMBERED:
            del self._asked[next(iter(self._asked))]
        return question

    def _pace(self) -> _Pace:
        return _ATTENDED if self._attended() else _UNATTENDED

    def _schedule(self, delay: float) -> None:
        self._timer.cancel()
        if not self._closed:
            self._timer = self._loop.call_later(delay, self.look)
