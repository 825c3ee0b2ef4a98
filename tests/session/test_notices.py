import asyncio
import os
import signal

import pytest
from support.agent import GATE, alive, open_gate, output_of, python, soon

from bgterm import Topic
from bgterm.caller import Caller, Role

LONG = 30_000


async def test_a_notice_has_only_what_was_not_shown(agent):
    await agent.start_terminal(
        command=f"echo seen; {GATE}; echo unseen; exit 2", until="quiet", title="build"
    )
    await agent.read_terminal(id="term-1")
    open_gate()
    notice = await agent.next_notice()
    assert notice.startswith('[bgterm] term-1 "build" failed, exit 2') and output_of(notice) == "unseen"


async def test_a_listing_a_search_a_script_and_a_person_do_not_count_as_seen(agent):
    await agent.start_terminal(command=f"{GATE}; echo result", wait_ms=0)
    open_gate()
    await agent.read_terminal(Caller(Role.SCRIPT), id="term-1", until="exit")
    await agent.read_terminal(Caller(Role.PERSON), id="term-1")
    await agent.read_terminal(id="term-1", grep="result")
    await agent.list_terminals()
    assert output_of(await agent.pending()) == "result"


async def test_an_answer_cancelled_late_is_owed_again_unless_another_arrived(agent):
    first, second = Caller(), Caller()
    await agent.start_terminal(first, command="echo result", until="exit")
    await agent.read_terminal(second, id="term-1")
    first.undo()
    assert not agent.session.notices.ready
    second.undo()
    assert output_of(await agent.pending()) == "result"


async def test_only_a_persons_stop_sends_a_notice(agent):
    for _ in range(2):
        await agent.start_terminal(command="sleep 300", wait_ms=0)
    await agent.stop_terminal(ids=["term-1"])
    await agent.stop_terminal(Caller(Role.PERSON), ids=["term-2"])
    assert [notice.terminal.id for notice in await agent.session.notices.take()] == ["term-2"]


async def test_a_persons_terminal_sends_no_notice(agent):
    await agent.start_terminal(Caller(Role.PERSON), command="read -p '? ' a", wait_ms=LONG)
    assert await agent.pending() is None
    await agent.write_terminal(Caller(Role.PERSON), id="term-1", press_enter=True, until="exit")
    assert await agent.pending() is None


async def test_an_unattended_prompt_gives_one_notice(agent):
    await agent.start_terminal(command=f"{GATE}; read -p 'Proceed? ' a", wait_ms=0)
    open_gate()
    notice = await agent.next_notice()
    assert "waiting for input" in notice and output_of(notice).strip() == "Proceed?"
    assert "timed out" in await agent.read_terminal(id="term-1", until="exit", wait_ms=300)
    assert await agent.pending() is None


async def test_a_prompt_that_follows_the_persons_typing_gives_no_notice(agent):
    await agent.start_terminal(command="read -p 'One? ' a; read -p 'Two? ' b", wait_ms=LONG)
    typed = await agent.write_terminal(Caller(Role.PERSON), id="term-1", press_enter=True, wait_ms=LONG)
    assert "Two?" in typed and await agent.pending() is None
    assert "The user typed something" in await agent.read_terminal(id="term-1")


async def test_a_persons_password_never_reaches_the_model(agent):
    await agent.start_terminal(command=python("import getpass; print(getpass.getpass())"), wait_ms=LONG)
    for key in b"wombat-9x\x7f\r":
        agent.session.terminals()[0].send(bytes([key]), Role.PERSON)
    notice = await agent.next_notice()
    assert "wombat" not in notice and "[masked $PASSWORD]" in notice


async def test_notify_batches_a_crash_loop(open_agent):
    agent = await open_agent(notify_interval_ms=600_000)
    command = (
        f"{GATE}; for i in {{1..3000}}; do echo crash $i; [ $i = 1 ] && read -t 0.2 <> <(:); done; sleep 300"
    )
    await agent.start_terminal(command=command, notify="crash", pty=False, wait_ms=0)
    open_gate()
    first = await agent.next_notice()
    assert "notify matched" in first and output_of(first).startswith("crash 1")
    counted = agent.last.notices[0].notified.count
    await agent.read_terminal(Caller(Role.SCRIPT), id="term-1", pattern="crash 3000\n|crash 3000$")
    assert await agent.pending() is None
    await agent.stop_terminal(Caller(Role.PERSON), ids=["term-1"])
    (ending,) = await agent.session.notices.take()
    assert counted + ending.notified.count == 3000 and len(ending.notified.lines) <= 10


@pytest.mark.parametrize("then", ["sleep 300", "exit"])
async def test_notify_goes_on_for_what_was_left_running(agent, then):
    command = f"({GATE}; echo crash $((6 * 7)); {then}) &"
    assert "left running" in await agent.start_terminal(command=command, notify="crash", until="exit")
    open_gate()
    assert output_of(await agent.next_notice()) == "crash 42"
    await agent.stop_terminal(ids=["term-1"])
    assert await agent.pending() is None


async def test_what_was_left_running_sends_no_match_as_it_is_stopped(agent):
    command = "(trap 'echo crash; exit' TERM; touch gate; while :; do sleep 0.01; done) & " + GATE
    await agent.start_terminal(command=command, notify="crash", until="exit")
    await agent.stop_terminal(ids=["term-1"])
    assert "crash" in await agent.session.text("term-1")
    await agent.session.roster.find("term-1").close()  # This waits for the last search.
    assert await agent.pending() is None


