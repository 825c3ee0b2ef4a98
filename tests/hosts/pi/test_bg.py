"""The `bg` tool set in Pi: its fixed lines, details, message and widget."""

import os
import re
import signal

import pytest
from support.agent import eventually
from support.pihost import call, calls, say
from support.pijobs import (
    answer,
    command,
    custom_messages,
    docks,
    gated,
    notices,
    release,
    run,
    wait_all_ended,
    written_pid,
)

BG = {"BGTERM_TOOLS": "bg"}


def bg_start(name="a", status=0):
    return call("bg_start", command=gated(name, status), title=f"job\n{name}")


def details(rpc):
    """Each tool result's details, without those that the extension keeps for itself."""
    ends = [event["result"]["details"] for event in rpc.events if event["type"] == "tool_execution_end"]
    return [{key: each[key] for key in each.keys() - {"card", "lastTerminal", "ifLast"}} for each in ends]


@pytest.mark.parametrize(
    ("variable", "file", "first"),
    [
        (" BG ", "", "bg_start"),
        ("", "\ufeff# mine\r\nTools = 'bg'\r\n", "bg_start"),
        ("terminal", 'tools="bg"', "start_terminal"),
    ],
    ids=["variable", "file", "variable over file"],
)
def test_the_tools_setting_chooses_the_set(pi, variable, file, first):
    host = pi(call(first, command="true", title="t"), env={"BGTERM_TOOLS": variable})
    config = host.root / "home/.config/bgterm/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text(file)
    host.run_print("go")
    tools = host.model.requests[0].tools
    assert tools.keys() & {"bg_start", "start_terminal"} == {first}
    assert ("bt-1" if first == "bg_start" else "term-1") in answer(host.model.requests[1])


def test_result_lines_and_details(pi):
    steps = [call("bg_list"), bg_start(), call("bg_status", id="bt-1"), call("bg_list")]
    steps += [call("bg_kill", ids=["bt-1", "bt-1"]), call("bg_kill", ids=["bt-1"])]
    host = pi(*steps, call("bg_status", id="bt-5"), call("bg_kill", ids=[]), env=BG)
    rpc = host.rpc()
    run(rpc)
    last = host.model.requests[-1]
    none, started, status, listed, killed, again, unknown, empty = last.texts("tool")
    pid = details(rpc)[1]["pid"]
    line = rf'bt-1 \[running\] "job a" \(pid {pid}, \d+s, exit -, {host.cwd}, stdout 0B, stderr 0B\)'
    assert none == "No background terminals."
    assert started.startswith(f'Started background terminal bt-1 "job a" (pid {pid}, {host.cwd}).\n')
    assert re.fullmatch(line + r"\nstdout: \(empty\)\nstderr: \(empty\)", status) and re.fullmatch(
        line, listed
    )
    assert killed == 'Killed bt-1 "job a" (SIGTERM).'
    assert again == 'bt-1 "job a" was already killed (SIGTERM).'
    assert "Known ids: bt-1" in unknown and "empty" in empty
    assert details(rpc)[1:5] == [
        {"id": "bt-1", "title": "job a", "cwd": str(host.cwd), "pid": pid},
        {"id": "bt-1", "status": "running", "pid": pid},
        {"terminals": [{"id": "bt-1", "title": "job a", "status": "running", "pid": pid}]},
        {"results": [{"id": "bt-1", "title": "job a", "status": "killed", "killed": True}]},
    ]
    assert notices(last) == []


def test_the_message_and_the_status_keep_their_bounds(pi):
    job = call(
        "bg_start",
        command="until [ -e a ]; do sleep 0.02; done; cat; seq 5000; seq 900 >&2; exit 1",
        title="t",
    )
    host = pi(job, say("ok"), call("bg_status", id="bt-1"), env=BG)
    rpc = host.rpc()
    run(rpc)
    release(host)
    rpc.wait_event("agent_settled")
    last = host.model.requests[-1]
    for text, most in ((notices(last)[0], (40, 20)), (answer(last), (400, 200))):
        out, err = (
            part.split("\n</program-output>")[0].split() for part in text.split("<program-output>")[1:]
        )
        assert (out[-1], err[-1]) == ("5000", "900")
        assert most[0] - 2 <= len(out) <= most[0] and most[1] - 2 <= len(err) <= most[1]
        log = re.search(r"\[stdout truncated: showing last \S+ of \S+\. Full log: (.+)\]", text)[1]
        with open(log) as file:
            assert len(file.readlines()) == 5000
    (message,) = custom_messages(rpc)
    assert message["customType"] == "background-terminal-result"
    assert message["details"].items() >= {"id": "bt-1", "status": "failed", "exitCode": 1}.items()


def test_a_status_of_an_ended_terminal_is_its_delivery(pi):
    def after_its_end(_request):
        eventually(lambda: docks(rpc))
        release(host)
        wait_all_ended(rpc)
        return call("bg_status", id="bt-1")

    host = pi(bg_start(), after_its_end, say("ok"), env=BG)
    rpc = host.rpc()
    run(rpc)
    _, _, last = host.model.requests
    assert "result-a" in answer(last) and notices(last) == []


def test_an_aborted_kill_goes_on_and_the_ending_still_arrives(pi):
    job = call(
        "bg_start",
        command="trap 'echo $$ > termed' TERM; echo $$ > pid; while :; do sleep 0.05; done",
        title="t",
    )
    patient = BG | {"BGTERM_GRACE_MS": "50000"}
    host = pi(job, lambda _: written_pid(host) and call("bg_kill", ids=["bt-1"]), env=patient)
    rpc = host.rpc()
    rpc.prompt("go")
    written_pid(host, "termed")
    rpc.abort()
    rpc.wait_event("agent_settled")
    os.kill(written_pid(host), signal.SIGKILL)
    eventually(lambda: custom_messages(rpc))
    rpc.prompt("next", streamingBehavior="followUp")
    eventually(lambda: host.model.requests[-1].texts("user")[-1] == "next")
    last = host.model.requests[-1]
    (notice,) = notices(last)
    assert "kill wait was aborted" in answer(last) and "was killed (SIGKILL)" in notice


def test_the_widget_is_set_only_when_the_count_changes(pi):
    chatty = call("bg_start", command="until [ -e b ]; do echo chunk; done", title="chatty")
    host = pi(calls(bg_start(), chatty), env=BG)
    rpc = host.rpc()
    run(rpc)
    two, one = (
        ["■ 2 background terminals running • /ps to view"],
        ["■ 1 background terminal running • /ps to view"],
    )
    eventually(lambda: two in docks(rpc))
    assert command(rpc, "/ps").startswith('bt-1 [running] "job a"')
    release(host, "a")
    eventually(lambda: docks(rpc)[-1] == one)
    release(host, "b")
    wait_all_ended(rpc)
    assert docks(rpc)[docks(rpc).index(two) :] == [two, one, None]
    assert {event["widgetKey"] for event in rpc.events if "widgetKey" in event} == {"background-terminals"}


def test_a_terminal_that_the_person_started_can_be_looked_at(pi):
    host = pi(call("bg_status", id="bt-1"), env=BG)
    rpc = host.rpc()
    command(rpc, "/term start echo $((6 * 7))")
    eventually(lambda: "[done]" in command(rpc, "/ps"))
    run(rpc)
    assert answer(host.model.requests[1]).count("\n42\n") == 1
