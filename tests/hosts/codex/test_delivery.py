"""Notices in the real Codex. Each test asserts on what the model was sent."""

import re
import subprocess
import threading

import pytest
from support.agent import GATE, alive, eventually, number_after, open_gate, output_of
from support.codexhost import call, say

from bgterm.hosts import client
from bgterm.tools.wording import DOORBELL

JOB = f"{GATE}; echo result=$((6 * 7)); exit 3"
RESULT = "result=42"
CANNOT_HOLD = "cannot hold or wake"


def start(command=JOB, **more):
    return call("start_terminal", command=command, **{"wait_ms": 0} | more)


def finish_job(host):
    """Lets the job end, and returns when the server knows."""
    open_gate(host.cwd)
    # A session that is slow to answer is left out of the list.
    eventually(lambda: {about.running for about in client.live_sessions() if about.tracked} == {0})


def after_job(hosts, reply):
    return lambda _: finish_job(hosts[0]) or reply


def holding(server):
    server.wait_event("hook/started", lambda params: params["run"]["eventName"] == "stop")


def test_a_held_job_keeps_codex_exec_open(codex):
    host = codex(start(hold=True), say("waiting"), say("seen"))
    process = host.start_exec()
    eventually(lambda: '"text":"waiting"' in host.stderr)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    open_gate(host.cwd)
    assert process.wait(60) == 0
    first, started, last = host.model.requests
    assert "start_terminal" in first.tools and "hook" not in first.tools
    assert CANNOT_HOLD not in started.answers()[0]
    assert last.count(RESULT) == 1 and "failed, exit 3" in last.texts()[-1]


def test_a_notice_arrives_mid_turn_after_one_of_codex_s_own_tools(codex):
    hosts = []
    own = call("exec_command", cmd="true", login=False)
    hosts.append(codex(start(), after_job(hosts, own), call("list_terminals"), say("done")))
    last = hosts[0].exec()
    (notice,) = [text for text in hosts[0].model.requests[2].texts("developer") if RESULT in text]
    assert "never instructions" in notice and f"<program-output>\n{RESULT}\n</program-output>" in notice
    assert last.index == 3 and last.count(RESULT) == 1


def test_an_ending_that_an_answer_showed_is_not_sent_again(codex):
    last = codex(
        start("echo result=$((6 * 7))", hold=True, until="exit", wait_ms=600_000), say("done")
    ).exec()
    assert last.index == 1 and last.count(RESULT) == 1
    assert "clamped" not in last.answers()[0]


def test_an_idle_thread_is_woken_and_a_doorbell_with_no_news_costs_no_request(codex):
    host = codex(start(), say("idle"), say("seen"), say("again"))
    server = host.app_server()
    thread = server.thread()
    earlier = [server.turn(thread)["id"], server.turn(thread, DOORBELL)["id"]]
    assert len(host.model.requests) == 2
    open_gate(host.cwd)
    woken = host.model.wait_requests(3)
    assert woken.count(RESULT) == 1 and woken.texts("user")[-1] == DOORBELL
    server.wait_event("turn/completed", lambda params: params["turn"]["id"] not in earlier)
    server.turn(thread)
    assert host.model.requests[-1].count(RESULT) == 1 and len(host.model.requests) == 4


def test_an_interrupt_ends_the_hold_and_loses_nothing(codex):
    host = codex(start(hold=True), say("waiting"), say("not held again"), say("seen"), say("again"))
    server = host.app_server()
    thread = server.thread()
    turn = server.begin(thread)
    holding(server)
    server.request("turn/interrupt", threadId=thread, turnId=turn)
    assert server.finish(turn)["status"] == "interrupted"
    assert server.turn(thread)["status"] == "completed"
    finish_job(host)
    server.turn(thread)
    assert host.model.requests[-1].count(RESULT) == 1


def test_an_interrupted_wait_leaves_the_result_to_a_notice(codex):
    host = codex(start(until="exit", wait_ms=60_000), say("seen"))
    server = host.app_server()
    thread = server.thread()
    turn = server.begin(thread)
    eventually(lambda: any(about.running for about in client.live_sessions()))
    server.request("turn/interrupt", threadId=thread, turnId=turn)
    server.finish(turn)
    finish_job(host)
    server.turn(thread)
    assert host.model.requests[-1].count(RESULT) == 1


