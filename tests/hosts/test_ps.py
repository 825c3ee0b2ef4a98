"""`bgterm ps` across sessions. Its views are tested beside Pi's, in pi/test_overlay.py."""

import json
import os
import re
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from mcp import Client, StdioServerParameters
from support.agent import GATE, alive, eventually, open_gate, soon
from support.pihost import Tui
from support.shell import BGTERM, bgterm

from bgterm.hosts import client
from bgterm.hosts.control import Control
from bgterm.process import local_socket


@pytest.fixture
def window(tmp_path_factory, tmp_path, monkeypatch):
    """Runs a command in tmux, by default `bgterm ps`. Shell sessions are ended afterwards."""
    monkeypatch.chdir(tmp_path)
    place = SimpleNamespace(root=tmp_path_factory.mktemp("t"), cwd=tmp_path, env=dict(os.environ))
    with ExitStack() as stack:

        def opening(*argv):
            tui = Tui(argv or [*BGTERM, "ps"], place, (100, 30))
            stack.callback(tui.close)
            return tui

        yield opening
    for about in client.live_sessions():
        if about.host == "shell":
            client.request(about.name, "shutdown", {})
            eventually(lambda about=about: not alive(about.pid))


def start(session, title):
    assert bgterm("start", "sleep 600", "--title", title, "--wait-ms", "0", "-s", session).returncode == 0


def test_it_waits_for_sessions_and_outlives_them(window):
    tui = window("sh", "-c", '"$@"; echo "status $?"; exec cat', "sh", *BGTERM, "ps")
    tui.wait_text("No background terminals yet.")
    start("one", "first job")
    tui.wait_text("first job")
    bgterm("shutdown", "-s", "one")
    tui.wait_text("bgterm start COMMAND")
    tui.keys("q")
    tui.wait_text("status 0")
    assert tui.tmux("display", "-p", "#{alternate_on} #{wrap_flag}").split() == ["0", "1"]


async def test_tab_goes_through_the_shell_and_mcp_sessions(window):
    start("one", "shell job")
    server = StdioServerParameters(command=sys.executable, args=["-m", "bgterm", "mcp"], env=dict(os.environ))
    async with Client(server) as agent:
        await agent.call_tool("start_terminal", {"command": "sleep 600", "title": "agent job", "wait_ms": 0})
        piped = bgterm("ps").stdout
        assert '"shell job"' in piped and '"agent job"' in piped
        tui = window(*BGTERM, "ps", "--session", "ONE")
        assert "agent job" not in tui.wait_text("shell job")
        tui.keys("Tab")
        tui.wait_text("agent job")
        tui.keys("x")
        tui.wait_text("killed")
        answers = [(await agent.call_tool("list_terminals", {})).content for _ in range(2)]
        assert [str(answer).count("[bgterm] term-1") for answer in answers] == [1, 0]
        tui.keys("BTab")
        tui.wait_text("shell job")


def test_typing_that_outlasts_its_session_stops_nothing_in_the_next(window):
    start("one", "doomed")
    start("two", "bystander")
    # No pause of a slow machine is to count as the person's.
    code = "import bgterm.hosts.cli as c, bgterm.ui.bindings as b; b._PAUSE_SECONDS = 600; c.main()"
    tui = window(sys.executable, "-c", code, "ps", "--session", "one")
    tui.wait_text("doomed")
    (doomed,) = [about.pid for about in client.live_sessions() if about.name == "one"]
    tui.keys("Enter", "x")
    os.kill(doomed, signal.SIGTERM)
    eventually(lambda: tui.write("x") or "bystander" in tui.screen())
    tui.keys("x", "Enter")
    assert "running" in tui.wait_text("go to the program").splitlines()[0]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_a_signal_gives_the_screen_back(window, number):
    tui = window("sh", "-c", '"$@"; echo "status $?"; exec cat', "sh", *BGTERM, "ps")
    tui.wait_text("No background terminals yet.")
    psutil.Process(tui.pid).children()[0].send_signal(number)
    tui.wait_text("status 0")
    assert tui.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").split() == ["0", "1"]


def test_the_clock_of_an_idle_view_goes_on(window):
    start("one", "job")
    tui = window()
    first = tui.wait_text("TITLE")
    eventually(lambda: re.search(r" \d+s ", tui.screen())[0] not in first)


def test_an_unknown_session_is_refused_with_the_live_ones(window):
    start("one", "job")
    refused = bgterm("ps", "-s", "two")
    assert (
        refused.returncode == 2
        and "No session named two" in refused.stderr
        and "one (shell" in refused.stderr
    )


def test_a_suspended_session_does_not_trap_the_person(window):
    start("one", "job")
    (about,) = client.live_sessions()
    tui = window()
    tui.wait_text("TITLE")
    os.kill(about.pid, signal.SIGSTOP)
    try:
        tui.wait_text("No background terminals yet.")
    finally:
        os.kill(about.pid, signal.SIGCONT)
    tui.wait_text("TITLE")


async def test_a_viewer_that_stops_reading_and_then_vanishes_costs_the_job_nothing(agent):
    control = Control(agent.session, "watched", "test", ".")
    await control.open()
    flood = "until [ -e done ]; do head -c 150000 /dev/urandom | base64 -w 1999; done"
    await agent.session.start(f"{flood}; seq 300000; {GATE}", wait_ms=0)
    (terminal,) = agent.session.terminals()
    with local_socket.connect("watched") as viewer:
        requests = [("view", {"look": {"size": [2000, 100]}}), ("input", {"keys": [{"name": "enter"}]})]
        for id, (op, body) in enumerate(requests):
            viewer.sendall(json.dumps({"id": id, "op": op, "body": body}).encode() + b"\n")

        def backlog():
            return sum(peer.writer.transport.get_write_buffer_size() for peer in control._visitors)

        await soon(lambda: backlog() > 1 << 16)
        stalled = backlog()
        Path("done").touch()
        assert (await agent.session.wait("term-1", pattern="^300000$")).match
        assert backlog() == stalled and terminal.output.size == (2000, 96)
    await soon(lambda: terminal.output.size == (120, 30))
    open_gate()
    assert "exit 0" in await agent.next_notice()
    control.close()
