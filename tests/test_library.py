"""bgterm inside someone else's program."""

import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest
from support.agent import GATE, alive, open_gate
from support.toolchain import ROOT

import bgterm

EXAMPLES = {
    "serve_and_fetch.py": ["status 200", '"HEAD / HTTP/1.1" 200'],
    "talk_to_a_repl.py": ["499999500000", "exit 0"],
    "jobs_as_they_end.py": ["lint: done, exit 0: clean", "test: failed, exit 1: error: 1 != 2"],
    "pydantic_ai_agent.py": ["All 42 tests passed."],
}


def run(*arguments, **options):
    ran = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120, **options)
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").glob("*.py")))
def test_an_example_prints_its_result(example, tmp_path):
    printed = run(ROOT / "examples" / example, cwd=tmp_path)
    assert [line for line in EXAMPLES[example] if line not in printed] == []


def test_importing_loads_no_engine_and_the_engine_loads_no_host():
    code = (
        "import sys, bgterm; assert 'asyncio' not in sys.modules\n"
        "[getattr(bgterm, name) for name in bgterm.__all__]\n"
        "print(sorted({'mcp', 'click', 'rich', 'pydantic_ai', 'bgterm.hosts'} & set(sys.modules)))"
    )
    assert run("-c", code) == "[]\n"


async def test_results_are_typed_and_an_ending_is_seen_once(tmp_path):
    async with bgterm.Session() as session:
        started = await session.start(f"{GATE}; read x; echo got $x; exit 4", working_dir=tmp_path, wait_ms=0)
        assert isinstance(started, bgterm.Result) and started.terminal.state is bgterm.State.RUNNING
        await session.write("term-1", "it", press_enter=True, wait_ms=0)
        open_gate(tmp_path)
        notice = await anext(aiter(session.notices))
        assert (notice.topic, notice.terminal.exit_code) == (bgterm.Topic.ENDED, 4)
        assert "got it" in notice.output.text and await session.notices.take() == ()
        (stopped,) = await session.stop("term-1")
        assert isinstance(stopped, bgterm.Stopped) and not stopped.was_running
        with pytest.raises(bgterm.BadCall, match="Known ids: term-1"):
            await session.read("term-2")


async def test_the_application_s_signal_handlers_are_left_alone():
    def state():
        wakeup = signal.set_wakeup_fd(-1)
        signal.set_wakeup_fd(wakeup)
        handlers = {number: signal.getsignal(number) for number in signal.valid_signals()}
        return handlers, wakeup, signal.pthread_sigmask(signal.SIG_BLOCK, ()), dict(os.environ), os.getcwd()

    before = state()
    async with bgterm.Session() as session:
        await session.start("kill 0", until="exit")
        await session.start("sleep 300", wait_ms=0)
        assert state() == before
    assert state() == before


async def test_the_application_s_other_children_keep_their_lives_and_statuses():
    orphan_maker = "sleep 300 >&- 2>&- & echo $!"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as living:
        async with bgterm.Session() as session:
            await session.start("trap '' TERM; setsid sleep 300 & sleep 300", wait_ms=0)
            ended = subprocess.Popen(["sh", "-c", "exit 5"])
            os.waitid(os.P_PID, ended.pid, os.WEXITED | os.WNOWAIT)
            orphan = psutil.Process(int(subprocess.check_output(orphan_maker, shell=True)))
            await session.stop("term-1", grace_ms=0)
            # A keeper that had inherited this pipe would keep its reader from seeing the end.
            living.stdin.close()
            assert living.wait(30) == 0
        try:
            assert ended.wait() == 5
            assert alive(orphan.pid) and orphan.ppid() != os.getpid()
        finally:
            orphan.kill()


def test_a_session_runs_off_the_main_thread_and_where_children_are_ignored():
    code = (
        "import asyncio, signal, threading, bgterm\n"
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)\n"
        "async def main():\n"
        "    async with bgterm.Session() as session:\n"
        "        print((await session.start('exit 6', until='exit')).terminal.ending)\n"
        "threading.Thread(target=asyncio.run, args=[main()]).start()\n"
        "[thread.join() for thread in threading.enumerate()[1:2]]"
    )
    assert run("-W", "error", "-c", code) == "exit 6\n"


async def test_cancelling_the_application_s_task_stops_every_process():
    pids = asyncio.Queue()

    async def application():
        async with bgterm.Session() as session:
            pids.put_nowait((await session.start("sleep 300", wait_ms=0)).terminal.pid)
            await session.wait("term-1")

    task = asyncio.create_task(application())
    pid = await pids.get()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not alive(pid)
