"""Calling tools as a model would, and looking at processes from outside."""

import asyncio
import re
import shlex
import sys
import time
from pathlib import Path

import psutil

from bgterm.caller import Caller
from bgterm.tools.answer import Reach
from bgterm.tools.calling import call, deliver
from bgterm.tools.definitions import TOOL_SETS

PYTHON = shlex.quote(sys.executable)
SERVER = f"{PYTHON} -u -m http.server 0 --bind 127.0.0.1"
PATIENCE = 30
GATE = "until [ -e gate ]; do sleep 0.01; done"
"""Holds a command back until `open_gate`, so that a test decides when it goes on."""


def open_gate(folder="."):
    Path(folder, "gate").touch()


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(probe):
    """For what happens in another process and sends no event."""
    deadline = time.monotonic() + PATIENCE
    while not (found := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return found


async def soon(probe):
    return await asyncio.to_thread(eventually, probe)


def number_after(label, text):
    return int(re.search(rf"{label}(\d+)", text)[1])


def cursor_of(answer):
    return number_after("cursor ", answer.splitlines()[-1])


def output_of(answer):
    found = re.search(r"<program-output>\n(.*?)\n</program-output>", answer, re.DOTALL)
    return found[1] if found else ""


class Agent:
    """`await agent.start_terminal(command=...)` gives the text that the model would read."""

    def __init__(self, session, reach=Reach.PUSH):
        self.session = session
        self.reach = reach

    def __getattr__(self, name):
        tool = TOOL_SETS[self.session.settings.tools].find(name)

        async def calling(caller=None, **arguments):
            self.last = await call(self.session, tool, arguments, caller or Caller(), self.reach)
            return self.last.text

        return calling

    async def pending(self, caller=None, most_bytes=None):
        self.last = await deliver(self.session, caller or Caller(), self.reach, most_bytes)
        return self.last and self.last.text

    async def next_notice(self, caller=None):
        async with asyncio.timeout(PATIENCE):
            await self.session.notices.wait()
        return await self.pending(caller)

    async def ended(self, id):
        """Wait without being shown anything."""
        terminal = self.session.roster.find(id).terminal
        await soon(lambda: not terminal.running)
