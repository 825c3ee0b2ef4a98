"""Looks at a terminal for a question, and knows whether it is still the same one."""

import asyncio
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic, thread_time

from bgterm.caller import Role
from bgterm.output.capture import Output
from bgterm.output.text import strip
from bgterm.output.views import Glance
from bgterm.process.job import InputState, Job, Reading
from bgterm.results import Asking, Prompt
from bgterm.terminal.asking import Typed, Verdict, asks_for_password, judge
from bgterm.terminal.pace import Pace

DOUBT = 5.0
"""How long a probable prompt must stand before it ends a hold or a wait with a condition."""

_REMEMBERED = 16
_FLOOD_BYTES = 1 << 15
_FRAME_BYTES = 512
_BLINK = 0.05
"""A program at its prompt wakes now and then, for a timer or a redraw. This long does not count."""
_REDRAWING = 1.0
"""A question that went out of sight this recently, with no input, may only be in the middle of a redraw."""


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
        self._pace = Pace(monotonic())
        self._asked: dict[tuple[bool, str], Question] = {}
        self._typed = Typed()
        self._last_seen: tuple[Question, float] | None = None
        """The latest question, and the time of the last look before which it stood."""
        self._asked_on: Glance | None = None
        self._asked_after = 0
        """Where the output ended when the question was last seen."""
        self._glanced: tuple[object, Glance] | None = None
        self._held_since: float | None = None
        """When the first look since the latest output or miss gave a verdict."""
        self._full_since: float | None = None
        self._missed_since: float | None = None
        self._recheck_at = math.inf
        self._due_after = 0
        """Where the output ended when a look was last due."""
        self._stirred = False
        self._closed = False
        self._timer = self._loop.call_soon(self._on_timer)

    @property
    def latest(self) -> Question | None:
        """The question, even while a redraw hides it."""
        if not self.question and self._last_seen and monotonic() < self._last_seen[1] + _REDRAWING:
            return self._last_seen[0]
        return self.question

    def on_output(self) -> None:
        self._pace.on_output(monotonic())
        # Further output can only put the look off, which the timer finds out for itself.
        if not self._stirred:
            self._stirred = True
            self._schedule()

    def on_input(self, data: bytes) -> None:
        asked_on = self._asked_on if self.question else None
        self._typed = self._typed.then(data.decode(errors="replace"), asked_on)
        self.question = self._last_seen = self._full_since = self._missed_since = None
        self._asked.clear()
        self._pace.on_input(monotonic())
        self._schedule()

    def sees_password_prompt(self, state: InputState) -> bool:
        """At this moment, even if the program is not reading yet, or is half way through a redraw."""
        output, glance = self._output, self._glance()
        if state.canonical or output.modes.alternate_screen:
            return state.canonical and not state.echo
        reading = InputState(Reading.BLOCKED, state.canonical, state.echo)
        verdict = judge(reading, glance, output.modes, self._typed, lambda: False)
        if verdict and verdict.prompt.kind is Asking.PASSWORD:
            return True
        raw, _ = output.raw(max(output.end - _FRAME_BYTES, 0), _FRAME_BYTES)
        frames = (strip(frame).decode() for frame in raw.rpartition(b"\n")[2].split(b"\r"))
        drawn = glance.rows[glance.row].strip()
        return any(
            frame.lstrip().startswith(drawn) and asks_for_password(frame, self._typed) for frame in frames
        )

    def hurry(self) -> None:
        """Someone has begun to wait."""
        self._pace.hurry(monotonic())
        self._schedule()

    def look(self) -> None:
        if self._closed:
            return
        self._job.drain()
        before, spent = self._output.end, thread_time()
        state = self._job.input_state()
        cost = thread_time() - spent
        self._job.drain()
        if self._closed:
            return
        verdict, spent = None, thread_time()
        # After new output, the screen and the kernel's answer would be of different moments.
        moved = self._output.end != before
        if not moved and state.reading is not Reading.BUSY:
            verdict = judge(
                state, self._glance(), self._output.modes, self._typed, lambda: bool(self._job.ports())
            )
        now = monotonic()
        self._pace.on_look(now, cost + thread_time() - spent, self._attended())
        if self.question:
            self._last_seen = self.question, now
        self._conclude(verdict, now)
        self._stirred = False
        self._schedule()
        self._on_look()

    def close(self) -> None:
        self._closed = True
        self.question = None
        self._timer.cancel()

    def _glance(self) -> Glance:
        moment = (self._output.end, self._output.size)
        if not self._glanced or self._glanced[0] != moment:
            self._glanced = moment, self._output.glance()
        return self._glanced[1]

    def _conclude(self, verdict: Verdict | None, now: float) -> None:
        self._recheck_at = math.inf
        standing = self.question
        unchanged = self._output.end == self._asked_after
        if not verdict:
            self._held_since = None
            self._miss(now, excusable=unchanged or self._full_since is not None)
            return
        self._missed_since = None
        if self._held_since is None or self._held_since < self._pace.active_at:
            self._held_since = now
        since = self._held_since
        probable = verdict.prompt.kind is Asking.PROBABLY
        if not verdict.full_screen:
            self._full_since = None
        elif self._full_since is None:
            self._full_since = since
        elif probable or standing:
            since = self._full_since  # A full screen may never stop redrawing.
        if standing and unchanged and _is_no_news(verdict.prompt.kind, standing.prompt.kind):
            return
        if now < since + verdict.settle:
            self.question = None
            self._recheck_at = since + verdict.settle
        else:
            self.question = self._identify(verdict, since)
            self._asked_on, self._asked_after = self._glance(), self._output.end

    def _miss(self, now: float, *, excusable: bool) -> None:
        if self._missed_since is None:
            self._missed_since = now
        suspended = self.question is not None and self.question.prompt.kind is Asking.SUSPENDED
        at_stake = self.question or self._full_since is not None
        if at_stake and excusable and not suspended and now < self._missed_since + _BLINK:
            self._recheck_at = now + _BLINK / 3
            return
        if self.question:
            self._pace.unsettle(now)
        self.question = self._full_since = None

    def _identify(self, verdict: Verdict, since: float) -> Question:
        prompt = verdict.prompt
        # A clock or a countdown in the prompt does not make it a new question.
        wording = "" if verdict.full_screen else re.sub(r"\d+", "", prompt.line)
        question = self._asked.setdefault((prompt.kind is Asking.SUSPENDED, wording), Question(prompt, since))
        if question.prompt.kind is Asking.PROBABLY is not prompt.kind:
            # Waits and notices must hear that the doubt is over.
            question = self._asked[prompt.kind is Asking.SUSPENDED, wording] = Question(prompt, since)
        if question is not self.question:
            question.since = since
        if prompt.kind is not Asking.PROBABLY or question.prompt.kind is Asking.PROBABLY:
            question.prompt = prompt
        if len(self._asked) > _REMEMBERED:
            del self._asked[next(iter(self._asked))]
        return question

    def _due(self) -> float:
        return min(self._pace.due(self._attended()), self._recheck_at)

    def _on_timer(self) -> None:
        now = monotonic()
        if now >= self._due():
            grown, self._due_after = self._output.end - self._due_after, self._output.end
            if grown < _FLOOD_BYTES or self.question:
                self.look()
                return
            # In a busy loop a flood seems to pause. Looks would drain it, and hold up the other terminals.
            self._pace.on_look(now, 0, self._attended())
            self._pace.unsettle(monotonic())
        self._schedule()

    def _schedule(self) -> None:
        self._timer.cancel()
        if not self._closed:
            self._timer = self._loop.call_later(self._due() - monotonic(), self._on_timer)


def _is_no_news(kind: Asking, before: Asking) -> bool:
    return kind is before or (kind is Asking.PROBABLY and before is not Asking.SUSPENDED)
