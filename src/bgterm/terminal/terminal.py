"""One command's life: starting, running, ended, and at last empty of processes."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic

from bgterm.caller import Role
from bgterm.output.capture import Output
from bgterm.output.masking import Masker
from bgterm.output.text import plain
from bgterm.process.job import Job, Launch, Port, Process, Reading, Spawner, StartError, Status, StopReport
from bgterm.pulse import Pulse
from bgterm.results import Info, State
from bgterm.terminal import keys
from bgterm.terminal.lookout import Lookout, Question
from bgterm.terminal.passwords import Gate
from bgterm.terminal.scrubber import NAME, Scrubber

_TITLE_CHARS = 80
_REPLY_BACKLOG = 1 << 16
"""A program that sends queries and reads nothing gets no more replies than this."""
_PIPE_LOOK_DELAY = 0.1
_KEY_PATIENCE = 0.02
_LINE_PATIENCE = 1.0
"""For a line editor that the kernel shows at work on a recalled or completed line."""
_ESCAPE_PAUSE = 0.06


class Terminal:
    def __init__(
        self,
        id: str,
        command: str,
        title: str,
        launch: Launch,
        spawner: Spawner,
        output: Output,
        masker: Masker,
    ) -> None:
        self.id = id
        self.command = command
        self.cwd = launch.cwd
        self.pty = launch.size is not None
        self.output = output
        self.state = State.RUNNING
        self.job: Job | None = None
        self.hold = False
        self.empty = False
        self.stopping = False
        self.left_at_end: tuple[Process, ...] = ()
        self.output_at = 0.0
        self.typist: Role | None = None
        """Who gave it input last."""
        self.last_write = (-1, "")
        """The cursor of the last write, and the text whose echo may follow it."""
        self.changed = Pulse()
        """Fires when its state, its question or its processes change; never for output."""
        self.printed = Pulse()
        self.typed = Pulse()
        self._title = title
        self._masker = masker
        self._status = Status()
        self._error: str | None = None
        self._started_at = monotonic()
        self._ended_at: float | None = None
        self._lookout: Lookout | None = None
        self._announced: Question | None = None
        self._attendants = 0
        self._early_replies = b""
        self._gate: Gate | None = None
        self._scrubber: Scrubber | None = None
        self._sizes: dict[object, tuple[int, int]] = {self: launch.size} if launch.size else {}
        self._typing = asyncio.Lock()
        self._starting = asyncio.create_task(self._start(spawner, launch))

    @property
    def running(self) -> bool:
        return self.state is State.RUNNING

    @property
    def question(self) -> Question | None:
        return self._lookout.question if self._lookout else None

    @property
    def latest_question(self) -> Question | None:
        return self._lookout.latest if self._lookout else None

    @property
    def held_input(self) -> str:
        """What the person has typed and the program has yet to be given, with a password as dots."""
        return self._gate.shown if self._gate else ""

    @property
    def in_view(self) -> bool:
        return len(self._sizes) > 1

    @property
    def unsent(self) -> int:
        return self.job.unsent() if self.job and self.running else 0

    @property
    def in_use(self) -> bool:
        return not self.empty or self._attendants > 0

    def info(self) -> Info:
        def mask(text: str) -> str:
            # A folder's name need not be valid Unicode, and every host needs it to be.
            return self._masker.mask(text).encode(errors="replace").decode()

        question = self.question
        return Info(
            id=self.id,
            title=" ".join(plain(mask(self._title)).split())[:_TITLE_CHARS] or "terminal",
            command=mask(self.command),
            cwd=mask(self.cwd),
            pid=self.job.pid if self.job else None,
            pty=self.pty,
            state=self.state,
            exit_code=self._status.code,
            signal=self._status.signal,
            error=self._error and mask(self._error),
            seconds=round((self._ended_at or monotonic()) - self._started_at, 3),
            prompt=question.prompt if question else None,
            left_running=self.left_running(),
            spared=self._status.spared,
            hold=self.hold and self.running,
            output_bytes=self.output.end,
            logs=self.output.paths,
        )

    def left_running(self) -> tuple[Process, ...]:
        return self.job.processes() if self.job and not self.running and not self.empty else ()

    def ports(self) -> tuple[Port, ...]:
        return self.job.ports() if self.job and not self.empty else ()

    async def started(self) -> None:
        """Returns once it runs or has failed to. Cancelling this does not cancel the start."""
        await asyncio.shield(self._starting)

    def refresh(self) -> None:
        """Bring the output and the question up to this moment."""
        if self._lookout and self.running:
            self._lookout.look()
        elif self.job and not self.empty:
            self.job.drain()

    @contextmanager
    def attended(self) -> Iterator[None]:
        """While someone waits, prompts are looked for more often and the terminal is not pruned."""
        self._attendants += 1
        if self._lookout:
            self._lookout.hurry()
        try:
            yield
        finally:
            self._attendants -= 1

    def send(self, data: bytes, role: Role) -> None:
        """Type into the PTY. On pipes, the only input is an interrupt."""
        if not self.job or not self.running:
            return
        if not self._gate:
            self.job.interrupt()
        elif role is Role.PERSON:
            self._gate.take(data)
        else:
            self._write(data, role)

    async def press(self, strokes: Sequence[bytes], role: Role, *, edits: bool = False) -> int:
        """Send strokes apart, as a person would: many programs take one read for one key.

        Returns where the output ended before the last of them, which with `edits` enters a redrawn line.
        """
        async with self._typing:
            for index, stroke in enumerate(strokes):
                if index:
                    await self._let_program_read(strokes[index - 1], edits and index == len(strokes) - 1)
                    if self.job and self.running:
                        self.job.drain()
                before = self.output.end
                self.send(stroke, role)
        return before

    def resize(self, columns: int, rows: int) -> None:
        if self.job and self.pty and self.running:
            self.job.drain()
            self.output.resize(columns, rows)
            self.job.resize(columns, rows)

    def fit(self, viewer: object, size: tuple[int, int] | None) -> None:
        """The PTY has the size of the newest view that is open, else its own. None closes a view."""
        self._sizes.pop(viewer, None)
        if size:
            self._sizes[viewer] = size
        elif self._gate:
            self._gate.abandon()
        if (size := next(reversed(self._sizes.values()), None)) and size != self.output.size:
            self.resize(*size)

    async def stop(self, grace: float) -> StopReport:
        with self.attended():
            await self.started()
            self.stopping = True
            if self._lookout:
                # A stop suspends processes on its way, which is no news.
                self._lookout.close()
                self._on_look()
            return await self.job.stop(grace) if self.job else StopReport()

    def on_output(self, stream: int, data: memoryview) -> None:
        if self._scrubber:
            self._scrubber.feed(data)
        else:
            self._keep(data, stream)

    def _keep(self, data: memoryview, stream: int = 0) -> None:
        if replies := self.output.append(stream, data):
            if not self.job:
                self._early_replies += replies
            elif self.job.unsent() < _REPLY_BACKLOG:
                self.job.write(replies)
        self.output_at = monotonic()
        if self._lookout and self.pty:
            self._lookout.on_output()
        self.printed.fire()

    def on_end(self, status: Status, left: tuple[Process, ...]) -> None:
        if self._scrubber:
            self._scrubber.flush()
        if self._gate:
            self._gate.close()
        self._status, self.left_at_end = status, left
        if status.code is None and status.signal is None and not self._error:
            self._error = "its keeper process was killed"
        self.state = State.KILLED if status.stopped else State.DONE if status.code == 0 else State.FAILED
        self._ended_at = monotonic()
        if self._lookout:
            self._lookout.close()
        self.changed.fire()

    def on_empty(self) -> None:
        if self._scrubber:
            self._scrubber.flush()
        self.empty = True
        self.output.finish()
        self.changed.fire()

    async def _start(self, spawner: Spawner, launch: Launch) -> None:
        try:
            self.job = await spawner.spawn(launch, self)
        except StartError as error:
            self._error = str(error)
            self.on_end(Status(), ())
            self.on_empty()
            return
        if self.pty and self.running:
            if self._early_replies:
                self.job.write(self._early_replies)
            self._look_out()
            assert self._lookout
            self._gate = Gate(self.job, self.output, self._lookout, self._write, self._learn_password)
        else:
            # On pipes there is only a suspension to find, so a quick command is spared the looks.
            asyncio.get_running_loop().call_later(_PIPE_LOOK_DELAY, self._look_out)
        self.changed.fire()

    def _look_out(self) -> None:
        if self.job and self.running and not self.stopping:
            self._lookout = Lookout(self.job, self.output, lambda: self._attendants > 0, self._on_look)

    def _on_look(self) -> None:
        if self._gate:
            self._gate.on_look()
        if self.question is not self._announced:
            self._announced = self.question
            self.changed.fire()

    def _write(self, data: bytes, role: Role = Role.PERSON) -> None:
        assert self.job and self._lookout and self._gate
        self.typist = role
        self.job.write(data)
        self._lookout.on_input(data)
        self._gate.on_input()
        self.typed.fire()
        self._on_look()

    def _learn_password(self, password: str) -> None:
        self._masker.add(NAME, password)
        self._scrubber = self._scrubber or Scrubber(self._keep)
        self._scrubber.add(password)

    async def _let_program_read(self, previous: bytes, redraws: bool) -> None:
        if not self.job or not self.pty:
            return
        if previous == keys.ESCAPE:
            # Or it would join the next key as Alt.
            await asyncio.sleep(_ESCAPE_PAUSE)
        patience = {
            Reading.BUSY: _LINE_PATIENCE if redraws else _KEY_PATIENCE,
            Reading.UNKNOWN: _KEY_PATIENCE,
        }
        began = monotonic()
        while self.running:
            state, waited = self.job.input_state(), monotonic() - began
            if state.canonical or waited >= patience.get(state.reading, 0):
                return
            await asyncio.sleep(max(0.001, waited / 10))
