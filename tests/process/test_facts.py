import asyncio
import os
import shutil
import signal
import socket
import sys

import psutil
import pytest
from process.rig import PIPES, python, until

from bgterm.process.job import Port, Reading
from bgterm.process.posix import linux_facts

native = pytest.mark.parametrize("backend", ["native"])
WAITER = (
    "import os, select, socket, sys, threading, time, tty; other, _ = os.pipe(); print('ready', flush=True); "
)
POLL = "p = select.poll(); p.register(0, select.POLLIN); "
EPOLL = "p = select.epoll(); p.register(0, select.EPOLLIN); "
READER = "threading.Thread(target=os.read, args=(0, 1)).start(); "


async def settled(run):
    """The state once the program has said that it is ready, and has gone to sleep."""
    await run.shows("ready")
    states = []
    while len(states) < 3:
        await asyncio.sleep(0.01)
        state = run.job.input_state()
        states = [] if state.working else [*states, state]
    return states[-1]


@native
@pytest.mark.parametrize(
    ("command", "reading"),
    [
        ("read -p ready", Reading.BLOCKED),
        ("read -t 300 -p ready", Reading.BLOCKED),
        ("echo ready; cat | sort", Reading.BLOCKED),
        ("echo ready; : | head -1 /dev/tty", Reading.BLOCKED),
        ("echo ready; timeout --foreground 300 cat; true", Reading.BLOCKED),
        ("echo ready; timeout 300 cat; true", Reading.SUSPENDED),
        ("PS1=ready bash --norc -i", Reading.BLOCKED),
        ("printf 'ready? '; sleep 300", Reading.BUSY),
        ("echo ready; sleep 300 | cat", Reading.BUSY),
        ("echo ready; tail -f /dev/null", Reading.BUSY),
        (python(WAITER + READER + "time.sleep(300)"), Reading.BLOCKED),
        (python(WAITER + READER + "socket.create_server(('127.0.0.1', 0)).accept()"), Reading.POLLING),
        (python(WAITER + READER + "[time.sleep(5) for _ in range(60)]"), Reading.POLLING),
        (python(WAITER + "[select.select([0], [], [], 1) for _ in range(300)]"), Reading.PEEKING),
        (python(WAITER + EPOLL + "p.register(os.eventfd(0), 1); p.poll()"), Reading.IDLING),
        (python(WAITER + EPOLL + "p.register(os.eventfd(0), 1); p.poll(300)"), Reading.DOZING),
        (
            python(WAITER + EPOLL + "p.register(os.eventfd(0), 1); c = os.popen('sleep 300'); p.poll()"),
            Reading.POLLING,
        ),
        (python(WAITER + "select.select([0], [], [])"), Reading.BLOCKED),
        (python(WAITER + "select.select([0, other], [], [])"), Reading.POLLING),
        (python(WAITER + "select.select([other], [], [])"), Reading.BUSY),
        (python(WAITER + "[select.select([0], [], [], 5) for _ in range(60)]"), Reading.POLLING),
        (python(WAITER + POLL + "p.poll()"), Reading.BLOCKED),
        (python(WAITER + POLL + "[p.poll(5000) for _ in range(60)]"), Reading.POLLING),
        (python(WAITER + POLL + "p.register(other); p.poll()"), Reading.POLLING),
        (python(WAITER + POLL + "p.modify(0, select.POLLPRI); p.poll()"), Reading.BUSY),
        (python(WAITER + EPOLL + "p.poll()"), Reading.BLOCKED),
        (python(WAITER + EPOLL + "p.register(other); p.poll()"), Reading.POLLING),
        (python(WAITER + EPOLL + "time.sleep(300)"), Reading.BUSY),
        (python("import pty; pty.spawn(['sh', '-c', 'sleep 0.1; echo ready; cat'])"), Reading.UNKNOWN),
        ("script -qc 'echo ready; sleep 300' /dev/null", Reading.UNKNOWN),
    ],
    ids=lambda value: value.rpartition("True); ")[2][-60:] if isinstance(value, str) else value.name,
)
async def test_the_kernel_says_who_waits_for_the_terminal(start, command, reading):
    run = await start(command)
    assert (await settled(run)).reading is reading
    await run.job.stop(0)


