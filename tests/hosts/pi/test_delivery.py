"""Each ending reaches the model once, judged by what the provider was sent."""

import shlex
import threading

import pytest
from support.agent import eventually
from support.pihost import Reply, call, calls, say
from support.pijobs import (
    DOCK,
    answer,
    command,
    copies,
    custom_messages,
    docks,
    engine_of,
    notices,
    release,
    run,
    start,
    ui_requests,
    wait_all_ended,
)
from support.shell import BGTERM
from support.toolchain import ROOT

NEVER = say("never", delay=600)


def after_ending(host_and_rpc, reply, *names):
    """A step during which the jobs end."""

    def step(_request):
        host, rpc = host_and_rpc()
        eventually(lambda: docks(rpc))
        release(host, *names)
        wait_all_ended(rpc)
        return reply

    return step


def test_an_idle_model_is_woken_once_and_never_told_again(pi):
    host = pi(start(status=3), say("started"), say("seen"), *[say("ok")] * 10, call("list_terminals"))
    rpc = host.rpc()
    run(rpc)
    release(host)
    rpc.wait_event("agent_settled")
    (notice,) = notices(host.model.requests[2])
    assert "term-1" in notice and "exit 3" in notice and "result-a" in notice
    for _ in range(11):
        run(rpc)
    last = host.model.requests[-1]
    assert (len(host.model.requests), notices(last)) == (15, [notice])
    assert "exit 3" in answer(last)
    assert [message["customType"] for message in custom_messages(rpc)] == ["terminal-notice"]


def test_a_busy_model_gets_all_results_together_before_its_run_settles(pi):
    host = pi(
        calls(start("a"), start("b")), after_ending(lambda: (host, rpc), say("bye"), "a", "b"), say("seen")
    )
    rpc = host.rpc()
    run(rpc)
    _, _, last = host.model.requests
    (notice,) = notices(last)
    assert "result-a" in notice and "result-b" in notice
    assert not [event for event in rpc.events if event["type"] == "queue_update"]


def test_a_run_does_not_settle_while_a_slow_engine_owes_it_a_result(pi):
    def stall(request):
        after_ending(lambda: (host, rpc), None)(request)
        engine = engine_of(rpc.process.pid)
        engine.suspend()
        threading.Timer(5, engine.resume).start()  # longer than two boundaries wait when nothing is owed
        return say("bye")

    host = pi(start(hold=True), stall, say("seen"))
    rpc = host.rpc()
    run(rpc)
    assert [copies(request) for request in host.model.requests] == [0, 0, 1]


def test_a_model_busy_with_other_tools_hears_at_its_next_request(pi):
    host = pi(start(), after_ending(lambda: (host, rpc), call("bash", command="true")), say("seen"))
    rpc = host.rpc()
    run(rpc)
    assert [copies(request) for request in host.model.requests] == [0, 0, 1]


def test_results_collected_by_waiting_cost_no_notice_and_no_turn(pi):
    waits = [call("read_terminal", id=f"term-{n}", until="exit") for n in (1, 2, 3, 4)]

    def end_all(_request):
        release(host, *"abcd")
        return waits[0]

    host = pi(calls(*map(start, "abcd")), end_all, *waits[1:], say("done"), say("again"))
    rpc = host.rpc()
    run(rpc)
    run(rpc)
    last = host.model.requests[-1]
    assert (len(host.model.requests), notices(last)) == (7, [])
    assert [copies(last, name) for name in "abcd"] == [1, 1, 1, 1]


def test_reading_a_running_terminal_is_short_and_does_not_suppress_its_result(pi):
    host = pi(start(), call("read_terminal", id="term-1"), say("waiting"), say("seen"))
    rpc = host.rpc()
    run(rpc)
    assert len(answer(host.model.requests[2])) < 120
    release(host)
    rpc.wait_event("agent_settled")
    assert [copies(request) for request in host.model.requests] == [0, 0, 0, 1]


def test_stop_terminal_and_term_stop_send_no_message(pi):
    host = pi(calls(start("a"), start("b")), call("stop_terminal", ids=["term-1"]), say("ok"), say("ok"))
    rpc = host.rpc()
    run(rpc)
    assert "killed" in answer(host.model.requests[2])
    assert "term-2" in command(rpc, "/term stop term-2")
    run(rpc)
    assert (len(host.model.requests), notices(host.model.requests[-1])) == (4, [])


def test_term_stop_keeps_the_result_of_a_terminal_that_had_already_ended(pi):
    def step(_request):
        eventually(lambda: docks(rpc) and "2 running" in docks(rpc)[-1][0])
        release(host)
        eventually(lambda: "1 running" in docks(rpc)[-1][0])
        assert "already ended" in command(rpc, "/term stop term-1 term-2")
        return say("bye")

    host = pi(calls(start("a"), start("b")), step, say("seen"))
    rpc = host.rpc()
    run(rpc)
    (notice,) = notices(host.model.requests[-1])
    assert "result-a" in notice and "term-2" not in notice


