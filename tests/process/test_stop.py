import asyncio
import os
import shutil
import signal
import subprocess
import sys

import pytest
from process.rig import PIPES, PTY, alive, python, until

from bgterm.process.job import Process, Status, StopReport
from bgterm.process.keeper.proc_table import ProcTable
from bgterm.process.keeper.psutil_table import PsutilTable
from bgterm.process.keeper.tree import Rules, Tree

either = pytest.mark.parametrize("size", [PTY, PIPES], ids=["pty", "pipes"])
SLEEPER = "sh -c 'echo pid $$; exec sleep 300'"
STUBBORN = "sh -c 'trap \"\" TERM HUP; echo pid $$; exec sleep 300'"


@either
async def test_a_stop_ends_the_job_and_no_bystander(start, size):
    with subprocess.Popen(["sleep", "300"]) as bystander:
        try:
            run, other = await start("sleep 300; echo next", size), await start("sleep 300", size)
            await run.runs("sleep")
            assert await run.job.stop(20) == StopReport()
            assert run.status == Status(signal="SIGTERM", stopped=True)
            await run.empty()
            assert "next" not in run.text
            assert alive(bystander.pid) and alive(other.job.pid)
        finally:
            bystander.kill()


@pytest.mark.parametrize(
    ("command", "forced"),
    [
        (f"setsid {STUBBORN} & wait", True),
        (f"(setsid nohup {SLEEPER} | cat &); sleep 300", False),
        (f"(env -i {SLEEPER} &); sleep 300", False),
        (f"env -i setsid {SLEEPER} & wait", False),
        (f"set -m; {SLEEPER} & wait", False),
    ],
)
async def test_a_stop_reaches_a_descendant_that_left_the_group(start, command, forced):
    run = await start(command)
    pid = await run.printed_pid()
    assert await run.job.stop(0.1 if forced else 20) == StopReport(forced=forced)
    assert not alive(pid)


@pytest.mark.parametrize("backend", ["native"])
async def test_a_stop_reaches_an_orphan_that_left_no_trace(start):
    run = await start(f"(env -i setsid nohup {STUBBORN} &); sleep 300", PIPES)
    pid = await run.printed_pid()
    assert await run.job.stop(0.05) == StopReport(forced=True)
    assert not alive(pid)


async def test_a_suspended_descendant_gets_to_clean_up(start):
    run = await start("sh -c 'trap \"echo tidy; exit\" TERM; echo pid $$; kill -STOP $$' & wait")
    pid = await run.printed_pid()
    await until(lambda: ProcTable().entry(pid).state == "T")
    assert await run.job.stop(20) == StopReport()
    assert "tidy" in run.text_at_end


async def test_the_commands_of_a_clean_up_are_left_to_finish(start):
    run = await start("trap 'sleep 0.2 && echo tidy; exit 7' TERM; sleep 300 & wait")
    await run.runs("sleep")
    assert await run.job.stop(20) == StopReport()
    assert run.status == Status(code=7, stopped=True)
    assert "tidy" in run.text


async def test_a_job_that_keeps_forking_is_stopped(start, tmp_path):
    """Each process forks and exits at once. All hold the FIFO, which shows EOF when none is left."""
    os.mkfifo(tmp_path / "held")
    held = os.open(tmp_path / "held", os.O_RDONLY | os.O_NONBLOCK)
    hopper = python(
        "import os, time\nprint('hopping', flush=True); end = time.time() + 20\n"
        "while time.time() < end and not os.fork(): time.sleep(0.001)\nos._exit(0)"
    )
    run = await start(
        f"trap '' TERM HUP; exec 3>held; {hopper}; while :; do sleep 9 & sleep 0.01; done", cwd=tmp_path
    )
    await run.shows("hopping")
    assert await run.job.stop(0.1) == StopReport(forced=True)
    assert os.read(held, 1) == b""
    os.close(held)


async def test_a_second_stop_joins_the_first_and_shortens_its_grace(start):
    run = await start("trap 'echo asked' TERM; echo ready; while :; do sleep 0.05; done")
    await run.shows("ready")
    first = asyncio.create_task(run.job.stop(600))
    await run.shows("asked")
    assert await run.job.stop(0) == await first == StopReport(forced=True)
    assert run.status == Status(signal="SIGKILL", stopped=True)