@native
async def test_blocked_after_a_write_means_that_the_input_was_taken(start):
    run = await start("stty -echo; echo ready; while read -r line; do echo $line; done")
    await settled(run)
    for number in range(500):
        run.job.write(b"%d\r" % number)
        while run.job.input_state().reading is not Reading.BLOCKED:
            pass
        run.job.drain()
        assert run.text.endswith(f"\n{number}\n")


@native
async def test_a_poll_is_still_seen_after_a_suspension(start):
    run = await start(python(WAITER + POLL + "p.poll(300_000)"))
    await run.reads(Reading.BLOCKED)
    os.kill(run.job.pid, signal.SIGSTOP)
    await run.reads(Reading.SUSPENDED)
    os.kill(run.job.pid, signal.SIGCONT)
    await run.reads(Reading.BLOCKED)


@native
async def test_a_shell_with_a_suspended_job_is_not_itself_suspended(start):
    run = await start("PS1=ready bash --norc -i")
    run.job.write(b"sleep 300\r")
    await run.runs("sleep")
    run.job.write(b"\x1a")
    await run.shows("Stopped.*\nready|Stopped.*\n.*ready")
    for _ in range(50):
        run.job.write(b"\r")
        while (reading := run.job.input_state().reading) is not Reading.BLOCKED:
            assert reading is Reading.BUSY
            run.job.drain()


@native
@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed")
async def test_a_program_held_by_a_debugger_is_not_suspended(start):
    run = await start("gdb -q -nx -iex 'set debuginfod enabled off' -ex starti -ex 'echo ready' /bin/true")
    assert (await settled(run)).reading is Reading.POLLING
    await run.runs("true")


@pytest.mark.parametrize("backend", ["portable"])
async def test_the_portable_back_end_knows_only_of_unread_input(start):
    run = await start("read -p ready; sleep 300")
    assert (await settled(run)).reading is Reading.UNKNOWN
    run.job.write(b"taken\rnot taken\r")
    await run.runs("sleep")
    assert run.job.input_state().reading is Reading.BUSY


async def test_a_suspended_job_is_reported(start):
    typed, piped = await start("sleep 300"), await start("kill -STOP $$", PIPES)
    await typed.runs("sleep")
    typed.job.write(b"\x1a")
    await typed.reads(Reading.SUSPENDED)
    await piped.reads(Reading.SUSPENDED)


async def test_the_modes_are_reported(start):
    hidden = await settled(await start("read -s -p ready"))
    raw = await settled(await start("stty raw; echo ready; cat"))
    assert (hidden.canonical, hidden.echo, raw.canonical, raw.echo) == (True, False, False, True)


async def test_work_and_its_cost_are_reported(start):
    run = await start(python("data = b'x' * 50_000_000\nwhile True: pass") + "; true")
    await until(lambda: run.job.input_state().working)
    await until(lambda: (usage := run.job.usage()).cpu_seconds > 0.05 and usage.memory_bytes > 50_000_000)
    assert [each.name for each in run.job.processes()] == ["bash", os.path.basename(sys.executable)]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
@pytest.mark.parametrize("sock_diag", [True, False])
async def test_only_the_jobs_listening_sockets_are_ports(start, address, sock_diag, monkeypatch):
    if not any(each.address == address for card in psutil.net_if_addrs().values() for each in card):
        pytest.skip(f"this system has no {address}")
    if not sock_diag:
        monkeypatch.setattr(linux_facts, "_BY_FAMILY", 999)
    server = python(
        f"import socket; s = socket.socket(socket.AF_INET6 if ':' in '{address}' else socket.AF_INET)\n"
        f"s.bind(('{address}', 0)); print('port', s.getsockname()[1])\n"
        "input(); s.listen(); print('ready'); input()"
    )
    with socket.create_server(("127.0.0.1", 0)):
        run = await start(f"{server}; true")
        port = int((await run.shows(r"port (\d+)\n"))[1])
        assert run.job.ports() == ()
        run.job.write(b"\r")
        await run.shows("ready")
        assert run.job.ports() == (Port(port, address),)
