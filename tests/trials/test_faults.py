"""The machine misbehaves, or a job does."""

import asyncio
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from support.agent import GATE, alive, eventually, open_gate, output_of
from support.shell import bgterm

import bgterm as package
from bgterm import BadCall
from bgterm.hosts import client
from bgterm.settings import MIB

LIBRARY = """
import asyncio, bgterm
from bgterm.tools import wording, answer
async def main():
    async with bgterm.Session() as session:
        async def run(command, **options):
            result = await session.start(command, **{{"until": "exit", **options}})
            print(wording.result(result, answer.Reach.PUSH), flush=True)
        {}
asyncio.run(main())
"""


def in_own_mounts(mount, calls):
    """Run the library where a file system of the trial's own making stands in for a real one."""
    isolate = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*isolate, mount], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    argv = [*isolate, f'{mount} && exec "$@"', "sh", sys.executable, "-c", LIBRARY.format(calls)]
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def test_a_full_disk_neither_blocks_nor_fails_a_job():
    calls = "await run('seq 2000000; echo FINAL', pty=False); await run('echo next')"
    first, second = in_own_mounts('mount -t tmpfs -o size=1m none "$TMPDIR"', calls).split("term-2 ")
    assert first.startswith("term-1 done, exit 0") and "not kept" in first and "FINAL" in first
    assert second.startswith("done, exit 0") and output_of(second) == "next"


def test_with_no_free_pty_a_start_says_so_and_pipes_still_work():
    mount = "mount -t devpts -o newinstance,max=1 none /dev/pts && mount --bind /dev/pts/ptmx /dev/ptmx"
    calls = "await run('sleep 300', wait_ms=0); await run('true'); await run('echo piped', pty=False)"
    answers = in_own_mounts(mount, calls)
    assert "term-2 failed, did not start: the system has no free PTY" in answers and "piped" in answers


async def test_a_deleted_log_folder_loses_no_result(agent, temporary):
    await agent.start_terminal(command=f"echo before; {GATE}; echo after", pattern="before")
    for folder in temporary.iterdir():
        shutil.rmtree(folder)
    open_gate()
    assert output_of(await agent.read_terminal(id="term-1", cursor=0, until="exit")) == "before\nafter"
    assert output_of(await agent.start_terminal(command="echo next", until="exit")) == "next"
    await agent.session.close()
    assert not os.listdir(temporary)


async def test_with_no_free_descriptor_running_jobs_go_on(agent):
    await agent.start_terminal(command=f"{GATE}; echo finished", wait_ms=0)
    open_gate()
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (3, limit[1]))
    try:
        refused = await agent.start_terminal(command="true")
        finished = await agent.read_terminal(id="term-1", cursor=0, until="exit")
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limit)
    assert "did not start: Too many open files" in refused and output_of(finished) == "finished"
    assert "done, exit 0" in await agent.start_terminal(command="true", until="exit")


async def test_a_job_that_never_reads_cannot_hang_or_fill_the_engine(agent):
    await agent.start_terminal(command="stty raw -echo; echo up; sleep 300", pattern="up")
    assert "has yet to read" in await agent.write_terminal(id="term-1", input="x" * MIB, wait_ms=50)
    with pytest.raises(BadCall, match="earlier input"):
        await agent.write_terminal(id="term-1", input="x" * MIB)
    assert (await agent.stop_terminal(ids=["term-1"])).startswith("term-1 killed")


async def test_a_job_that_asks_the_terminal_without_reading_cannot_fill_the_engine(agent):
    command = r"stty raw -echo; yes $'\e[c' | head -c 3M; echo asked; sleep 300"
    await agent.start_terminal(command=command, pattern="asked")
    assert agent.session.terminals()[0].job.unsent() <= MIB


async def test_a_clock_change_moves_no_deadline(agent, monkeypatch):
    await agent.start_terminal(command=GATE, wait_ms=0)
    waiting = asyncio.create_task(agent.session.wait("term-1"))
    await asyncio.sleep(0)
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + 86_400)
    assert "timed out" in await agent.read_terminal(id="term-1", until="exit", wait_ms=50)
    open_gate()
    info = (await waiting).terminal
    assert info.state == "done" and info.seconds < 3600


def test_a_suspended_engine_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    started = bgterm("start", f"{GATE}; seq 100; exit 5", "--wait-ms", "0", "--json")
    (engine,) = client.live_sessions()
    os.kill(engine.pid, signal.SIGSTOP)
    try:
        open_gate()
        eventually(lambda: not alive(json.loads(started.stdout)["terminal"]["pid"]))
        assert bgterm("sessions").returncode == 0
    finally:
        os.kill(engine.pid, signal.SIGCONT)
        answer = bgterm("read", "term-1", "--until", "exit").stdout
        bgterm("shutdown")
    assert answer.startswith("term-1 failed, exit 5") and output_of(answer).split() == [
        *map(str, range(1, 101))
    ]


async def test_a_long_temporary_path_works(open_agent, temporary, monkeypatch):
    deep = temporary.joinpath(*["long name " * 10] * 4)
    deep.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(deep))
    result = await (await open_agent()).session.start("echo fine", until="exit")
    assert result.text == "fine" and result.terminal.logs[0].startswith(str(deep))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two other users")
def test_another_user_reaches_no_log_or_socket():
    python = shutil.which(f"python3.{sys.version_info.minor}", path="/usr/local/bin:/usr/bin")
    if not python:
        pytest.skip("needs a system Python of this version, which other users can run")
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        root = Path(name)
        root.chmod(0o1777)
        # A copy, because other users may not be able to enter the folders that these live in.
        shutil.copytree(package.__path__[0], root / "lib" / "bgterm")
        libraries = Path(pytest.__path__[0]).parent
        for library in ("click", "msgspec", "platformdirs", "psutil", "re2", "avt"):
            shutil.copytree(libraries / library, root / "lib" / library)
        env = {"PATH": "/usr/bin:/bin", "TMPDIR": name, "HOME": f"{name}/home", "PYTHONPATH": f"{name}/lib"}

        def run(user, *arguments):
            options = {"user": user, "group": user, "extra_groups": [], "umask": 0, "cwd": root, "env": env}
            return subprocess.run([python, "-m", *arguments], capture_output=True, text=True, **options)

        owner, other = 54321, 54322
        try:
            started = run(owner, "bgterm", "start", "read -p 'Name? ' a", "--json", "--wait-ms", "30000")
            terminal = json.loads(started.stdout)["terminal"]
            assert terminal["prompt"] == {"kind": "input", "line": "Name?"}
            assert "Permission denied" in run(other, "base64", terminal["logs"][0]).stderr
            for command in (["read", "term-1"], ["start", "true"], ["sessions"]):
                assert run(other, "bgterm", *command).returncode == 2
        finally:
            assert "stopped: 1" in run(owner, "bgterm", "shutdown").stdout
        # The other way round: a folder that someone else made in advance is refused.
        (root / "home/.local/state/bgterm/sessions").chmod(0o777)
        assert "belongs to another user" in run(other, "bgterm", "start", "true").stderr
