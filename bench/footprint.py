"""What it costs to start the engine, to run a shell command, and to keep idle terminals."""

import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import psutil
from support import toolchain
from support.agent import PYTHON, SERVER

from bench import interfaces
from bench.report import Figure, interleaved

_ROUNDS = 15
_SETTLE, _IDLE = 10, 15
_IDS = count()
_ENGINES = {
    "installed": [sys.executable, "-P", "-m", "bgterm.hosts.pi.bridge", "terminal", "1"],
    "from a checkout": [sys.executable, "-I", "-S", toolchain.LAUNCHER, "pi-bridge", "terminal", "1"],
}


def _start(engine, command, **arguments):
    body = {"name": "start_terminal", "arguments": {"command": command, **arguments}}
    return engine(id=next(_IDS), op="call", body=body)["text"]


def _first_answer(argv):
    began = time.monotonic()
    with interfaces.json_lines(argv) as engine:
        assert "42" in _start(engine, "echo $((6*7))")
        return 1000 * (time.monotonic() - began)


def measure(_):
    starts = {name: partial(_first_answer, argv) for name, argv in _ENGINES.items()}
    for name, ms in interleaved(_ROUNDS, starts).items():
        yield Figure(f"engine start to first answer, {name}", "ms", ms, limit=150)

    with interfaces.shell() as shell:

        def command():
            ms, text = shell("start_terminal", command="echo $((6*7))")
            assert "42" in text
            return ms

        yield Figure(
            "`bgterm start` on a live session", "ms", interleaved(_ROUNDS, {0: command})[0], limit=80
        )

    with interfaces.json_lines(_ENGINES["installed"]) as engine:
        for command in [f"{PYTHON} -q", "bash --norc", SERVER, "sleep 600"] * 2:
            assert "running" in _start(engine, command)
        root = psutil.Process(engine.pid)
        (parent,) = root.children()
        ours = [root, parent, *parent.children()]
        assert len(ours) == 10
        time.sleep(_SETTLE)
        before = _cpu_seconds(ours)
        time.sleep(_IDLE)
        yield Figure(
            "eight idle terminals", "% of a core", 100 * (_cpu_seconds(ours) - before) / _IDLE, limit=0.2
        )
        yield Figure(
            "eight idle terminals", "MB", sum(each.memory_full_info().pss for each in ours) / 1e6, limit=60
        )


def _cpu_seconds(processes):
    """From the scheduler's nanoseconds, since a clock tick is a quarter of what may be spent."""
    files = (file for each in processes for file in Path(f"/proc/{each.pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in files) / 1e9
