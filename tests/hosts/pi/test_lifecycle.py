"""However Pi's session or the engine ends, nothing is left and the model hears the truth."""

import os
import signal
import subprocess
import sys

import psutil
import pytest
from support.agent import PATIENCE, alive, eventually
from support.pihost import call, calls, say
from support.pijobs import (
    answer,
    command,
    docks,
    engine_of,
    logs,
    notices,
    release,
    run,
    start,
    ui_requests,
    written_pid,
)

STUBBORN = call(
    "start_terminal",
    command="echo up; setsid bash -c 'trap \"\" TERM HUP; echo $$ > pid; sleep 600' & wait",
    pattern="up",
)
QUICK_STOP = {"BGTERM_GRACE_MS": "100"}


def fork(rpc):
    rpc.command("fork", entryId=rpc.command("get_fork_messages")["messages"][-1]["entryId"])


ENDINGS = {
    "new": lambda rpc: rpc.command("new_session"),
    "resume": lambda rpc: rpc.command("switch_session", sessionPath=rpc.command("get_state")["sessionFile"]),
    "fork": fork,
    "quit": lambda rpc: rpc.close(),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_end_of_a_session_stops_everything_and_removes_the_logs(pi, ending):
    host = pi(STUBBORN, say("ok"), env=QUICK_STOP)
    rpc = host.rpc()
    run(rpc)
    pid = written_pid(host)
    assert logs(host) and eventually(lambda: docks(rpc))
    ENDINGS[ending](rpc)
    assert not alive(pid) and not logs(host)
    if ending != "quit":
        assert docks(rpc)[-1] is None
        assert command(rpc, "/ps") == "No background terminals."
    assert (len(host.model.requests), rpc.stderr) == (2, "")


@pytest.mark.parametrize("ending", ["resume", "fork"])
def test_an_id_that_only_a_notice_named_is_not_used_again(pi, ending):
    quick = call("start_terminal", command="true", until="exit")
    host = pi(quick, start(wait_ms=60_000, until="exit"), say("seen"), say("ok"), quick, say("ok"))
    rpc = host.rpc()
    rpc.prompt("go")
    eventually(lambda: any("term-2" in "".join(dock or []) for dock in docks(rpc)))
    rpc.abort()
    rpc.wait_event("agent_settled")
    release(host)
    rpc.wait_event("agent_settled")
    run(rpc, "more")
    ENDINGS[ending](rpc)
    run(rpc)
    last = host.model.requests[-1]
    assert "term-2" in notices(last)[0] and answer(last).startswith("term-3 ")


@pytest.mark.parametrize("ending", ["resume", "fork"])
def test_the_model_is_told_once_what_ended_with_the_session(pi, ending):
    done = call("start_terminal", command="true", until="exit")
    host = pi(done, start(), say("ok"), say("ok"), say("told"), say("ok"), say("ok"))
    rpc = host.rpc()
    run(rpc)
    run(rpc, "more")
    ENDINGS[ending](rpc)
    run(rpc)
    run(rpc)
    ENDINGS["resume"](rpc)
    run(rpc)
    (notice,) = notices(host.model.requests[-1])
    assert "term-2" in notice and "no longer run" in notice and "term-1" not in notice
    assert notices(host.model.requests[-3]) == [notice]


@pytest.mark.parametrize("source", [os.devnull, __file__], ids=["null", "file"])
def test_the_bridge_ends_with_an_input_that_is_no_pipe(source):
    with open(source, "rb") as stdin:
        argv = [sys.executable, "-m", "bgterm.hosts.pi.bridge", "terminal", "1"]
        ended = subprocess.run(argv, stdin=stdin, capture_output=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stderr) == (0, b"")


def test_reload_stops_everything_and_the_tools_work_again(pi, extension):
    marking = """
        bgterm(pi);
        const mark = () => process.getBuiltinModule("fs").writeFileSync("settled", "");
        pi.on("agent_settled", () => void setTimeout(mark));"""
    quick = call("start_terminal", command="echo $((6*7))", until="exit")
    host = pi(STUBBORN, say("first"), quick, say("second"), env=QUICK_STOP, extensions=[extension(marking)])
    tui = host.tui()
    tui.submit("go")
    eventually((host.cwd / "settled").exists)  # Pi refuses /reload during a run.
    pid = written_pid(host)
    tui.submit("/reload")
    tui.wait_text("Reloaded")
    assert not alive(pid) and not logs(host)
    tui.submit("again")
    tui.wait_text("second")
    assert "42" in answer(host.model.requests[-1])
    assert "term-1" in notices(host.model.requests[-2])[0]
    assert "term-2" in answer(host.model.requests[-1]), "the transcript still has a term-1"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_a_killed_pi_leaves_nothing(pi, number):
    host = pi(STUBBORN, say("ok"), env=QUICK_STOP)
    rpc = host.rpc()
    run(rpc)
    pid, engine = written_pid(host), engine_of(rpc.process.pid)
    rpc.process.send_signal(number)
    eventually(lambda: not alive(pid) and not alive(engine.pid) and not logs(host) and not host.leftovers())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_when_the_engine_dies_the_model_is_told_once_and_ids_go_on(pi, number):
    done = call("start_terminal", command="true", until="exit")
    host = pi(calls(done, STUBBORN), say("ok"), start(), say("restarted"), say("ok"), env=QUICK_STOP)
    rpc = host.rpc()
    run(rpc)
    pid = written_pid(host)
    eventually(lambda: docks(rpc))
    engine_of(rpc.process.pid).send_signal(number)
    rpc.wait_event("agent_settled")
    assert None in docks(rpc) and number.name in ui_requests(rpc, "notify")[0]["message"]
    run(rpc)
    last = host.model.requests[-1]
    (notice,) = notices(last)
    assert "term-2" in notice and "term-1" not in notice
    assert "term-3" in answer(last)
    eventually(lambda: not alive(pid))


def test_an_engine_that_dies_in_a_call_or_a_hold_blocks_nothing(pi):
    host = pi(start(hold=True), call("read_terminal", id="term-1", until="exit"), start(hold=True), say("ok"))
    rpc = host.rpc()
    rpc.prompt("go")
    rpc.wait_event("tool_execution_start", lambda event: event["toolName"] == "read_terminal")
    engine_of(rpc.process.pid).kill()
    rpc.wait_event("turn_end", lambda event: not event["toolResults"])
    engine_of(rpc.process.pid).kill()
    rpc.wait_event("agent_settled")
    told = notices(host.model.requests[-1])
    assert [sum(id in text for text in told) for id in ("term-1", "term-2")] == [1, 1]


def test_a_suspended_engine_does_not_hang_escape(pi):
    host = pi(start(), call("read_terminal", id="term-1", until="exit"))
    rpc = host.rpc()
    rpc.prompt("go")
    rpc.wait_event("tool_execution_start", lambda event: event["toolName"] == "read_terminal")
    engine = engine_of(rpc.process.pid)
    engine.suspend()
    try:
        rpc.abort()
        assert rpc.wait_event("agent_settled")["aborted"]
    finally:
        engine.resume()


def test_the_engine_starts_only_on_first_use(pi):
    rpc = pi(say("hello")).rpc()
    run(rpc)
    assert psutil.Process(rpc.process.pid).children() == []