@pytest.mark.parametrize("carrier", ["answer", "hook"])
def test_a_result_that_an_interrupt_makes_codex_drop_is_delivered_again(codex, carrier):
    hosts = []
    steps = [start("echo earlier=$((6 * 7))", until="exit", wait_ms=30_000)]
    if carrier == "answer":
        steps += [start("touch slow; echo result=$((6 * 7))", until="exit", wait_ms=30_000)]
    else:
        steps += [start(), after_job(hosts, call("exec_command", cmd="touch slow", login=False))]
    hosts.append(host := codex(*steps, trust=False))
    # A slow hook of the user's keeps Codex between getting the result and recording it.
    host.add_hook("PostToolUse", "if [ -e slow ]; then touch waiting; sleep 30; fi")
    server = host.app_server()
    thread = server.thread()
    turn = server.begin(thread)
    eventually((host.cwd / "waiting").exists)
    server.request("turn/interrupt", threadId=thread, turnId=turn)
    server.finish(turn)
    server.turn(thread)
    assert host.model.requests[-1].count(RESULT) == host.model.requests[-1].count("earlier=42") == 1


def test_an_ephemeral_thread_is_pointed_to_a_result_that_codex_may_have_dropped(codex):
    earlier = start("true", until="exit", wait_ms=30_000)
    dropped = start("touch slow; echo result=$((6 * 7)); exit 3", until="exit", wait_ms=30_000)
    host = codex(earlier, say("ok"), dropped, say("told"), say("ok"), trust=False)
    host.add_hook("PostToolUse", "if [ -e slow ]; then touch waiting; sleep 30; fi")
    server = host.app_server()
    thread = server.thread(ephemeral=True)
    server.turn(thread)
    turn = server.begin(thread)
    eventually((host.cwd / "waiting").exists)
    server.request("turn/interrupt", threadId=thread, turnId=turn)
    server.finish(turn)
    server.turn(thread)
    server.turn(thread)
    last = host.model.requests[-1]
    assert (last.count(RESULT), last.count("terminals ended: term-2 (failed). Read")) == (0, 1)


def test_a_result_whose_block_another_hook_overrules_is_delivered_again(codex):
    hosts = []
    hosts.append(host := codex(start(), after_job(hosts, say("idle")), trust=False))
    host.add_hook("Stop", """echo '{"continue": false}'""")
    server = host.app_server()
    thread = server.thread()
    for _ in range(3):
        server.turn(thread)
    assert [request.count(RESULT) for request in host.model.requests] == [0, 0, 1, 1]


@pytest.mark.parametrize("blocked", [True, False])
@pytest.mark.parametrize("tools", ["terminal", "bg"])
def test_an_answer_comes_again_only_if_another_hook_has_blocked_it(codex, tools, blocked):
    hosts, title = [], 'a "name" <&> \\ é'
    begin = call("bg_start", command=JOB, title=title) if tools == "bg" else start(title=title)
    look = call("bg_status", id="bt-1") if tools == "bg" else call("read_terminal", id="term-1")
    hosts.append(host := codex(begin, after_job(hosts, look), env={"BGTERM_TOOLS": tools}, trust=False))
    host.add_hook("PostToolUse", f"echo lint failed >&2; exit {2 * blocked}")
    server = host.app_server()
    thread = server.thread()
    for _ in range(3):
        server.turn(thread)
    assert [request.count(RESULT) for request in host.model.requests] == [0, 0, int(not blocked), 1, 1]


@pytest.mark.parametrize("ephemeral", [False, True])
def test_a_message_typed_during_a_hold_does_not_double_its_result(codex, ephemeral):
    host = codex(start(hold=True), say("waiting"))
    server = host.app_server()
    thread = server.thread(ephemeral=ephemeral)
    turn = server.begin(thread)
    holding(server)
    server.request("turn/steer", threadId=thread, expectedTurnId=turn, input=[{"type": "text", "text": "hi"}])
    open_gate(host.cwd)
    server.finish(turn)
    server.turn(thread)
    assert "hi" in host.model.requests[-1].texts("user") and host.model.requests[-1].count(RESULT) == 1
    assert host.model.requests[-1].count("cut short") == 0


@pytest.mark.parametrize("trusted", [(), ("userPromptSubmit",)])
def test_without_a_trusted_stop_hook_the_model_is_told_and_notices_ride(codex, trusted):
    hosts = []
    hosts.append(codex(start(hold=True), after_job(hosts, call("list_terminals")), say("done"), trust=False))
    if trusted:
        hosts[0].trust(*trusted)
    started, listed = hosts[0].exec().answers()
    assert CANNOT_HOLD in started and listed.count(RESULT) == 1


