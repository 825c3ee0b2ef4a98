"""`hold` keeps a run open for a job's result, and gives way to the person at once."""

import pytest
from support.pihost import Reply, call, say
from support.pijobs import DOCK, command, copies, notices, release, run, start


def held(pi, *later, **options):
    return pi(start(hold=True), say("my last word"), *later, **options)


def settled(rpc):
    return [event for event in rpc.events if event["type"] == "agent_settled"]


def test_a_one_shot_run_waits_for_a_held_job_and_is_woken_once(pi):
    job = call("start_terminal", command="sleep 1; echo packaged; exit 4", hold=True, wait_ms=0)
    host = pi(job, say("my last word"), say("it failed"))
    result = host.run_print("go")
    assert (result.returncode, result.stdout.strip(), result.stderr) == (0, "it failed", "")
    _, _, last = host.model.requests
    assert "exit 4" in notices(last)[0]
    assert host.leftovers() == []


def test_a_one_shot_run_without_a_hold_ends_and_leaves_nothing(pi):
    host = pi(start(), say("bye"))
    assert host.run_print("go").stdout.strip() == "bye"
    assert host.leftovers() == []


def test_a_held_run_settles_only_after_the_result(pi):
    host = held(pi, say("seen"))
    rpc = host.rpc()
    rpc.prompt("go")
    rpc.wait_event("turn_end", lambda event: not event["toolResults"])
    assert rpc.command("get_state")["isStreaming"]
    release(host)
    rpc.wait_event("agent_settled")
    assert (copies(host.model.requests[2]), len(settled(rpc))) == (1, 1)


@pytest.mark.parametrize("behaviour", ["steer", "followUp"])
def test_a_message_ends_every_hold_and_the_result_still_comes(pi, behaviour):
    host = held(pi, say("answered"), say("seen"))
    rpc = host.rpc()
    rpc.prompt("go")
    rpc.wait_event("turn_end", lambda event: not event["toolResults"])
    rpc.prompt("hello", streamingBehavior=behaviour)
    rpc.wait_event("agent_settled")
    assert host.model.requests[2].texts("user")[-1] == "hello"
    release(host)
    assert copies(host.model.wait_requests(4)) == 1


def test_term_stop_ends_a_hold_with_no_message(pi):
    host = held(pi)
    rpc = host.rpc()
    rpc.prompt("go")
    rpc.wait_event("turn_end", lambda event: not event["toolResults"])
    command(rpc, "/term stop term-1")
    rpc.wait_event("agent_settled")
    assert len(host.model.requests) == 2


@pytest.mark.parametrize("mode", ["fullscreen", "regular"])
def test_escape_ends_a_hold_for_good_and_the_job_runs_on(pi, mode):
    host = held(pi, say("answered"), say("seen"))
    tui = host.tui(mode=mode)
    tui.submit("go")
    tui.wait_text("my last word")
    tui.wait_text("held")
    tui.keys("Escape")
    tui.wait_text("held", gone=True)
    tui.wait_text(DOCK)
    tui.submit("next")
    tui.wait_text("answered")
    release(host)
    tui.wait_text("seen")
    assert [copies(request) for request in host.model.requests] == [0, 0, 0, 1]


def test_a_typed_message_ends_a_hold_in_the_tui(pi):
    host = held(pi, say("answered"))
    tui = host.tui()
    tui.submit("go")
    tui.wait_text("my last word")
    tui.submit("hello")
    tui.wait_text("answered")
    tui.wait_text(DOCK)
    assert host.model.requests[-1].texts("user")[-1] == "hello"


def test_a_hold_does_not_put_off_a_retry(pi):
    retry = {"enabled": True, "baseDelayMs": 1, "provider": {"maxRetries": 0}}
    host = pi(
        start(hold=True), Reply("overloaded", status=503), say("ok"), say("seen"), settings={"retry": retry}
    )
    rpc = host.rpc()
    rpc.prompt("go")
    host.model.wait_requests(3)
    release(host)
    rpc.wait_event("agent_settled")
    assert copies(host.model.requests[3]) == 1


def test_a_hold_that_runs_out_tells_the_model(pi):
    host = held(pi, say("seen"), env={"BGTERM_HOLD_MS": "200"})
    run(host.rpc())
    (notice,) = notices(host.model.requests[2])
    assert "hold" in notice and "term-1" in notice
