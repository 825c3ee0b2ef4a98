import asyncio
import gc
import os
import signal
import stat
import subprocess
import sys

import psutil
import pytest
from process.rig import PIPES, Run, alive, keepers_parent, until

from bgterm.process.job import StartError, Status
from bgterm.process.spawner import open_spawner
from bgterm.settings import Settings

DAEMON = "(setsid nohup sh -c 'trap \"\" TERM; echo pid $$; exec sleep 300' &); sleep 300"
ENGINE = """
import asyncio, os, sys
from process.rig import PIPES, Run, keepers_parent
from bgterm.process.spawner import open_spawner
from bgterm.settings import Settings

async def main(backend, command, fork):
    spawner = open_spawner(Settings(backend=backend, grace_ms=50))
    run = await Run.start(spawner, command, PIPES)
    daemon = await run.printed_pid()
    open(spawner.folder + "/log", "w").close()
    if fork and not os.fork():
        os.close(1)
        os.read(0, 1)
        os._exit(0)
    keeper = os.getsid(run.job.pid)
    print(spawner.folder, keepers_parent(spawner), keeper, run.job.pid, daemon, flush=True)
    await asyncio.to_thread(os.read, 0, 1)
    os._exit(0)

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture
async def engine(backend, tmp_path):
    """Starts an engine in a process of its own. Gives it, its folder, and the pids below it."""
    engines = []

    async def start(fork=""):
        command = DAEMON.replace("setsid", "env -i setsid") if backend == "native" else DAEMON
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", ENGINE, backend, command, fork),
            env={
                **os.environ,
                "PYTHONPATH": os.path.dirname(os.path.dirname(__file__)),
                "TMPDIR": str(tmp_path),
            },
            stdin=held,
            stdout=asyncio.subprocess.PIPE,
            start_new_session=True,
        )
        engines.append(process)
        folder, *pids = (await process.stdout.readline()).decode().split()
        return process, folder, [int(pid) for pid in pids]

    held, holder = os.pipe()
    yield start
    os.close(held)
    os.close(holder)
    for process in engines:
        await process.wait()


async def all_gone(folder, pids):
    await until(lambda: not os.path.exists(folder) and not any(map(alive, pids)))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
async def test_nothing_outlives_a_signal_to_the_engines_group(engine, number):
    process, folder, pids = await engine()
    os.killpg(process.pid, number)
    await all_gone(folder, pids)


async def test_nothing_outlives_an_engine_whose_fork_holds_its_descriptors(engine):
    process, folder, pids = await engine("fork")
    process.kill()
    await all_gone(folder, pids)


@pytest.mark.parametrize("accomplice", [0, 1], ids=["parent", "keeper"])
async def test_nothing_outlives_an_engine_that_is_killed_with_another(engine, accomplice):
    process, folder, pids = await engine()
    process.send_signal(signal.SIGSTOP)
    os.kill(pids[accomplice], signal.SIGKILL)
    await until(lambda: not alive(pids[accomplice]))
    process.kill()
    await all_gone(folder, pids)


async def test_a_killed_keeper_costs_its_own_job_only(start):
    run, other = await start(DAEMON, PIPES), await start("read; exit 4")
    daemon = await run.printed_pid()
    os.kill(os.getsid(run.job.pid), signal.SIGKILL)
    await run.empty()
    assert (run.status, run.left) == (Status(), ())
    assert not alive(daemon) and not alive(run.job.pid)
    other.job.write(b"\r")
    assert await other.end() == Status(code=4)


async def test_a_suspended_keeper_is_woken(start):
    run = await start("kill -STOP $PPID; exit 3")
    assert await run.end() == Status(code=3)


async def test_jobs_go_on_without_the_keepers_parent(start, spawner):
    run = await start("read; exit 4")
    os.kill(keepers_parent(spawner), signal.SIGKILL)
    assert await (await start("exit 5")).end() == Status(code=5)
    run.job.write(b"\r")
    assert await run.end() == Status(code=4)


async def test_the_engine_stops_a_job_that_lost_its_keeper_and_the_parent(start, spawner):
    run = await start("setsid sh -c 'echo pid $$; exec sleep 300' & wait", PIPES)
    child = await run.printed_pid()
    first = keepers_parent(spawner)
    os.kill(first, signal.SIGKILL)
    await until(lambda: keepers_parent(spawner) not in (None, first))
    os.kill(os.getsid(run.job.pid), signal.SIGKILL)
    await run.empty()
    assert run.status == Status()
    assert not alive(child) and not alive(run.job.pid)


async def test_closing_leaves_no_process_folder_descriptor_or_handler(backend):
    def footprint():
        return psutil.Process().num_fds(), [
            signal.getsignal(each) for each in (signal.SIGCHLD, signal.SIGTERM)
        ]

    gc.collect()  # Or an earlier test's garbage could close descriptors meanwhile.
    before = footprint()
    spawner = open_spawner(Settings(backend=backend, grace_ms=50))
    assert stat.S_IMODE(os.stat(spawner.folder).st_mode) == 0o700
    run = await Run.start(spawner, DAEMON, PIPES)
    daemon, parent = await run.printed_pid(), keepers_parent(spawner)
    await asyncio.gather(spawner.close(), spawner.close())
    await run.empty()
    assert run.status.stopped
    assert not alive(daemon) and not psutil.pid_exists(parent) and not os.path.exists(spawner.folder)
    assert footprint() == before


async def test_only_abandoned_folders_are_swept(tmp_path, monkeypatch):
    temporary = tmp_path / ("long " * 40) / ("é" * 100)
    temporary.mkdir(parents=True)
    monkeypatch.setenv("TMPDIR", str(temporary))
    abandoned = temporary / f"bgterm-{'a' * 16}"
    others = [temporary / "bgterm-notes", temporary / f"bgterm-{'g' * 16}", tmp_path / "target"]
    for folder in (abandoned, *others):
        folder.mkdir(0o700)
        (folder / "log").touch()
    (temporary / f"bgterm-{'b' * 16}").symlink_to(others[-1])
    spawners = []
    try:
        for _ in range(2):
            spawners.append(open_spawner(Settings()))
            await (await Run.start(spawners[-1], "true")).empty()
        assert not abandoned.exists()
        assert all((folder / "log").exists() for folder in others)
        assert all(os.path.isdir(spawner.folder) for spawner in spawners)
    finally:
        await asyncio.gather(*(spawner.close() for spawner in spawners))


async def test_a_temporary_folder_that_is_gone_is_passed_over(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "gone"))
    monkeypatch.setenv("TEMP", str(tmp_path))
    spawner = open_spawner(Settings())
    await spawner.close()
    assert os.path.dirname(spawner.folder) == str(tmp_path)


async def test_a_temporary_folder_that_refuses_the_logs_is_named(monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: True)
    monkeypatch.setenv("TMPDIR", "/proc")
    with pytest.raises(StartError, match=r"no folder for the logs.*/proc"):
        open_spawner(Settings())


def test_no_file_is_made_beside_the_log_folder_for_a_kill_to_leave(tmp_path):
    program = """
import asyncio, sys, bgterm
sys.addaudithook(lambda event, details: event == "open" and print(details[0]))
async def main():
    async with bgterm.Session() as session:
        await session.start("echo hello", until="exit")
asyncio.run(main())
"""
    env = os.environ | {"TMPDIR": str(tmp_path)}
    opened = subprocess.check_output([sys.executable, "-c", program], env=env, text=True).splitlines()
    here = [path for path in opened if path.startswith(str(tmp_path))]
    assert here and all(path.startswith(f"{tmp_path}/bgterm-") for path in here)
