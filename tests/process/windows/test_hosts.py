import asyncio
import json
import os
import subprocess
import sys

import psutil
import pytest
import win32security
from process.rig import until

from bgterm import Session
from bgterm.process import local_socket
from bgterm.process.spawner import open_spawner
from bgterm.process.windows import pipes, security
from bgterm.results import State
from bgterm.settings import Settings

SLEEPER = "print('pid=%d;' % child(creationflags=subprocess.DETACHED_PROCESS).pid); time.sleep(600)"


def bgterm(*arguments):
    command = [sys.executable, "-m", "bgterm", *arguments]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8")


def pid_in(text):
    return int(text.rpartition("pid=")[2].partition(";")[0])


def allowed(descriptor):
    entries = descriptor.GetSecurityDescriptorDacl()
    sids = (entries.GetAce(index)[2] for index in range(entries.GetAceCount()))
    return set(map(win32security.ConvertSidToStringSid, sids))


@pytest.fixture
def host(tmp_path):
    """Starts a host that speaks JSON lines. It has `ask`, and its logs are under `tmp_path`."""
    started = []

    def starting(*arguments):
        env = {**os.environ, "TMPDIR": str(tmp_path)}
        process = subprocess.Popen([sys.executable, "-m", *arguments], stdin=-1, stdout=-1, env=env)
        started.append(process)

        def ask(**message):
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()
            if "id" in message:
                replies = map(json.loads, process.stdout)
                return next(reply for reply in replies if reply.get("id") == message["id"])["result"]

        process.ask = ask
        return process

    yield starting
    for process in started:
        process.kill()
        process.communicate()


async def test_the_library_answers_a_prompt_and_removes_its_logs(python):
    async with Session() as session:
        asked = await session.start(python("print('Hi', input('Name? '))"), wait_ms=30_000)
        assert asked.terminal.prompt.line == "Name?"
        await session.write("term-1", "Ada", press_enter=True, until="exit", wait_ms=60_000)
        (info,) = session.list()
        assert info.state is State.DONE
        with open(info.logs[0], "rb") as log:
            assert b"Ada" in log.read()
    assert not os.path.exists(os.path.dirname(info.logs[0]))


def test_doctor_finds_nothing_wrong():
    assert "ok   bgterm: a terminal runs" in bgterm("doctor").stdout


async def test_shell_commands_reach_their_session(python):
    try:
        started = bgterm("start", "-s", "one", "--pattern", r"pid=\d+;", "--wait-ms=60000", python(SLEEPER))
        assert started.returncode == 0, started.stderr
        pid = pid_in(bgterm("logs", "-s", "one", "term-1").stdout)
        assert bgterm("sessions").stdout.startswith("one (shell, 1 of 1 running")
        assert "term-1" in bgterm("ps").stdout
        failed = bgterm("start", "-s", "one", "--until=exit", "--no-pty", python("sys.exit('✓ 日本')"))
        assert failed.returncode == 1 and "✓ 日本" in failed.stdout, failed.stderr
    finally:
        ended = bgterm("shutdown", "-s", "one")
    assert "Terminals stopped: 1" in ended.stdout
    assert bgterm("sessions").stdout == "No live sessions.\n"
    await until(lambda: pid not in psutil.pids())


async def test_mcp_serves_a_terminal_and_a_killed_engine_leaves_nothing(host, python, tmp_path):
    server = host("bgterm", "mcp")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    server.ask(jsonrpc="2.0", id=1, method="initialize", params=hello)
    server.ask(jsonrpc="2.0", method="notifications/initialized")
    arguments = {"command": python(SLEEPER), "pattern": r"pid=\d+;", "wait_ms": 50_000}
    params = {"name": "start_terminal", "arguments": arguments}
    pid = pid_in(server.ask(jsonrpc="2.0", id=2, method="tools/call", params=params)["content"][0]["text"])
    (about,) = json.loads(bgterm("sessions", "--json").stdout)
    assert pid in psutil.pids() and list(tmp_path.glob("bgterm-*/*"))
    psutil.Process(about["pid"]).kill()
    await until(lambda: pid not in psutil.pids() and not list(tmp_path.glob("bgterm-*")))
    assert local_socket.live_names() == []


async def test_the_pi_bridge_serves_until_its_input_ends(host, python, tmp_path):
    bridge = host("bgterm.hosts.pi.bridge", "terminal", "1")
    arguments = {"command": python(SLEEPER), "pattern": r"pid=\d+;", "wait_ms": 50_000}
    pid = pid_in(bridge.ask(id=1, op="call", body={"name": "start_terminal", "arguments": arguments})["text"])
    assert pid in psutil.pids()
    bridge.stdin.close()
    assert bridge.wait() == 0
    await until(lambda: pid not in psutil.pids())
    assert not list(tmp_path.glob("bgterm-*"))


async def test_a_start_sweeps_abandoned_log_folders_only(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    for name in ("bgterm-0123456789abcdef", "bgterm-notes"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
    first, second = open_spawner(Settings()), open_spawner(Settings())
    left = {str(path) for path in tmp_path.iterdir()}
    await asyncio.gather(first.close(), second.close())
    assert left == {first.folder, second.folder, str(tmp_path / "bgterm-notes")}


async def test_only_this_user_may_open_the_log_folder(spawner, real_windows):
    descriptor = win32security.GetFileSecurity(spawner.folder, win32security.DACL_SECURITY_INFORMATION)
    assert allowed(descriptor) == {security.user()}


def test_only_this_user_may_open_a_pipe():
    handle = pipes.create(pipes.fresh_address(), first=True)
    kind, part = win32security.SE_KERNEL_OBJECT, win32security.DACL_SECURITY_INFORMATION
    assert allowed(win32security.GetSecurityInfo(handle, kind, part)) == {security.user()}


def test_a_pipe_that_exists_is_not_joined(real_windows):
    pipes.create(address := pipes.fresh_address(), first=True)
    with pytest.raises(PermissionError):
        pipes.create(address, first=True)


async def test_a_name_has_one_session_and_is_free_once_that_stops_listening():
    async def echo(reader, writer):
        writer.write(await reader.readline())
        await writer.drain()
        writer.close()

    async def visit(line):
        reader, writer = await local_socket.open_streams("name", 1 << 22)
        writer.write(line)
        answer = await reader.read()
        writer.close()
        return answer

    for _ in range(2):
        stop = await local_socket.serve("name", echo, 1 << 22)
        assert await local_socket.serve("name", echo, 1 << 22) is None
        for line in (b"short\n", b"x" * (1 << 20) + b"\n"):
            assert await asyncio.to_thread(local_socket.live_names) == ["name"]
            assert await visit(line) == line
        stop()
        assert local_socket.connect("name") is None