def test_a_result_does_not_push_aside_a_prompt_that_pi_is_still_taking_in(pi, extension):
    slow = """
        bgterm(pi);
        const fs = process.getBuiltinModule("fs");
        pi.on("input", async ({ text }) => {
          if (text !== "slow") return;
          fs.writeFileSync("a", "");
          while (!fs.existsSync("taken")) await new Promise((wake) => setTimeout(wake, 10));
        });"""
    host = pi(start(), say("started"), say("first", delay=0.5), say("second"), extensions=[extension(slow)])
    rpc = host.rpc()
    run(rpc)
    eventually(lambda: docks(rpc))
    rpc.send({"id": "slow", "type": "prompt", "message": "slow"})
    wait_all_ended(rpc)
    release(host, "taken")
    assert rpc.wait_event("response", lambda event: event["id"] == "slow")["success"]
    rpc.wait_event("agent_settled")
    last = host.model.requests[-1]
    assert "slow" in last.texts("user") and copies(last) == 1


def test_an_unattended_prompt_wakes_the_model(pi):
    asks = "until [ -e a ]; do sleep 0.02; done; read -p 'Go on? ' word; echo got-$word"
    write = call("write_terminal", id="term-1", input="yes", press_enter=True)
    host = pi(call("start_terminal", command=asks, title="asks", wait_ms=0), say("ok"), write, say("done"))
    run(host.rpc())
    release(host)
    last = host.model.wait_requests(4)
    assert "waiting for input" in notices(last)[0] and "got-yes" in answer(last)


@pytest.mark.parametrize("mode", ["fullscreen", "regular"])
@pytest.mark.parametrize(
    "busy", [NEVER, call("bash", command="touch busy; sleep 600")], ids=["reply", "tool"]
)
def test_escape_keeps_a_pending_result_and_starts_no_turn(pi, mode, busy):
    host = pi(start(), busy, say("after escape"))
    tui = host.tui(mode=mode)
    tui.submit("go")
    host.model.wait_requests(2)
    eventually(lambda: busy is NEVER or (host.cwd / "busy").exists())
    tui.wait_text(DOCK)
    release(host)
    tui.wait_text(DOCK, gone=True)
    tui.keys("Escape")
    tui.wait_text("result-a")
    tui.submit("next")
    last = host.model.wait_requests(3)
    assert (copies(last), last.texts("user")[-1]) == (1, "next")


def test_escape_ends_a_wait_but_not_the_job(pi):
    host = pi(start(), call("read_terminal", id="term-1", until="exit"), say("seen"))
    tui = host.tui()
    tui.submit("go")
    tui.wait_text("read_terminal")
    tui.keys("Escape")
    tui.wait_text("cancelled")
    tui.wait_text(DOCK)
    release(host)
    tui.wait_text("seen")
    assert copies(host.model.requests[2]) == 1


def test_an_answer_that_loses_the_race_with_escape_comes_back_as_a_notice(pi, extension):
    # Blocks Pi until the answer lies in the pipe, then aborts before Pi has read it.
    racer = extension("""
      const { execSync } = require("node:child_process");
      pi.on("tool_call", (event, ctx) => {
        if (event.toolName === "read_terminal") setTimeout(() => {
          execSync("touch a; " + process.env.AWAIT_ENDING);
          ctx.abort();
        }, 200);
      });""")
    await_ending = f"until {shlex.join(BGTERM)} sessions | grep -q '0 of 1 running'; do :; done"
    steps = start(), call("read_terminal", id="term-1", until="exit"), say("ok")
    host = pi(*steps, extensions=[ROOT, racer], env={"AWAIT_ENDING": await_ending})
    rpc = host.rpc()
    assert run(rpc)["aborted"]
    run(rpc, "next")
    last = host.model.requests[-1]
    assert "cancelled" in answer(last)
    assert (copies(last), len(notices(last)), len(host.model.requests)) == (1, 1, 3)


@pytest.mark.parametrize("retries", [True, False])
def test_a_result_pending_at_a_provider_error_arrives_once(pi, retries):
    broken = after_ending(lambda: (host, rpc), Reply("overloaded", status=503))
    retry = {"enabled": retries, "baseDelayMs": 1, "provider": {"maxRetries": 0}}
    host = pi(start(), broken, say("ok"), say("ok"), say("ok"), settings={"retry": retry})
    rpc = host.rpc()
    rpc.prompt("go")
    eventually(lambda: copies(host.model.requests[-1]) if host.model.requests else 0)
    eventually(lambda: not rpc.command("get_state")["isStreaming"])
    rpc.prompt("next", streamingBehavior="followUp")
    eventually(lambda: host.model.requests[-1].texts("user")[-1] == "next")
    assert copies(host.model.requests[-1]) == 1