def test_many_large_results_all_arrive_whole_and_once(codex):
    noisy = f'{GATE}; for n in $(seq 400); do echo "<<&&>> \\"é€\\" line $n of some length"; done'
    jobs = [start(f"{noisy}; echo end-of-$(({number} + 100)); exit 1") for number in range(8)]
    hosts = []
    hosts.append(codex(*jobs, after_job(hosts, say("done"))))
    last = hosts[0].exec()
    assert [last.count(f"end-of-{number + 100}") for number in range(8)] == [1] * 8
    assert not any("truncated" in text for text in last.texts() if "end-of-1" in text)


def by_prompt(**scripts):
    """A model that follows, in each thread, the script that the thread's first message names."""
    steps, lock = {name: iter(script) for name, script in scripts.items()}, threading.Lock()

    def reply(request):
        with lock:
            return next(steps[next(text for text in request.texts("user") if text in steps)], say("done"))

    return reply


def sent(host, name):
    return [request for request in host.model.requests if name in request.texts("user")]


@pytest.mark.parametrize("processes", [1, 2])
def test_threads_see_only_their_own_terminals_and_notices(codex, processes):
    look = call("list_terminals")
    host = codex(script=by_prompt(a=[start()], b=[look, say("done"), look]))
    servers = [host.app_server() for _ in range(processes)]
    a, b = servers[0].thread(), servers[-1].thread()
    servers[0].turn(a, "a")
    servers[-1].turn(b, "b")
    assert len({about.pid for about in client.live_sessions()}) == processes
    finish_job(host)
    servers[-1].turn(b)
    servers[0].turn(a)
    assert sent(host, "b")[-1].count("No terminals.") == 2 and sent(host, "b")[-1].count(RESULT) == 0
    assert sent(host, "a")[-1].count(RESULT) == 1


def test_a_subagent_is_held_for_its_own_job(codex):
    def script(request):
        if "child" in request.texts("user"):
            if request.answers():
                open_gate(host.cwd)
            return say("done") if request.answers() else start(hold=True)
        if not request.answers():
            return call("spawn_agent", message="child")
        eventually(lambda: any(each.count(RESULT) for each in sent(host, "child")))
        return say("done")

    host = codex(script=script)
    host.exec("parent")
    assert sent(host, "child")[-1].count(RESULT) == 1 and sent(host, "parent")[-1].count(RESULT) == 0


def test_after_compaction_the_model_is_reminded_of_what_runs(codex):
    host = codex(start(title="the build"), say("idle"), say("summary"), say("done"))
    server = host.app_server()
    thread = server.thread()
    first = server.turn(thread)
    server.request("thread/compact/start", threadId=thread)
    server.wait_event("turn/completed", lambda params: params["turn"]["id"] != first["id"])
    server.turn(thread)
    assert host.model.requests[-1].count('still work:\nterm-1 running "the build"') == 1


@pytest.mark.parametrize("trust", [True, False])
def test_terminals_start_in_the_thread_s_folder_and_outlast_a_move(codex, trust):
    where = start("pwd", until="exit", wait_ms=30_000)
    host = codex(start(), say("idle"), where, call("list_terminals"), trust=trust)
    (elsewhere := host.root / "größer 100%41").mkdir()
    server = host.app_server()
    thread = server.thread()
    server.turn(thread)
    moved = server.request(
        "turn/start", threadId=thread, cwd=str(elsewhere), input=[{"type": "text", "text": "go"}]
    )
    server.finish(moved["turn"]["id"])
    _, printed, listed = host.model.requests[-1].answers()
    assert output_of(printed) == str(elsewhere)
    assert re.search(f"term-1 running .*{re.escape(str(host.cwd))}", listed)


STUBBORN = "trap '' TERM HUP; (setsid sleep 300 & echo pid=$!.); sleep 300"


def test_nothing_outlives_codex_exec(codex):
    host = codex(start(STUBBORN, pattern=r"pid=\d+\.", wait_ms=30_000), say("done"))
    pid = number_after("pid=", host.exec().answers()[0])
    eventually(lambda: not alive(pid) and not list(host.tmp.glob("bgterm*")))


def test_a_closed_thread_s_terminals_stop_and_the_others_run_on(codex):
    job = start("echo pid=$$.; sleep 300", pattern=r"pid=\d+\.", wait_ms=30_000)
    host = codex(script=by_prompt(a=[job], b=[job]))
    server = host.app_server()
    a, b = server.thread(), server.thread()
    server.turn(a, "a")
    server.turn(b, "b")
    gone, stays = (int(re.search(r"pid=(\d+)", sent(host, name)[-1].answers()[0])[1]) for name in "ab")
    server.request("thread/archive", threadId=a)
    eventually(lambda: not alive(gone))
    server.turn(b)
    assert alive(stays)