async def test_a_stop_goes_on_when_its_caller_is_cancelled(start):
    run = await start(STUBBORN)
    await run.printed_pid()
    stop = asyncio.create_task(run.job.stop(0.1))
    await asyncio.sleep(0)
    stop.cancel()
    assert await run.end() == Status(signal="SIGKILL", stopped=True)


async def test_an_ending_that_races_a_stop_is_one_or_the_other(start):
    for attempt in range(60):
        run = await start("exit 5", PIPES)
        await asyncio.sleep(attempt % 6 * 0.0003)
        await run.job.stop(20)
        assert run.status in (Status(code=5), Status(signal="SIGTERM", stopped=True))


@either
async def test_what_is_left_running_is_named_captured_and_stopped(start, size, tmp_path):
    os.mkfifo(tmp_path / "gate")
    os.mkfifo(tmp_path / "up")  # Until its exec, the leftover has another name.
    leftover = "setsid sh -c 'echo pid $$; echo >up; read x <gate; echo late; exec sleep 300'"
    run = await start(f"{leftover} & read <up; exit 6", size, cwd=tmp_path)
    pid = await run.printed_pid()
    assert await run.end() == Status(code=6)
    assert run.left == (Process(pid, "sh"),)
    (tmp_path / "gate").write_text("\n")
    await run.shows("late")
    assert run.events == ["end"]
    assert await run.job.stop(20) == StopReport()
    await run.empty()
    assert not alive(pid)


async def test_a_background_child_outlives_the_shell_and_its_end_empties_the_job(start):
    run = await start(f"{SLEEPER} &")
    pid = await run.printed_pid()
    await run.end()
    assert alive(pid)
    os.kill(pid, signal.SIGKILL)
    await run.empty()


@either
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
async def test_kill_0_stays_inside_the_job(start, size, name):
    other, run = await start("sleep 300"), await start(f"sleep 300 & kill -s {name} 0; wait", size)
    assert await run.end() == Status(signal=name)
    assert alive(other.job.pid)


@either
async def test_an_interrupt_reaches_the_whole_group(start, size):
    run = await start("trap 'echo interrupted; exit 42' INT; sleep 300", size)
    await run.runs("sleep")
    run.job.write(b"\x03") if size else run.job.interrupt()
    assert await run.end() == Status(code=42)


@pytest.mark.parametrize("table", [ProcTable, PsutilTable])
def test_a_pid_that_passed_to_another_process_is_not_signalled(table):
    tree = Tree(Rules(table(), "", 0, 0, ()), os.getpid(), {})
    with subprocess.Popen(["sleep", "300"]) as process:
        earlier = table().entry(process.pid)
        earlier.birth -= 1
        tree.send(earlier, signal.SIGKILL)
        tree.send(table().entry(process.pid), signal.SIGTERM)
    assert process.returncode == -signal.SIGTERM


async def test_a_daemon_that_is_still_starting_is_found(start):
    for _ in range(20):
        run = await start("(setsid nohup env sleep 300 &>/dev/null & echo pid $!)", PIPES)
        pid = await run.printed_pid()
        await run.job.stop(20)
        assert not alive(pid)


POWERLESS_ENGINE = """
import asyncio
from process.rig import Run
from bgterm.process.job import Reading
from bgterm.process.spawner import open_spawner
from bgterm.settings import Settings

async def main():
    spawner = open_spawner(Settings(grace_ms=0, kill_timeout_ms=1000))
    run = await Run.start(spawner, "setpriv --reuid=65534 cat; true")
    other = await run.runs("cat")
    await run.reads(Reading.UNKNOWN)
    report = await run.job.stop(0.05)
    assert report.survivors == run.left == (other,), report
    assert run.events == ["end"]
    await spawner.close()

asyncio.run(main())
"""


@pytest.mark.skipif(os.geteuid() or not shutil.which("setpriv"), reason="needs root, to be two users")
def test_another_users_process_is_unknown_and_is_named_as_a_survivor():
    """The engine runs without the right to signal or inspect other users, as it does beside sudo."""
    subprocess.run(
        ["setpriv", "--bounding-set=-kill,-sys_ptrace", sys.executable, "-c", POWERLESS_ENGINE],
        env={**os.environ, "PYTHONPATH": os.path.dirname(os.path.dirname(__file__))},
        check=True,
    )
