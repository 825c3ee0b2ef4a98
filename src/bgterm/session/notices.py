"""Handing a session's notices to its host, and holding a run open until there is one."""

from collections.abc import AsyncIterator
from contextlib import ExitStack
from time import monotonic

from bgterm.caller import Caller
from bgterm.pulse import Pulse, Sleeper
from bgterm.results import Notice
from bgterm.session.outbox import Outbox
from bgterm.session.reporter import Reporter, room_for_output
from bgterm.session.roster import Roster
from bgterm.settings import Settings
from bgterm.terminal.lookout import DOUBT

_SMALLEST_NOTICE = 1500


class Notices:
    """`async for notice in session.notices` yields each notice once, until the session closes."""

    def __init__(self, roster: Roster, settings: Settings, changed: Pulse) -> None:
        self.outbox: Outbox[Reporter] = Outbox(changed.fire)
        self._roster = roster
        self._settings = settings
        self._changed = changed
        self._held_since: dict[Reporter, float] = {}
        self._closed = False

    @property
    def ready(self) -> bool:
        return not self._closed and bool(self.outbox.ready())

    @property
    def may_come(self) -> bool:
        return self.ready or (not self._closed and any(reporter.may_post for reporter in self._roster))

    async def take(
        self, *, most: int | None = None, most_bytes: int | None = None, caller: Caller | None = None
    ) -> tuple[Notice, ...]:
        """The pending notices, which now count as delivered. Those that there is no room for stay."""
        caller = caller or Caller()
        letters = [] if self._closed else self.outbox.ready()[:most]
        size = self._settings.digest_bytes
        if most_bytes is not None and letters:
            letters = letters[: max(1, most_bytes // _SMALLEST_NOTICE)]
            size = min(size, most_bytes // len(letters))
        budget = room_for_output(size, self._settings.digest_lines)
        with ExitStack() as stack, caller.undone_on_failure():
            for letter in letters:
                caller.on_undo(self.outbox.claim(letter))
                stack.enter_context(letter.subject.terminal.attended())
            notices = [await letter.subject.notice(letter, budget, caller) for letter in letters]
        return tuple(notice for notice in notices if notice)

    async def wait(self) -> None:
        """Return when a notice is ready, or the session closes."""
        with Sleeper(self._changed) as sleeper:
            while not self.ready and not self._closed:
                await sleeper.sleep()

    async def __aiter__(self) -> AsyncIterator[Notice]:
        while not self._closed:
            await self.wait()
            # One at a time, so that leaving the loop loses none.
            for notice in await self.take(most=1):
                yield notice

    async def hold(self) -> bool:
        """Return True when a notice is ready, or False when no held terminal is still at work."""
        with Sleeper(self._changed) as sleeper, ExitStack() as stack:
            for reporter in self._held():
                stack.enter_context(reporter.terminal.attended())
                reporter.terminal.refresh()
            while (deadline := self._next_deadline()) and not self.ready:
                await sleeper.sleep(deadline - monotonic())
        return self.ready

    def release_holds(self) -> None:
        for reporter in self._held():
            reporter.terminal.hold = False
        self._changed.fire()

    def close(self) -> None:
        self._closed = True
        self.release_holds()

    def _held(self) -> list[Reporter]:
        return [reporter for reporter in self._roster if reporter.terminal.hold and reporter.terminal.running]

    def _next_deadline(self) -> float | None:
        """When the holds next need a look; None if nothing holds. Expires those whose time is up."""
        now, deadlines = monotonic(), []
        self._held_since = {reporter: self._held_since.get(reporter, now) for reporter in self._held()}
        for reporter, since in self._held_since.items():
            expiry = since + self._settings.hold_ms / 1000
            question = reporter.terminal.question
            # A probable prompt is posted by a timer, which must have fired before the hold lets go.
            asks = question.due(DOUBT + 0.05) if question else expiry
            if now >= expiry:
                reporter.expire_hold()
            elif now < asks:
                deadlines.append(min(expiry, asks))
        return min(deadlines, default=None)
