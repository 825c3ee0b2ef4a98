"""Searching and digesting large logs, and what a progress bar costs."""

import asyncio
import os
import subprocess
import time
from functools import partial

from support.agent import PYTHON
from support.pihost import call

from bench import hosts, inputs
from bench.inputs import MIB
from bench.report import Figure, interleaved, milliseconds
from bgterm import Session

_ROUNDS = 3
_NEEDLE = b"FATAL: replica 7 lost its quorum\n"
_CAUSE = b"src/ledger.c:88:12: error: 'balance' undeclared (first use in this function)\n"
_SEARCHES = {"a word": "quorum", "a regex": "(replica|shard) [0-9]+ (lost|dropped)"}


def measure(folder):
    with asyncio.Runner() as runner:
        session = Session()
        try:
            yield from _grep(folder, session, runner.run)
            yield from _digest(folder, session, runner.run)
        finally:
            runner.run(session.close())
    yield _progress(folder)


def _bury(folder, text, line, size):
    """A file of that size with the line near its end, though too far back for a tail."""
    after = inputs.repeated(text, MIB)
    (folder / "input").write_bytes(inputs.repeated(text, size - len(after) - len(line)) + line + after)


def _grep(folder, session, run):
    def ours(terminal, pattern):
        ms, result = milliseconds(run, session.read(terminal.id, grep=pattern))
        return ms, next(part.number for part in result.output.parts if part.hit)

    def gnu(terminal, pattern):
        command = ["grep", "-naE", "-C2", pattern, terminal.logs[0]]
        ms, found = milliseconds(subprocess.check_output, command, env=os.environ | {"LC_ALL": "C"})
        return ms, int(found.splitlines()[2].partition(b":")[0])

    for kind, text in (("plain", inputs.source()), ("coloured", inputs.coloured(inputs.source()))):
        _bury(folder, text, _NEEDLE, 256 * MIB)
        terminal = run(session.start("cat input", pty=False, until="exit")).terminal
        for search, pattern in _SEARCHES.items():
            medians = interleaved(_ROUNDS, {each: partial(each, terminal, pattern) for each in (ours, gnu)})
            (ms, line), (gnu_ms, gnu_line) = medians.values()
            assert line == gnu_line
            yield Figure(f"`grep` for {search} in 256 MiB, {kind}", "ms", ms, "GNU grep", gnu_ms, times=1 / 3)


def _digest(folder, session, run):
    async def digest(id):
        began, slowest = time.monotonic(), 0
        reading = asyncio.create_task(session.read(id))
        ended = []
        reading.add_done_callback(lambda _: ended.append(time.monotonic()))
        while not ended:
            asked = time.monotonic()
            assert "42" in (await session.write(repl, "6*7\n")).text
            slowest = max(slowest, time.monotonic() - asked)
            await asyncio.wait([reading], timeout=0.02)
        assert _CAUSE.decode().strip() in reading.result().text
        return 1000 * (ended[0] - began), 1000 * slowest

    repl = run(session.start(f"{PYTHON} -q", wait_ms=10_000)).terminal.id
    for kind, text in (("plain", inputs.build_log()), ("coloured", inputs.coloured(inputs.build_log()))):
        _bury(folder, text, _CAUSE, 64 * MIB)
        id = run(session.start("cat input; exit 1", pty=False, until="exit")).terminal.id
        ((ms, slowest),) = interleaved(_ROUNDS, {"": lambda id=id: run(digest(id))}).values()
        yield Figure(f"digest of 64 MiB, {kind}", "ms", ms, limit=300)
        yield Figure("slowest REPL exchange meanwhile", "ms", slowest, limit=50)


def _progress(folder):
    (folder / "input").write_bytes(inputs.progress())
    command = f"cat {folder / 'input'}"
    with hosts.pi() as pi, hosts.codex() as codex:
        ours = pi.ask(call("start_terminal", command=command))
        theirs = codex.ask(call("exec_command", cmd=command, login=False))
    assert "2000/2000" in ours and "2000/2000" in theirs
    return Figure("2,000-frame progress bar", "characters", len(ours), "Codex", len(theirs), limit=500)
