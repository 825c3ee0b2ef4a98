"""What callers have been told about one terminal, and the news that the model is still owed."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import get_args
from weakref import WeakKeyDictionary

from bgterm.caller import Caller, Role
from bgterm.output.patterns import Pattern
from bgterm.output.views import Budget, Excerpt, Stream
from bgterm.pulse import Sleeper
from bgterm.results import Info, Matches, Notice, State, Topic, Unread
from bgterm.session.outbox import Letter, Outbox
from bgterm.settings import Settings
from bgterm.terminal.lookout import DOUBT, Question
from bgterm.terminal.terminal import Terminal

_MATCH_LINES = 10
_MATCH_POLL = 0.02


def room_for_output(size: int, lines: int) -> Budget:
    """What is left of a limit once an answer's or a notice's own lines are allowed for."""
    return Budget(max(size - 512, size // 2), lines - 6)


class Reporter:
    def __init__(
        self,
        terminal: Terminal,
        outbox: "Outbox[Reporter]",
        settings: Settings,
        notify: Pattern | None,
        muted: bool,
    ) -> None:
        self.terminal = terminal
        self.ending = Letter(self, Topic.ENDED)
        self._outbox = outbox
        self._settings = settings
        self.muted = muted
        """The person started it, so the model is owed no news of it."""
        self._shown: dict[tuple[Role, Stream | None], int] = {}
        self._passed_over: dict[Role, Unread] = {}
        self._person_typed = False
        self._prompts: WeakKeyDictionary[Question, Letter[Reporter]] = WeakKeyDictionary()
        self._prompt: Letter[Reporter] | None = None
        self._prompt_timer: asyncio.TimerHandle | None = None
        self._hold_expired = Letter(self, Topic.HOLD_EXPIRED)
        self._leftovers_stopped = Letter(self, Topic.LEFTOVERS_STOPPED)
        self._matched = Letter(self, Topic.MATCHED)
        self._matches = Matches()
        self._next_match_at = 0.0
        self._searching = asyncio.Lock()
        self._watch = terminal.output.watch(notify, 0, whole_lines=True) if notify and not muted else None
        self._watcher = asyncio.create_task(self._post_matches()) if self._watch else None
        self._watching = self._watcher is not None
        self._person_stops_leftovers = False
        self._pruned = False
        self._last_words: asyncio.Task[Excerpt] | None = None
        terminal.changed.subscribe(self._on_change)
        terminal.typed.subscribe(self._on_input)

    @property
    def may_post(self) -> bool:
        """Whether any more news can come."""
        return not self.terminal.empty or self._watching

    def shown(self, role: Role, stream: Stream | None = None) -> int:
        return max(self._shown.get((role, None), 0), self._shown.get((role, stream), 0))

    def known_question(self, role: Role) -> Question | None:
        question = self.terminal.latest_question
        if question is None:
            return None
        told = self._letter(question).claims if role is Role.MODEL else role in question.told
        return question if told else None

    def saw_state(self, caller: Caller) -> Info:
        """The terminal's state for an answer. Its ending or its prompt then needs no notice."""
        question = self.terminal.question
        if caller.role is not Role.MODEL:
            if question:
                question.told.add(caller.role)
        elif not self.terminal.running:
            caller.on_undo(self._outbox.claim(self.ending))
        elif question:
            caller.on_undo(self._outbox.claim(self._letter(question)))
        return self.terminal.info()

    def saw_output(self, caller: Caller, start: int, end: int, stream: Stream | None = None) -> None:
        role, key = caller.role, (caller.role, stream)
        before, passed = self._shown.get(key, 0), self._passed_over.get(role)
        if stream is None and passed and start <= passed.cursor:
            del self._passed_over[role]
            caller.on_undo(lambda: self._passed_over.update({role: passed}))
        self._shown[key] = max(before, end)
        caller.on_undo(lambda: self._shown.update({key: min(before, self._shown[key])}))

    def pass_over(self, role: Role) -> Unread | None:
        """A write's answer starts at the write. Returns what this leaves unread."""
        shown, output = self.shown(role), self.terminal.output
        if not output.has_text(shown):
            return None
        passed = Unread(shown, output.end - shown)
        first = self._passed_over.get(role, Unread(shown, 0))
        self._passed_over[role] = Unread(first.cursor, first.bytes + passed.bytes)
        return passed

    def unread(self, role: Role) -> Unread | None:
        """For an ending, which is the last occasion to say so."""
        output = self.terminal.output
        for stream in () if self.terminal.pty else get_args(Stream):
            shown = self.shown(role, stream)
            if shown < max(self.shown(role, "stdout"), self.shown(role, "stderr")) and output.has_text(
                shown, stream
            ):
                return Unread(shown, output.total(stream, since=shown), stream)
        return self._passed_over.get(role)

    def saw_typing(self, caller: Caller) -> bool:
        """Whether the person has typed here since the model last heard."""
        if caller.role is not Role.MODEL or not self._person_typed:
            return False
        self._person_typed = False
        caller.on_undo(lambda: setattr(self, "_person_typed", True))
        return True

    async def saw_matches(self, caller: Caller) -> Matches:
        if caller.role is not Role.MODEL:
            return Matches()
        await self._search()
        matches, self._matches = self._matches, Matches()
        if matches.count:
            self._outbox.withdraw(self._matched)
            self._matched = Letter(self, Topic.MATCHED)
            self._next_match_at = monotonic() + self._settings.notify_interval_ms / 1000
            caller.on_undo(lambda: self._restore(matches))
        return matches

    async def notice(self, letter: "Letter[Reporter]", budget: Budget, caller: Caller) -> Notice | None:
        """Write out a letter that the caller has claimed. None if its news went stale meanwhile."""
        if not letter.posted:
            return None
        info = self.terminal.info()
        matches = _within(await self.saw_matches(caller), budget)
        if letter.topic is Topic.MATCHED:
            return Notice(letter.topic, info, None, matches) if matches.count else None
        if self._pruned:
            output = await asyncio.shield(self._last_words) if self._last_words else None
        else:
            start, output = self.shown(Role.MODEL), await self._unseen(budget, matches)
            self.saw_output(caller, start, output.cursor)
        unread = self.unread(Role.MODEL) if letter is self.ending and not self._pruned else None
        return Notice(letter.topic, info, output, matches, unread, self.saw_typing(caller))

    def expire_hold(self) -> None:
        self.terminal.hold = False
        self._outbox.post(self._hold_expired)

    def note_stop_of_leftovers(self) -> None:
        """If the model has been told what was left running, it is owed the news that this is gone."""
        self._person_stops_leftovers = self.ending.claims > 0

    def prune(self) -> None:
        """Delete the log. An ending that is still owed keeps a short digest."""
        self._pruned = True
        if self._outbox.is_pending(self.ending):
            self._last_words = asyncio.create_task(self._keep_last_words())
        else:
            self.terminal.output.close()

    async def close(self) -> None:
        tasks = [task for task in (self._watcher, self._last_words) if task]
        await asyncio.gather(*tasks, return_exceptions=True)
        self.terminal.output.close()

    async def _keep_last_words(self) -> Excerpt:
        try:
            await self._search()
            settings = self._settings
            return await self._unseen(
                Budget(settings.digest_bytes // 4, settings.digest_lines), self._matches
            )
        finally:
            self._watch = None
            self.terminal.output.close()

    async def _unseen(self, budget: Budget, matches: Matches) -> Excerpt:
        succeeded = self.terminal.state is State.DONE
        room = budget.bytes - sum(len(line.encode()) + 1 for line in matches.lines)
        budget = Budget(
            max(room, budget.bytes // 4), max(budget.lines - len(matches.lines), budget.lines // 4)
        )
        shown, terse = self.shown(Role.MODEL), not self.terminal.running
        return await self.terminal.output.read(shown, budget, budget, succeeded=succeeded, terse=terse)

    def _letter(self, question: Question) -> "Letter[Reporter]":
        return self._prompts.setdefault(question, Letter(self, Topic.PROMPT))

    def _on_input(self) -> None:
        self._person_typed |= self.terminal.typist is Role.PERSON

    def _on_change(self) -> None:
        if self.muted:
            return
        question = self.terminal.question
        letter = self._letter(question) if question else None
        if letter is not self._prompt:
            if self._prompt:
                self._outbox.withdraw(self._prompt)
            if self._prompt_timer:
                self._prompt_timer.cancel()
            self._prompt = letter
            if question and letter and self.terminal.typist is not Role.PERSON:
                self._post_at(question.due(DOUBT), lambda: self._outbox.post(letter))
        if not self._posts_matches:
            self._outbox.withdraw(self._matched)
        if not self.terminal.running:
            self._outbox.withdraw(self._hold_expired)
            self._outbox.post(self.ending)
        if self.terminal.empty and self._person_stops_leftovers:
            self._outbox.post(self._leftovers_stopped)

    @property
    def _posts_matches(self) -> bool:
        """The ending carries the matches that are still owed. What it left running may print more."""
        return self.terminal.running or (self.ending.claims > 0 and not self.terminal.stopping)

    def _post_matched(self) -> None:
        if self._matches.count and self._posts_matches:
            self._outbox.post(self._matched)

    def _post_at(self, when: float, post: Callable[[], None]) -> None:
        if when <= monotonic():
            post()
        else:
            self._prompt_timer = asyncio.get_running_loop().call_later(when - monotonic(), post)

    async def _search(self) -> None:
        async with self._searching:
            if self._watch:
                terminal = self.terminal
                final = terminal.empty or not (terminal.running or terminal.left_at_end)
                lines, count = await self._watch.matches(_MATCH_LINES, final=final)
                self._matches = _joined(self._matches, Matches(tuple(lines), count))

    def _restore(self, matches: Matches) -> None:
        self._matches = _joined(matches, self._matches)
        self._post_matched()

    async def _post_matches(self) -> None:
        with Sleeper(self.terminal.changed, self.terminal.printed) as sleeper:
            while not self.terminal.empty:
                await self._search()
                delay = self._next_match_at - monotonic() if self._matches.count else None
                if delay is not None and delay <= 0:
                    self._post_matched()
                    delay = None
                await asyncio.sleep(_MATCH_POLL)
                await sleeper.sleep(delay)
        if self.terminal.left_at_end and self._posts_matches:
            await self._search()
            if self._matches.count:
                asyncio.get_running_loop().call_later(
                    self._next_match_at - monotonic(), self._post_last_matches
                )
                return
        self._stop_watching()

    def _post_last_matches(self) -> None:
        self._post_matched()
        self._stop_watching()

    def _stop_watching(self) -> None:
        self._watching = False
        self.terminal.changed.fire()


def _within(matches: Matches, budget: Budget) -> Matches:
    """The first lines that fit a third of the budget, and always some of the first."""
    room = budget.bytes // 3
    lines: list[str] = []
    for line in matches.lines[: max(budget.lines // 3, 1)]:
        data = line.encode()
        if lines and len(data) >= room:
            break
        lines.append(data[:room].decode(errors="ignore"))
        room -= min(len(data) + 1, room)
    return Matches(tuple(lines), matches.count)


def _joined(first: Matches, second: Matches) -> Matches:
    lines = tuple(dict.fromkeys(first.lines + second.lines))
    return Matches(lines[:_MATCH_LINES], first.count + second.count)
