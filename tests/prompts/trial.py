"""Runs one program of the corpus through a session, and notes what bgterm made of it."""

import asyncio
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import msgspec
from support import toolchain

from bgterm import Asking, Reason, Session, Settings

GROUPS = ("asking", "silent", "doubtful", "held_out")
_ASIDES = (Reason.LISTENING, Reason.QUIET)
"""These may end a plain wait before the question comes."""


class Step(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A start or a write, and the question that must end it."""

    shows: str
    """A pattern for the answer's text. Without it, the call returned too soon."""
    kind: Asking = Asking.INPUT
    line: str | None = None
    """Typed, then Enter."""
    text: str = ""
    keys: tuple[str, ...] = ()


class Calm(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A stretch in which the program asks nothing."""

    shows: str
    line: str | None = None
    edit: str | None = None
    """A file to change once `shows` has appeared, so that a watcher runs again."""
    seconds: float = 0.6


class Case(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    command: str
    needs: str = "true"
    """A command that succeeds where the case can run."""
    npm: bool = False
    setup: str = "true"
    files: dict[str, str] = {}
    steps: tuple[Step, ...] = ()
    calm: Calm | None = None


@dataclass
class Outcome:
    misses: list[str] = field(default_factory=list)
    false_alarms: list[str] = field(default_factory=list)
    """A verdict where nothing was asked, or before the question was there."""
    wrong_kinds: list[str] = field(default_factory=list)
    delays: list[float] = field(default_factory=list)
    """For each question, the seconds from the last output (or the call, if none came) to the answer."""

    @property
    def faults(self):
        return self.misses + self.false_alarms + self.wrong_kinds


def load(group):
    text = Path(__file__).with_name(f"{group}.toml").read_bytes()
    return msgspec.convert(msgspec.toml.decode(text)["case"], list[Case])


def prepare(case, folder):
    """Lay out the case's folder and return its environment, or None if a program is missing."""
    path = [str(folder / "node_modules" / ".bin"), os.path.dirname(sys.executable), toolchain.path()]
    env = {
        "PATH": os.pathsep.join(path),
        "HOME": str(folder),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")),
        "LC_ALL": "C.UTF-8",
        "npm_config_update_notifier": "false",
    }
    options = {"shell": True, "cwd": folder, "env": os.environ | env, "stdin": subprocess.DEVNULL}
    if subprocess.run(case.needs, capture_output=True, **options).returncode:
        return None
    if case.npm:
        # Links, so that the programs' caches land in the case's own folder.
        (folder / "node_modules").mkdir()
        for package in (toolchain.packages() / "node_modules").iterdir():
            (folder / "node_modules" / package.name).symlink_to(package)
    for name, text in case.files.items():
        (folder / name).write_text(text)
    subprocess.run(case.setup, check=True, stdout=subprocess.DEVNULL, **options)
    return env


async def run(case, folder, env, backend="native", patience=30):
    """On the portable back end, "probably" passes for any kind of question."""
    outcome, wait_ms = Outcome(), patience * 1000
    async with Session(Settings(backend=backend, grace_ms=0)) as session:
        began = monotonic()
        # In CI, watchers run once and spinners stand still.
        command = f"unset CI NO_COLOR; {case.command}"
        result = await session.start(command, working_dir=folder, env=env, wait_ms=wait_ms * bool(case.steps))
        (terminal,) = session.terminals()
        for number, step in enumerate(case.steps):
            if number:
                began, enter = monotonic(), step.line is not None
                result = await session.write(
                    terminal.id, step.line or step.text, press_enter=enter, keys=step.keys, wait_ms=wait_ms
                )
            if result.reason in _ASIDES and not result.terminal.prompt:
                result = await session.read(terminal.id, until="exit", cursor=0, wait_ms=wait_ms)
            delay, prompt = monotonic() - max(began, terminal.output_at), result.terminal.prompt
            seen = f"step {number}: {result.reason}, {prompt}, after {result.text[-300:]!r}"
            if result.reason not in (Reason.PROMPT, *_ASIDES) or not prompt:
                outcome.misses.append(seen)
                return outcome
            if not re.search(step.shows, result.text, re.DOTALL):
                outcome.false_alarms.append(seen)
                return outcome
            outcome.delays.append(delay)
            if prompt.kind is not step.kind and (backend, prompt.kind) != ("portable", Asking.PROBABLY):
                outcome.wrong_kinds.append(seen)
        if case.calm:
            await _stay_calm(session, terminal, case.calm, folder, outcome)
    return outcome


async def _stay_calm(session, terminal, calm, folder, outcome):
    def note():
        if terminal.question:
            outcome.false_alarms.append(str(terminal.question.prompt))

    cursor = 0
    if calm.line is not None:
        cursor = terminal.output.end
        await session.write(terminal.id, calm.line, press_enter=True, wait_ms=0)
    note()
    terminal.changed.subscribe(note)
    with terminal.attended():
        for edit in (calm.edit, None) if calm.edit else (None,):
            result = await session.read(terminal.id, pattern=calm.shows, cursor=cursor)
            assert result.reason is Reason.MATCHED or outcome.false_alarms, result
            await asyncio.sleep(calm.seconds)  # Only time shows that nothing comes.
            cursor = terminal.output.end
            if edit:
                with (folder / edit).open("a") as file:
                    file.write("\n// changed\n")
    assert terminal.running, (await session.read(terminal.id)).text
