"""A session owns terminals. This is the engine's one entrance, for every host and for the library."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self, get_args

from msgspec.structs import replace

from bgterm.caller import Caller, Role
from bgterm.errors import BadCall
from bgterm.output.capture import Output
from bgterm.output.log import Disk
from bgterm.output.masking import Masker
from bgterm.output.patterns import Pattern
from bgterm.output.views import Budget, Stream
from bgterm.process.job import Spawner, StartError
from bgterm.process.shell import default_shell
from bgterm.process.spawner import open_spawner
from bgterm.pulse import Pulse
from bgterm.results import Asking, Info, Reason, Result, State, Stopped, Until
from bgterm.session.answering import answer, search
from bgterm.session.notices import Notices
from bgterm.session.reporter import Reporter, room_for_output
from bgterm.session.roster import Roster
from bgterm.settings import Settings
from bgterm.terminal.keys import ENTER
from bgterm.terminal.launching import check_command, prepare
from bgterm.terminal.strokes import strokes_for
from bgterm.terminal.terminal import Terminal
from bgterm.terminal.waiting import READ_MS, START_MS, WRITE_MS, Scene, Wait


class Session:
    """Use as `async with Session() as session:`. Leaving stops every process and removes the logs."""

    def __init__(
        self, settings: Settings | None = None, *, first_number: int = 1, spawner: Spawner | None = None
    ) -> None:
        """The keyword arguments are for bgterm's own hosts."""
        self.settings = settings.checked() if settings else Settings.load()
        self.shell = default_shell(self.settings.shell)
        self.changed = Pulse()
        """Fires when a terminal starts, asks or ends, a hold changes, or a notice is ready."""
        self.roster = Roster(self.settings, first_number)
        self.notices = Notices(self.roster, self.settings, self.changed)
        self._masker = Masker()
        self._spawner = spawner
        self._disk: Disk | None = None
        self._closing: asyncio.Task[None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def start(
        self,
        command: str,
        *,
        title: str | None = None,
        working_dir: str | os.PathLike[str] | None = None,
        env: Mapping[str, str] | None = None,
        pty: bool = True,
        hold: bool = False,
        notify: str | None = None,
        wait_ms: int | None = None,
        until: Until | None = None,
        pattern: str | None = None,
        caller: Caller | None = None,
    ) -> Result:
        """Run a shell command. With no condition, return when it ends, asks or listens, or after 1 s."""
        caller = caller or Caller()
        asked = self._wait(until, pattern, wait_ms, START_MS, caller)
        alert = Pattern(notify) if notify else None
        command = check_command(command, self.settings)
        launch = prepare(command, working_dir, env or {}, pty, self.shell, caller)
        spawner, disk = self._open()
        twins = tuple(
            other.id
            for other in self.terminals()
            if other.running and (other.command, other.cwd) == (command, launch.cwd)
        )
        id = self.roster.admit()
        self._masker.learn(launch.env)
        self._masker.learn_from(launch.command)
        output = Output(id, launch.size, self.settings, disk, self._masker)
        terminal = Terminal(
            id, command, command if title is None else str(title), launch, spawner, output, self._masker
        )
        muted = caller.role is Role.PERSON
        terminal.hold = hold and not muted
        reporter = Reporter(terminal, self.notices.outbox, self.settings, alert, muted)
        terminal.changed.subscribe(self.changed.fire)
        self.roster.add(reporter)
        with self._attending(reporter, caller):
            await terminal.started()
            result = await answer(reporter, asked, Scene(0, Reason.LISTENING), caller, self.settings)
        return replace(result, twins=twins)

    async def read(
        self,
        id: str,
        *,
        cursor: int | None = None,
        grep: str | None = None,
        stream: Stream | None = None,
        wait_ms: int | None = None,
        until: Until | None = None,
        pattern: str | None = None,
        caller: Caller | None = None,
    ) -> Result:
        """Read or search the output. A read that waits starts after what this caller was last shown."""
        self._check_open()
        caller = caller or Caller()
        reporter = self.roster.find(id)
        terminal = reporter.terminal
        asked = self._wait(until, pattern, wait_ms, READ_MS, caller)
        wanted = Pattern(grep) if grep else None
        _check_stream(terminal, stream)
        with self._attending(reporter, caller):
            terminal.refresh()
            _check_cursor(terminal, cursor)
            start = cursor
            if start is None:
                start = reporter.shown(caller.role, stream) if asked.ms or asked.conditional else 0
            written_at, echo = terminal.last_write
            scene = Scene(
                start,
                Reason.OUTPUT if asked.ms else None,
                known=reporter.known_question(caller.role),
                echo=echo if start == written_at else "",
                stream=stream,
                lingers=asked.seeks and reporter.ending.claims > 0,
            )
            if wanted:
                return await search(terminal, asked, scene, wanted, cursor or 0, self.settings)
            return await answer(reporter, asked, scene, caller, self.settings)

    async def text(self, id: str, *, stream: Stream | None = None) -> str:
        """All the readable text that was kept, with no digest. It does not count as seeing the ending."""
        self._check_open()
        terminal = self.roster.find(id).terminal
        _check_stream(terminal, stream)
        with terminal.attended():
            terminal.refresh()
            return "".join([piece async for piece in terminal.output.follow(stream).more(final=True)])

    async def wait(
        self, id: str, *, until: Until | None = None, pattern: str | None = None, wait_ms: int | None = None
    ) -> Result:
        """Wait for a condition, by default the exit, for as long as the settings allow."""
        ceiling = self.settings.max_wait_ms if wait_ms is None else wait_ms
        return await self.read(
            id, until=until or (None if pattern else "exit"), pattern=pattern, wait_ms=ceiling
        )

    async def write(
        self,
        id: str,
        input: str = "",
        *,
        press_enter: bool = False,
        keys: Sequence[str] = (),
        cursor: int | None = None,
        wait_ms: int | None = None,
        until: Until | None = None,
        pattern: str | None = None,
        caller: Caller | None = None,
    ) -> Result:
        """Type `input`, then Enter if asked, then `keys`. Return when the program asks again."""
        caller = caller or Caller()
        reporter = self.roster.find(id)
        terminal = reporter.terminal
        asked = self._wait(until, pattern, wait_ms, WRITE_MS, caller)
        with self._attending(reporter, caller):
            await terminal.started()
            terminal.refresh()
            _check_cursor(terminal, cursor)
            strokes = strokes_for(terminal, input, press_enter, keys, self.settings)
            self._masker.learn_from(input)
            asking = terminal.question.prompt.kind if terminal.question else None
            start = terminal.output.end if cursor is None else cursor
            unread = reporter.pass_over(caller.role) if cursor is None else None
            echo = "" if asking is Asking.PASSWORD else input + "\r" * (ENTER in strokes)
            terminal.last_write = terminal.output.end, echo
            # Keys that recall or edit a line echo text that cannot be foreseen.
            edited = strokes[-1] == ENTER and len(keys) > 1
            entered_at = await terminal.press(strokes, caller.role, edits=edited)
            plain = Reason.QUIET if asking in (None, Asking.SUSPENDED) else None
            scene = Scene(start, plain, echo=echo, match_from=entered_at if edited and cursor is None else 0)
            result = await answer(reporter, asked, scene, caller, self.settings)
        return replace(result, unread=unread or result.unread, unsent=terminal.unsent)

    async def stop(
        self, *ids: str, grace_ms: int | None = None, caller: Caller | None = None
    ) -> tuple[Stopped, ...]:
        """End every process of these terminals. After a person's stop the model still gets its notice."""
        caller = caller or Caller()
        if not ids:
            raise BadCall("ids is empty. Give at least one terminal id.")
        grace_ms = self.settings.grace_ms if grace_ms is None else grace_ms
        if grace_ms < 0:
            raise BadCall(f"grace_ms is {grace_ms}. Use 0 or more.")
        grace = min(grace_ms, self._longest_wait(caller)) / 1000
        targets = dict.fromkeys(self.roster.recall(id) for id in ids)
        budget = room_for_output(self.settings.digest_bytes // len(targets), self.settings.digest_lines)
        with ExitStack() as stack:
            for target in targets:
                stack.enter_context(self._attending(target, caller))
            return tuple(
                await asyncio.gather(*(self._stop(target, grace, budget, caller) for target in targets))
            )

    def list(self) -> tuple[Info, ...]:
        return tuple(terminal.info() for terminal in self.terminals())

    def terminals(self) -> tuple[Terminal, ...]:
        return tuple(reporter.terminal for reporter in self.roster)

    async def close(self) -> None:
        """Stop every process and remove the logs. Cancelling this does not cancel the clean-up."""
        if not self._closing:
            self._closing = asyncio.create_task(self._close())
            self.notices.close()
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        try:
            await asyncio.gather(
                *(terminal.stop(self.settings.grace_ms / 1000) for terminal in self.terminals())
            )
        finally:
            if self._spawner:
                await self._spawner.close()
            await asyncio.gather(*(reporter.close() for reporter in self.roster))

    def _check_open(self) -> None:
        if self._closing:
            raise BadCall("The session is closed.")

    def _open(self) -> tuple[Spawner, Disk]:
        self._check_open()
        try:
            self._spawner = self._spawner or open_spawner(self.settings)
        except (OSError, StartError) as error:
            raise BadCall(f"Cannot set up the session's log folder and keepers: {error}") from None
        self._disk = self._disk or Disk(self._spawner.folder, self.settings.session_log_bytes)
        return self._spawner, self._disk

    def _longest_wait(self, caller: Caller) -> int:
        return caller.max_wait_ms or self.settings.max_wait_ms

    def _wait(
        self, until: Until | None, pattern: str | None, ms: int | None, default: int, caller: Caller
    ) -> Wait:
        return Wait.of(until, pattern, ms, default, self._longest_wait(caller))

    @contextmanager
    def _attending(self, reporter: Reporter, caller: Caller) -> Iterator[None]:
        with ExitStack() as stack:
            stack.enter_context(reporter.terminal.attended())
            if caller.role is Role.MODEL:
                stack.enter_context(self.notices.outbox.attending(reporter))
            stack.enter_context(caller.undone_on_failure())
            yield

    async def _stop(self, target: Reporter, grace: float, budget: Budget, caller: Caller) -> Stopped:
        terminal = target.terminal
        was_running, leftovers = terminal.running, terminal.left_running()
        terminal.hold = False
        if leftovers and caller.role is Role.PERSON:
            target.note_stop_of_leftovers()
        report = await terminal.stop(grace)
        self.changed.fire()
        if was_running and terminal.state is not State.KILLED:
            leftovers = terminal.left_at_end
        output = None
        untold = caller.role is Role.MODEL and self.notices.outbox.is_pending(target.ending)
        info = target.saw_state(caller)
        if untold and info.state is not State.KILLED:
            notice = await target.notice(target.ending, budget, caller)
            output = notice.output if notice else None
        return Stopped(info, was_running, leftovers, report, output)


def _check_stream(terminal: Terminal, stream: Stream | None) -> None:
    if stream not in (None, *get_args(Stream)):
        raise BadCall(f"stream is {stream!r}. Use stdout or stderr.")
    if stream and terminal.pty:
        raise BadCall(f"{terminal.id} is a PTY, which has one stream. Omit stream, or start with pty: false.")


def _check_cursor(terminal: Terminal, cursor: int | None) -> None:
    if cursor is not None and not 0 <= cursor <= terminal.output.end:
        raise BadCall(
            f"cursor {cursor} is outside the output of {terminal.id}, which ends at {terminal.output.end}. "
            "Use a cursor from one of its answers, or none."
        )
