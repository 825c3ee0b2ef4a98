import asyncio
import gc
import os
import resource
import signal

import psutil
import pytest
from process.rig import PIPES, PTY, Run, keepers_parent, python, until

from bgterm.process.job import StartError, Status
from bgterm.process.spawner import open_spawner
from bgterm.settings import Settings

either = pytest.mark.parametrize("size", [PTY, PIPES], ids=["pty", "pipes"])


@either
async def test_an_exit_code_follows_the_output(start, size, tmp_path):
    run = await start("echo $$; pwd; exit 3", size, cwd=tmp_path)
    await run.empty()
    assert (run.status, run.left) == (Status(code=3), ())
    assert run.text_at_end == f"{run.job.pid}\n{tmp_path}\n"


async def test_a_signal_is_named(start):
    run = await start("echo half; kill -9 $$")
    assert await run.end() == Status(signal="SIGKILL")
    assert run.text == "half\n"


async def test_pipes_keep_the_streams_apart_and_have_no_input_or_terminal(start):
    run = await start("cat; echo out; echo err >&2; (: </dev/tty) 2>/dev/null || echo none", PIPES)
    await run.empty()
    assert run.streams == [b"out\nnone\n", b"err\n"]


async def test_a_pty_has_its_size_and_the_shell_in_the_foreground(start):
    run = await start(
        python("import os; print(os.tcgetpgrp(0) == os.getpgrp())") + "; stty size; read; stty size"
    )
    await run.shows("True\n30 120\n")
    run.job.resize(50, 10)
    run.job.write(b"\r")
    await run.empty()
    assert run.text.endswith("10 50\n")


@either
async def test_the_last_byte_comes_before_the_ending(start, size, backend):
    expected = "".join(f"{number}\n" for number in range(1, 20001)) + "THE-END"
    for _ in range(50 if size and backend == "native" else 5):
        for run in await asyncio.gather(*(start("seq 20000; printf THE-END", size) for _ in range(4))):
            await run.end()
            assert run.text_at_end == expected


@either
async def test_a_flood_of_single_lines_arrives_whole(start, size):
    run = await start("for ((i = 0; i < 20000; i++)); do echo $i; done", size)
    await run.end()
    assert run.text_at_end.split() == [str(number) for number in range(20000)]


async def test_drain_delivers_without_a_turn_of_the_loop(start, tmp_path):
    os.mkfifo(tmp_path / "gate")
    run = await start("read; echo written; echo >gate; sleep 300", cwd=tmp_path)
    run.job.write(b"\r")
    (tmp_path / "gate").read_text()
    assert "written" not in run.text
    run.job.drain()
    assert "written" in run.text


async def test_a_job_gets_exactly_the_given_environment(start, backend):
    run = await start("-0", PIPES, shell=("/usr/bin/env",), env={"A": "é =\n", "B": "\udcff"})
    await run.empty()
    variables = bytes(run.streams[0]).split(b"\0")[:-1]
    if backend == "portable":
        assert variables.pop().startswith(b"BGTERM_KEEPER=")
    assert variables == ["A=é =\n".encode(), b"B=\xff"]


@either
async def test_a_job_inherits_no_descriptor_and_no_signal_setting(backend, size):
    leaked = os.open(os.devnull, os.O_RDONLY)
    os.set_inheritable(leaked, True)
    handler = signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        spawner = open_spawner(Settings(backend=backend))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGUSR1, handler)
        os.close(leaked)
    try:
        await Run.start(spawner, "sleep 300", size)
        run = await Run.start(
            spawner, "ls -1 /proc/$$/fd; exec grep -E 'Sig(Blk|Ign)' /proc/self/status", size
        )
        await run.empty()
    finally:
        await spawner.close()
    assert run.text.split() == ["0", "1", "2", "SigBlk:", "0" * 16, "SigIgn:", "0" * 16]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"shell": ("/no/shell", "-c")}, "/no/shell: No such file"),
        ({"shell": ("/etc/passwd", "-c")}, "/etc/passwd: Permission denied"),
        ({"cwd": "/no/folder"}, "/no/folder: No such file"),
        ({"env": {"BIG": "x" * 3_000_000}}, "Argument list too long"),
        ({"env": {"A": "\0"}}, "NUL"),
        ({"env": {"A=B": ""}}, "'A=B' cannot be the name"),
        ({"env": {"A": "\ud800"}}, "unusable"),
    ],
)
async def test_a_failed_start_says_why_and_the_next_one_works(start, options, reason):
    with pytest.raises(StartError, match=reason):
        await start("true", **options)
    assert await (await start("true")).end() == Status(code=0)


@either
async def test_running_out_of_descriptors_is_a_clear_error_and_leaks_none(start, size):
    await (await start("true")).empty()
    gc.collect()  # Or an earlier test's garbage could close descriptors meanwhile.
    before = set(os.listdir("/proc/self/fd"))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(map(int, before)) + 10, limits[1]))
    hoard = []
    try:
        with pytest.raises(OSError):
            while True:
                hoard.append(os.dup(0))
        for _ in range(4):
            with pytest.raises(StartError, match="Too many open files"):
                await start("true", size)
            os.close(hoard.pop())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
        for descriptor in hoard:
            os.close(descriptor)
    assert len(os.listdir("/proc/self/fd")) == len(before)
    assert await (await start("true", size)).end() == Status(code=0)


async def test_a_start_cancelled_at_any_point_leaves_nothing(start, spawner):
    await (await start("true")).empty()
    gc.collect()  # Or an earlier test's garbage could close descriptors meanwhile.
    before = psutil.Process().num_fds()
    for attempt in range(20):
        task = asyncio.create_task(start("sleep 300", PTY if attempt % 2 else PIPES))
        await asyncio.sleep(attempt * 0.0002)
        task.cancel()
        if isinstance(run := (await asyncio.gather(task, return_exceptions=True))[0], Run):
            await run.job.stop(0)
    await (await start("true")).empty()
    assert psutil.Process().num_fds() == before
    await until(lambda: not psutil.Process(keepers_parent(spawner)).children())


async def test_many_jobs_start_at_once(start):
    runs = await asyncio.gather(*(start(f"exit {code}", PIPES) for code in range(64)))
    assert [(await run.end()).code for run in runs] == list(range(64))


async def test_closing_during_starts_answers_each_of_them(start, spawner):
    await (await start("true")).empty()
    starts = [asyncio.create_task(start("sleep 300")) for _ in range(6)]
    await starts[0]
    await spawner.close()
    for outcome in await asyncio.gather(*starts, start("true"), return_exceptions=True):
        if isinstance(outcome, Run):
            await outcome.empty()
        else:
            assert str(outcome) == "the session is closed"
