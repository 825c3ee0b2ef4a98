"""Run real commands through a spawner, and watch them."""

import asyncio
import os
import re
import shlex
import sys
import time

import psutil

from bgterm.process.job import Launch

PTY, PIPES = (120, 30), None
PATIENCE = 30


def python(code):
    return f"{sys.executable} -I -S -c {shlex.quote(code)}"


async def until(probe):
    """The first true value of `probe`, for facts that the system announces with no event."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"never true: {probe}"
        await asyncio.sleep(0.005)
    return value


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def keepers_parent(spawner):
    """Our child that serves this spawner, if there is one."""
    for child in psutil.Process().children():
        try:
            if spawner.folder in child.environ().values():
                return child.pid
        except psutil.Error:
            pass
    return None


class Run:
    """A listener that records what it is told."""

    def __init__(self):
        self.streams = [bytearray(), bytearray()]
        self.events = []
        self.ended = asyncio.Event()
        self.emptied = asyncio.Event()

    @classmethod
    async def start(cls, spawner, command, size=PTY, *, shell=("/bin/bash", "-c"), cwd="/", env=None):
        run = cls()
        run.job = await spawner.spawn(
            Launch(shell, command, str(cwd), os.environ if env is None else env, size), run
        )
        return run

    @property
    def text(self):
        return self.streams[0].decode(errors="replace").replace("\r\n", "\n")

    def on_output(self, stream, data):
        assert "empty" not in self.events
        self.streams[stream] += data

    def on_end(self, status, left):
        self.events.append("end")
        self.status, self.left, self.text_at_end = status, left, self.text
        self.ended.set()

    def on_empty(self):
        self.events.append("empty")
        self.emptied.set()

    async def end(self):
        await asyncio.wait_for(self.ended.wait(), PATIENCE)
        return self.status

    async def empty(self):
        await asyncio.wait_for(self.emptied.wait(), PATIENCE)
        assert self.events == ["end", "empty"]

    async def shows(self, pattern):
        return await until(lambda: re.search(pattern, self.text))

    async def printed_pid(self):
        return int((await self.shows(r"pid (\d+)\n"))[1])

    async def reads(self, reading):
        return await until(lambda: (state := self.job.input_state()).reading is reading and state)

    async def runs(self, name):
        return await until(lambda: next((each for each in self.job.processes() if each.name == name), None))