async def test_the_model_is_told_once_when_the_person_stops_what_was_left_running(agent):
    assert "left running" in await agent.start_terminal(command="sleep 300 &", until="exit")
    await asyncio.gather(*(agent.stop_terminal(Caller(Role.PERSON), ids=["term-1"]) for _ in range(2)))
    assert (await agent.pending()).count("The user has stopped what it left running.") == 1
    assert await agent.pending() is None


async def test_a_stop_just_after_the_shell_has_ended_names_what_it_stopped(agent):
    await agent.start_terminal(command="sleep 300 & echo pid=$!", pattern="pid=")
    await soon(lambda: not alive(agent.last.value.terminal.pid))
    assert "Stopped what it had left running: " in await agent.stop_terminal(ids=["term-1"])


async def test_a_match_that_an_answer_showed_gives_no_notice(agent):
    await agent.start_terminal(command="echo crash; sleep 300", notify="crash", until="quiet")
    assert await agent.pending() is None


async def test_a_hold_lasts_until_the_ending(agent):
    await agent.start_terminal(command=GATE, hold=True, wait_ms=0)
    holding = asyncio.create_task(agent.session.notices.hold())
    assert not (await asyncio.wait([holding], timeout=0.1))[0]
    open_gate()
    await holding
    assert "done, exit 0" in await agent.pending()


async def test_a_hold_ends_at_a_prompt_a_release_or_its_limit(open_agent):
    agent = await open_agent()
    await agent.start_terminal(command=f"{GATE}; read -p '? ' a", hold=True, wait_ms=0)
    open_gate()
    await agent.session.notices.hold()
    assert "waiting for input" in await agent.pending()
    await agent.start_terminal(command="sleep 300", hold=True, wait_ms=0)
    holding = asyncio.create_task(agent.session.notices.hold())
    asyncio.get_running_loop().call_soon(agent.session.notices.release_holds)
    await holding
    assert await agent.pending() is None

    agent = await open_agent(hold_ms=50)
    await agent.start_terminal(command="sleep 300", hold=True, wait_ms=0)
    await agent.session.notices.hold()
    assert [notice.topic for notice in await agent.session.notices.take()] == [Topic.HOLD_EXPIRED]


async def test_notices_sent_together_share_their_room_and_none_is_lost(agent):
    for _ in range(8):
        command = f"{GATE}; seq -f 'line %0200g' 5000; exit 1"
        await agent.start_terminal(command=command, title="界" * 80, pty=False, wait_ms=0)
    open_gate()
    await soon(lambda: not any(terminal.running for terminal in agent.session.terminals()))
    told = []
    while message := await agent.pending(most_bytes=9000):
        assert len(message.encode()) <= 9000
        told += [notice.terminal.id for notice in agent.last.notices]
    assert sorted(told) == [f"term-{n}" for n in range(1, 9)]


async def test_the_library_iterates_over_notices_without_losing_any(agent):
    for code in (1, 2):
        await agent.session.start(f"{GATE}; exit {code}", wait_ms=0)
    open_gate()
    codes = []
    for _ in range(2):
        async for notice in agent.session.notices:
            codes.append(notice.terminal.exit_code)
            break
    assert sorted(codes) == [1, 2]


async def test_notify_lines_stay_within_the_shared_room(agent):
    for _ in range(6):
        command = f"{GATE}; seq -f 'error %0300g' 40; seq 3000; exit 1"
        await agent.start_terminal(command=command, notify="error", pty=False, wait_ms=0)
    open_gate()
    await soon(lambda: not any(terminal.running for terminal in agent.session.terminals()))
    assert len((await agent.pending(most_bytes=9000)).encode()) <= 9000


async def test_an_ending_seen_on_one_stream_points_at_the_other(agent):
    await agent.start_terminal(command=f"{GATE}; echo cause >&2; exit 1", pty=False, wait_ms=0)
    open_gate()
    answer = await agent.read_terminal(id="term-1", stream="stdout", until="exit")
    assert "6 bytes of stderr are unread: cursor=0." in answer


async def test_an_ending_points_at_output_that_a_write_passed_over(agent):
    await agent.start_terminal(command="kill -STOP $$; echo early; read a; " + GATE, wait_ms=LONG)
    terminal = agent.session.terminals()[0]
    os.kill(terminal.job.pid, signal.SIGCONT)
    await soon(lambda: terminal.output.end == len("early\r\n"))
    await agent.write_terminal(id="term-1", press_enter=True, wait_ms=0)
    open_gate()
    await agent.ended("term-1")
    assert "7 bytes from before a write are unread: cursor=0." in await agent.pending()
    assert "unread" not in await agent.read_terminal(id="term-1")


async def test_a_stop_that_comes_after_a_failure_brings_its_cause(agent):
    await agent.start_terminal(command=f"{GATE}; echo the cause; exit 2", wait_ms=0)
    open_gate()
    await agent.ended("term-1")
    assert output_of(await agent.stop_terminal(ids=["term-1"])) == "the cause"
    assert await agent.pending() is None