def test_a_result_whose_own_request_fails_is_retried_and_not_doubled(pi):
    retry = {"enabled": True, "baseDelayMs": 1, "provider": {"maxRetries": 0}}
    host = pi(start(), say("ok"), Reply("overloaded", status=503), say("seen"), settings={"retry": retry})
    rpc = host.rpc()
    run(rpc)
    release(host)
    rpc.wait_event("agent_settled")
    assert [copies(request) for request in host.model.requests] == [0, 0, 1, 1]


@pytest.mark.parametrize("failure", ["throw new Error('refused')", "return"], ids=["thrown", "swallowed"])
def test_a_failed_delivery_is_shown_and_tried_again(pi, extension, failure):
    flaky = extension(f"""
      let sends = 0;
      const sendMessage = (message, options) => {{
        if (sends++) return pi.sendMessage(message, options);
        {"" if "throw" in failure else "pi.sendMessage({ customType: 'other', content: 'other' }, options);"}
        {failure};
      }};
      bgterm(new Proxy(pi, {{ get: (_, name) => (name === "sendMessage" ? sendMessage : pi[name]) }}));""")
    host = pi(start(), extensions=[flaky])
    rpc = host.rpc()
    run(rpc)
    release(host)
    eventually(lambda: copies(host.model.requests[-1]))
    assert "not delivered yet" in ui_requests(rpc, "notify")[0]["message"]
    rpc.prompt("next", streamingBehavior="followUp")
    eventually(lambda: host.model.requests[-1].texts("user")[-1] == "next")
    assert copies(host.model.requests[-1]) == 1


def test_another_extension_that_replaces_the_boundary_entries_loses_nothing(pi, extension):
    other = extension(
        'for (const name of ["turn_end", "agent_before_settle"]) pi.on(name, () => ({ entries: [] }));'
    )
    host = pi(start(), after_ending(lambda: (host, rpc), say("bye")), say("seen"), extensions=[ROOT, other])
    rpc = host.rpc()
    run(rpc)
    assert [copies(request) for request in host.model.requests] == [0, 0, 1]


def summarising(request):
    return not request.tools


def test_compaction_loses_no_result_and_reminds_once_of_what_runs(pi):
    ended = threading.Event()
    steps = iter([calls(start("a"), start("b")), say("started " * 30), say("seen"), call("list_terminals")])

    def script(request):
        if not summarising(request):
            return next(steps, say("ok"))
        if not ended.is_set():
            ended.set()
            eventually(lambda: docks(rpc) and "2 running" in docks(rpc)[-1][0])
            release(host, "a")
            eventually(lambda: "1 running" in docks(rpc)[-1][0])
        return say("summary")

    host = pi(*[script] * 12, settings={"compaction": {"keepRecentTokens": 10}})
    rpc = host.rpc()
    run(rpc)
    rpc.command("compact")
    rpc.wait_event("agent_settled")
    run(rpc, "next")
    last = host.model.requests[-1]
    assert copies(last) == 1
    assert sum("term-2" in text for text in notices(last)) == 1
    assert "term-2" in answer(last)


def compacting(pi, *steps):
    """A host whose steps are not used up by Pi's requests for a summary."""
    rest = iter(steps)

    def script(request):
        return say("summary") if summarising(request) else next(rest, say("ok"))

    return pi(*[script] * 10, settings={"compaction": {"keepRecentTokens": 10}})


def reminders(host):
    """How many reminders each of the model's own requests held."""
    assert any(map(summarising, host.model.requests))
    requests = [request for request in host.model.requests if not summarising(request)]
    return [sum("still run" in text for text in notices(request)) for request in requests]


@pytest.mark.parametrize("tokens", [0, 127_000], ids=["manual", "threshold"])
def test_the_reminder_alone_starts_no_turn(pi, tokens):
    host = compacting(pi, start(), Reply("started " * 30, tokens=tokens))
    rpc = host.rpc()
    run(rpc)
    if not tokens:
        rpc.command("compact")
    run(rpc, "next")
    run(rpc, "again")
    assert reminders(host) == [0, 0, 1, 1]


def test_compaction_in_mid_run_reminds_the_very_next_request(pi):
    host = compacting(
        pi, start(), Reply("thinking " * 30, call("bash", command="true").calls, tokens=127_000)
    )
    run(host.rpc())
    assert reminders(host) == [0, 0, 1]


def test_recovery_from_an_overflow_reminds_the_retried_request(pi):
    overflow = Reply("This request exceeds the context window", status=400)
    host = compacting(pi, start(), Reply("thinking " * 30, call("bash", command="true").calls), overflow)
    run(host.rpc())
    assert reminders(host) == [0, 0, 0, 1]
