"""How fast output is taken in, and at what cost to the capturing process."""

import asyncio
import os
import pty
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from support import toolchain

from bench import ROOT, hosts, inputs
from bench.inputs import MIB
from bench.interfaces import json_lines
from bench.report import Figure, interleaved
from bgterm import Session

_ROUNDS = 11


def measure(folder):
    node = toolchain.program("node")
    if not (hosts.peers() / "node_modules/node-pty/build/Release/pty.node").exists():
        env = os.environ | {
            "PATH": toolchain.path(),
            "npm_config_nodedir": str(Path(node).resolve().parents[1]),
        }
        subprocess.run(["npm", "rebuild", "node-pty"], cwd=hosts.peers(), env=env, stdout=2, check=True)
    works = [
        ("pipe, bulk", "cat input", False, inputs.source(), 240),
        ("pipe, a line a write", "dd if=input ibs=1M obs=80 status=none", False, inputs.source(), 24),
        ("PTY, plain", "cat input", True, inputs.source(), 16),
        ("PTY, coloured", "cat input", True, inputs.coloured(inputs.source()), 24),
        ("PTY, progress frames", "cat input", True, inputs.progress(), 48),
    ]
    with json_lines([node, ROOT / "bench" / "peers" / "capture.mjs", hosts.peers()]) as ask:
        for work, command, on_pty, text, size in works:
            (folder / "input").write_bytes(data := inputs.repeated(text, size * MIB))
            data = data.replace(b"\n", b"\r\n") if on_pty else data
            contenders = {
                "ours": partial(_ours, command, on_pty, data),
                "node": partial(_node, ask, command, on_pty, data),
            }
            if on_pty:
                contenders["bare"] = partial(_bare, command, data)
            medians = interleaved(_ROUNDS, contenders)
            speed = {name: len(data) / 1e6 / seconds for name, (seconds, _) in medians.items()}
            cpu = {name: seconds * 1024 * MIB / len(data) for name, (_, seconds) in medians.items()}
            peer = "node-pty" if on_pty else "Node"
            if on_pty:
                yield Figure(work, "MB/s", speed["ours"], "bare read loop", speed["bare"], times=0.9)
            yield Figure(work, "MB/s", speed["ours"], peer, speed["node"], times=None if on_pty else 2)
            yield Figure(work, "CPU s/GiB", cpu["ours"], peer, cpu["node"], times=2 if on_pty else 3)


def _ours(*work):
    return asyncio.run(_in_a_session(*work))


async def _in_a_session(command, on_pty, expected):
    async with Session() as session:
        await session.start("true", until="exit")
        began, cpu = time.monotonic(), time.process_time()
        result = await session.start(command, pty=on_pty, wait_ms=0)
        await session.notices.wait()
        cost = time.monotonic() - began, time.process_time() - cpu
        assert Path(result.terminal.logs[0]).read_bytes() == expected
    return cost


def _node(ask, command, on_pty, expected):
    log = Path("spill").resolve()
    cost = ask(id=0, command=command, pty=on_pty, log=str(log))
    assert log.read_bytes() == expected
    log.unlink()
    return cost


def _bare(command, expected):
    """Reads and keeps nothing: the most that a PTY gives."""
    began, cpu, size = time.monotonic(), time.process_time(), 0
    ours, theirs = pty.openpty()
    with subprocess.Popen(["bash", "-c", command], stdout=theirs), open(ours, "rb", 0) as reader:
        os.close(theirs)
        buffer = bytearray(MIB)
        with suppress(OSError):
            while count := reader.readinto(buffer):
                size += count
    assert size == len(expected)
    return time.monotonic() - began, time.process_time() - cpu
