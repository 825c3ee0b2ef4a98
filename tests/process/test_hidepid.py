"""Where /proc is mounted with hidepid, a program such as sudo is hidden even from its own user."""

import subprocess
import sys

import pytest
from support.agent import PATIENCE, python

# Root without capabilities, and outside the group that may see all, is as blind as any user.
HIDING = [
    *("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-c"),
    'mount -t proc -o hidepid=$0,gid=65534 proc /proc && exec setpriv --bounding-set=-all "$@"',
]
HIDES = python("import ctypes, getpass; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); getpass.getpass()")
SESSION = """
import asyncio, sys, bgterm
async def main():
    async with bgterm.Session() as session:
        prompt = (await session.start(sys.argv[1], until="exit", wait_ms=10_000)).terminal.prompt
        (stopped,) = await session.stop("term-1")
        print(prompt and prompt.kind.name, stopped.terminal.ending, session.terminals()[0].empty)
asyncio.run(main())
"""


@pytest.mark.parametrize("level", ["1", "2"])
@pytest.mark.parametrize("command", [f"exec {HIDES}", f"{HIDES}; true"], ids=["shell", "child"])
def test_a_hidden_program_is_seen_to_ask_and_is_stopped(kernel_tells, level, command):
    if subprocess.run(["env", *HIDING, level, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to mount a /proc of its own")
    argv = [*HIDING, level, sys.executable, "-c", SESSION, command]
    ran = subprocess.run(argv, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.stdout.split() == ["PASSWORD", "SIGTERM", "True"], ran.stderr
