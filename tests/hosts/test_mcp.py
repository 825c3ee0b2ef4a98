import asyncio
import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from contextlib import contextmanager

import pytest
from mcp import Client, StdioServerParameters
from support.agent import GATE, PYTHON, SERVER, alive, eventually, number_after, open_gate, output_of

ARGV = [sys.executable, "-m", "bgterm", "mcp"]


@pytest.fixture
async def client(tmp_path):
    parameters = StdioServerParameters(command=ARGV[0], args=ARGV[1:], cwd=tmp_path, env=dict(os.environ))
    async with Client(parameters) as client:
        yield client


async def ask(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return result.content[0].text


async def test_annotations_tell_the_truth(client):
    hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert [name for name in hints if hints[name].read_only_hint] == ["read_terminal", "list_terminals"]
    assert [name for name in hints if hints[name].open_world_hint] == ["start_terminal", "write_terminal"]
    assert hints["stop_terminal"].destructive_hint


async def test_a_server_is_started_used_and_stopped(client):
    port = number_after(
        "listening on 127.0.0.1:", await ask(client, "start_terminal", command=SERVER, until="port")
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}/?a"
    ) as page:
        assert page.status == 200
    assert '"GET /?a HTTP/1.1" 200' in await ask(client, "read_terminal", id="term-1", pattern="GET.* 200")
    assert await ask(client, "stop_terminal", ids=["term-1"]) == "term-1 killed, SIGTERM."
    socket.create_server(("127.0.0.1", port)).close()


async def test_a_python_repl(client):
    assert ">>>" in await ask(client, "start_terminal", command=f"{PYTHON} -q", wait_ms=30_000)
    answer = await ask(client, "write_terminal", id="term-1", input="6*7", press_enter=True, wait_ms=30_000)
    assert "\n42\n>>>" in answer
    assert "done, exit 0" in await ask(client, "write_terminal", id="term-1", keys=["ctrl+d"], until="exit")


async def test_a_failing_build(client, tmp_path):
    (tmp_path / "broken.py").write_text("def f(:\n")
    command = f"seq 5000; {PYTHON} -m py_compile broken.py; status=$?; seq 5000; exit $status"
    answer = await ask(client, "start_terminal", command=command, until="exit")
    assert answer.startswith("term-1 failed, exit 1") and "def f(:" in answer and "SyntaxError" in answer


async def test_a_bad_call_is_a_tool_error_and_the_session_goes_on(client):
    for tool, arguments in [("start_terminal", {"command": 5}), ("read_terminal", {"id": "x"}), ("nope", {})]:
        assert (await client.call_tool(tool, arguments)).is_error
    assert "exit 0" in await ask(client, "start_terminal", command="true", until="exit")


async def test_a_long_wait_reports_progress_and_survives_cancellation(client, tmp_path):
    progressed = asyncio.Event()

    async def on_progress(*_):
        progressed.set()

    arguments = {"command": f"{GATE}; echo survived", "until": "exit"}
    waiting = asyncio.create_task(
        client.call_tool("start_terminal", arguments, progress_callback=on_progress)
    )
    await progressed.wait()
    waiting.cancel()
    await asyncio.wait([waiting])
    open_gate(tmp_path)
    answers = []
    while "[bgterm]" not in "".join(answers):
        answers.append(await ask(client, "list_terminals"))
    assert output_of(answers[-1]) == "survived"
    assert "[bgterm]" not in await ask(client, "list_terminals")


async def test_a_wait_is_clamped_below_the_clients_limit(client):
    assert "clamped to 55000" in await ask(client, "start_terminal", command="true", wait_ms=120_000)


@contextmanager
def raw_server(tmp_path):
    """For what the SDK's client will not do: signals, late cancellations, thread ids."""
    with subprocess.Popen(
        ARGV, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=tmp_path, text=True
    ) as server:

        def send(method, params, id=None):
            message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
            print(json.dumps(message), file=server.stdin, flush=True)
            while id and "id" not in (reply := json.loads(server.stdout.readline())):
                pass
            return id and reply["result"]

        def call(id, name, thread="", **arguments):
            params = {"name": name, "arguments": arguments, "_meta": {"threadId": thread}}
            return send("tools/call", params, id)["content"][0]["text"]

        about = {"name": "test", "version": "1"}
        send("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about}, "init")
        send("notifications/initialized", {})
        yield server, send, call


def test_a_cancellation_that_crosses_its_answer_loses_nothing(tmp_path):
    with raw_server(tmp_path) as (_, send, call):
        call(1, "start_terminal", command="echo result", until="exit")
        send("notifications/cancelled", {"requestId": 1})
        later = call(2, "list_terminals") + call(3, "list_terminals") + call(4, "list_terminals")
    assert later.count("[bgterm]") == 1 and output_of(later) == "result"


def test_each_thread_sees_only_its_own_terminals(tmp_path):
    with raw_server(tmp_path) as (_, _, call):
        call(1, "start_terminal", "a", command="sleep 300", wait_ms=0)
        assert call(2, "list_terminals", "b") == "No terminals."
        assert call(3, "list_terminals", "a").startswith("term-1 running")


@pytest.mark.parametrize("ending", [None, signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_the_server(tmp_path, monkeypatch, ending):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    clear = "" if os.environ.get("BGTERM_BACKEND") == "portable" else "env -i"
    daemon = f"({clear} setsid nohup sleep 300 >&- 2>&- & echo pid=$!.)"
    command = f"trap '' HUP; sleep 300 & echo pid=$!; {daemon}; wait"
    with subprocess.Popen(["sleep", "300"]) as bystander, raw_server(tmp_path) as (server, _, call):
        try:
            pids = re.findall(r"pid=(\d+)", call(1, "start_terminal", command=command, pattern=r"\d\."))
            assert len(pids) == 2 and all(alive(int(pid)) for pid in pids) and os.listdir(tmp_path / "tmp")
            server.send_signal(ending) if ending else server.stdin.close()
            eventually(lambda: not any(alive(int(pid)) for pid in pids) and not os.listdir(tmp_path / "tmp"))
            assert bystander.poll() is None
        finally:
            bystander.kill()
