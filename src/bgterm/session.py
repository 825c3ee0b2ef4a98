"""A session owns terminals. This is the engine's one entrance, for every host and for the library."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Self

from msgspec.structs import replace

from bgterm import keys as keyboard
from bgterm.caller import Caller, Role
from bgterm.errors import BadCall
from bgterm.launching import check_command, prepare
from bgterm.notices import Notices
from bgterm.output.capture import Output
from bgterm.output.log import Disk
from bgterm.output.masking import Masker
from bgterm.output.patterns import Pattern, compile_pattern
from bgterm.output.views import Budget, Cut, Stream
from bgterm.process.job import Spawner, StartError
from bgterm.process.shell import default_shell
from bgterm.process.spawner import open_spawner
from bgterm.pulse import Pulse
from bgterm.reporter import Reporter, room_for_output
from bgterm.results import Asking, Info, Reason, Result, State, Stopped, Until
from bgterm.roster import Roster
from bgterm.settings import Settings
from bgterm.terminal import Terminal
from bgterm.waiting import READ_MS, START_MS, WRITE_MS, Scene, Wait, wait


class Session:
    """Use as `async with Session() as session:`. Leaving stops every process and removes the logs."""

    def __init__(self, settings: Settings | None = None, *, first_number: int = 1) -> None:
        self.settings = settings or Settings.load()
        self.shell = default_shell(self.settings.shell)
        self.changed = Pulse()
        """Fires when a terminal starts, asks or ends, a hold changes, or a notice is ready."""
        self.roster = Roster(self.settings, first_number)
        self.notices = Notices(self.roster, self.settings, self.changed)
        self._masker = Masker()
        self._machine: tuple[Spawner, Disk] | None = None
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
        alert = compile_pattern(notify) if notify else None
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
        output = Output(id, launch.size, self.settings, disk, self._masker)
        terminal = Terminal(
            id, command, command if title is None else title, launch, spawner, output, self._masker
        )
        muted = caller.role is Role.PERSON
        terminal.hold = hold and not muted
        reporter = Reporter(terminal, self.notices.outbox, self.settings, alert, muted)
        terminal.changed.subscribe(self.changed.fire)
        self.roster.add(reporter)
        with self._attending(reporter, caller):
            await terminal.started()
            result = await self._answer(reporter, asked, Scene(0, Reason.LISTENING), caller)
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
        caller = caller or Caller()
        reporter = self.roster.find(id)
        terminal = reporter.terminal
        asked = self._wait(until, pattern, wait_ms, READ_MS, caller)
        search = compile_pattern(grep) if grep else None
        if stream and terminal.pty:
            raise BadCall(
                f"{terminal.id} is a PTY, which has one stream. Omit stream, or start with pty: false."
            )
        with self._attending(reporter, caller):
            terminal.refresh()
            _check_cursor(terminal, cursor)
            start = cursor
            if start is None:
                start = reporter.shown(caller.role, stream) if asked.ms or asked.conditional else 0
            scene = Scene(
                start, Reason.OUTPUT if asked.ms else None, reporter.known_question(caller.role), "", stream
            )
            if search:
                return await self._search(terminal, asked, scene, search, cursor or 0)
            return await self._answer(reporter, asked, scene, caller)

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
            strokes = self._strokes(terminal, input, press_enter, keys)
            question = terminal.question
            at_prompt = question is not None and question.prompt.kind is not Asking.SUSPENDED
            start = terminal.output.end if cursor is None else cursor
            shown = reporter.shown(caller.role)
            await terminal.press(strokes, caller.role)
            hidden = question is not None and question.prompt.kind is Asking.PASSWORD
            echo = "" if hidden else input + "\r" * (keyboard.ENTER in strokes)
            scene = Scene(start, None if at_prompt else Reason.QUIET, echo=echo)
            result = await self._answer(reporter, asked, scene, caller)
        skipped = Cut(shown, start - shown) if cursor is None and start > shown else None
        unsent = terminal.job.unsent() if terminal.job and terminal.running else 0
        return replace(result, skipped=skipped, unsent=unsent)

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
        with ExitStack() as stack:
            for target in targets:
                stack.enter_context(self._attending(target, caller))
            return tuple(await asyncio.gather(*(self._stop(target, grace, caller) for target in targets)))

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
            if self._machine:
                await self._machine[0].close()
            await asyncio.gather(*(reporter.close() for reporter in self.roster))

    def _open(self) -> tuple[Spawner, Disk]:
        if self._closing:
            raise BadCall("The session is closed.")
        if not self._machine:
            try:
                spawner = open_spawner(self.settings)
            except (OSError, StartError) as error:
                raise BadCall(f"Cannot set up the session's log folder and keepers: {error}") from None
            self._machine = spawner, Disk(spawner.folder, self.settings.session_log_bytes)
        return self._machine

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

    async def _answer(self, reporter: Reporter, asked: Wait, scene: Scene, caller: Caller) -> Result:
        terminal, settings = reporter.terminal, self.settings
        reason, match = await wait(terminal, asked, scene)
        # The state is taken first: if the terminal ends during the read, a notice brings the rest.
        info = reporter.saw_state(caller)
        whole = Budget(room_for_output(settings.read_bytes, 0).bytes, settings.read_lines)
        if caller.role is Role.SCRIPT:
            # It costs the model nothing until the script has filtered it.
            whole = Budget(settings.ring_bytes, settings.ring_bytes)
        output = await terminal.output.read(
            scene.cursor,
            whole,
            room_for_output(settings.digest_bytes, settings.digest_lines),
            stream=scene.stream,
            succeeded=info.state is State.DONE,
        )
        reporter.saw_output(caller, output.cursor, scene.stream)
        listens = reason is Reason.LISTENING or info.left_running
        return Result(
            terminal=info,
            reason=reason,
            output=output,
            ports=terminal.ports() if listens else (),
            match=match,
            notified=await reporter.saw_matches(caller),
            wait_ms=asked.ms,
            clamped=asked.clamped,
            person_typed=reporter.saw_typing(caller),
        )

    async def _search(
        self, terminal: Terminal, asked: Wait, scene: Scene, grep: Pattern, cursor: int
    ) -> Result:
        reason, _ = await wait(terminal, asked, scene)
        info = terminal.info()
        budget = room_for_output(self.settings.digest_bytes, self.settings.read_lines)
        output = await terminal.output.grep(grep, budget, cursor=cursor, stream=scene.stream)
        ports = terminal.ports() if reason is Reason.LISTENING else ()
        return Result(
            terminal=info, reason=reason, output=output, ports=ports, wait_ms=asked.ms, clamped=asked.clamped
        )

    def _strokes(self, terminal: Terminal, text: str, enter: bool, keys: Sequence[str]) -> Sequence[bytes]:
        if not terminal.running:
            raise BadCall(
                f"{terminal.id} has ended ({terminal.info().ending}) and takes no input. "
                "Read it, or start another."
            )
        typed = text.replace("\r\n", "\n").encode(errors="replace")
        size, most = len(typed) + len(keys), self.settings.max_write_bytes
        if size > most:
            raise BadCall(
                f"input has {size:,} bytes; the limit is {most:,}. Send it in parts, or use a file."
            )
        modes = terminal.output.modes
        strokes = [typed] if typed else []
        strokes += [keyboard.ENTER] * enter + [keyboard.encode(key, modes) for key in keys]
        if not strokes:
            raise BadCall("There is nothing to write. Give input, press_enter or keys.")
        if not terminal.pty and set(strokes) != {keyboard.INTERRUPT}:
            raise BadCall(
                f"{terminal.id} runs on pipes and takes only the key ctrl+c. Start with pty: true to type."
            )
        if terminal.job and (unsent := terminal.job.unsent()) + size > most:
            raise BadCall(
                f"{terminal.id} has yet to read {unsent:,} bytes of earlier input. Wait, or stop it."
            )
        return strokes

    async def _stop(self, target: Reporter, grace: float, caller: Caller) -> Stopped:
        terminal = target.terminal
        was_running, leftovers = terminal.running, terminal.left_running()
        terminal.hold = False
        report = await terminal.stop(grace)
        self.changed.fire()
        return Stopped(target.saw_state(caller), was_running, leftovers, report)


def _check_cursor(terminal: Terminal, cursor: int | None) -> None:
    if cursor is not None and not 0 <= cursor <= terminal.output.end:
        raise BadCall(
            f"cursor {cursor} is outside the output of {terminal.id}, which ends at {terminal.output.end}. "
            "Use a cursor from one of its answers, or none."
        )
