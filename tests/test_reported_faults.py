"""Faults that users of similar tools have reported. Those that need a host are in tests/hosts."""

import asyncio
import os
import shutil
import socket
import subprocess

import pytest
from support.agent import (
    GATE,
    PYTHON,
    SERVER,
    alive,
    cursor_of,
    number_after,
    open_gate,
    output_of,
    python,
    soon,
)

from bgterm.caller import Caller
from bgterm.settings import MIB
from bgterm.tools.answer import Reach


async def test_port_is_free_the_moment_stop_returns(agent):
    server = python("import socket,time; s=socket.create_server(('127.0.0.1',0)); time.sleep(300)")
    answer = await agent.start_terminal(command=f"{server} & wait", until="port")
    port = number_after("listening on 127.0.0.1:", answer)
    await agent.stop_terminal(ids=["term-1"])
    with socket.socket() as again:
        again.bind(("127.0.0.1", port))


async def test_stop_escalates_to_a_worker_in_its_own_session(agent):
    command = """setsid bash -c 'trap "" TERM HUP; echo pid=$$; sleep 300' & wait"""
    pid = number_after("pid=", await agent.start_terminal(command=command, pattern=r"pid=\d+\n|pid=\d+$"))
    answer = await agent.stop_terminal(ids=["term-1"], grace_ms=100)
    assert not alive(pid)
    assert answer.startswith("term-1 killed") and "SIGKILL was needed" in answer


async def test_stop_by_id_ends_only_that_terminal(agent):
    with subprocess.Popen(["sleep", "300"]) as bystander:
        try:
            first = await agent.start_terminal(command="sleep 300", wait_ms=0)
            await agent.start_terminal(command="sleep 300", wait_ms=0)
            await agent.stop_terminal(ids=["term-1"])
            assert 'stop_terminal ids=["term-1"]' in first
            assert [alive(info.pid) for info in agent.session.list()] == [False, True]
            assert bystander.poll() is None
        finally:
            bystander.kill()


async def test_a_stale_pid_is_never_signalled(agent):
    await agent.start_terminal(command="echo $$", until="exit")
    with subprocess.Popen(["sleep", "300"]) as newcomer:
        try:
            agent.session.terminals()[0].job.pid = newcomer.pid
            await agent.stop_terminal(ids=["term-1"])
            await agent.session.close()
            assert newcomer.poll() is None
        finally:
            newcomer.kill()


async def test_a_cancelled_wait_leaves_the_job_and_its_result(agent):
    await agent.start_terminal(command=f"{GATE}; echo survived", wait_ms=0)
    waiting = asyncio.create_task(agent.read_terminal(id="term-1", until="exit"))
    await asyncio.sleep(0)
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    open_gate()
    assert output_of(await agent.next_notice()) == "survived"
    assert await agent.pending() is None


async def test_an_ending_is_announced_once_and_everything_agrees(agent):
    agent.reach = Reach.RIDE
    await agent.start_terminal(command=f"{GATE}; echo over; exit 3", wait_ms=0)
    open_gate()
    await agent.ended("term-1")
    listings = [await agent.list_terminals() for _ in range(10)]
    assert ["[bgterm]" in listing for listing in listings] == [True] + [False] * 9
    assert all(listing.startswith("term-1 failed, exit 3") for listing in listings)
    assert (await agent.read_terminal(id="term-1")).startswith("term-1 failed, exit 3")


async def test_results_collected_by_waits_send_no_notice(agent):
    woken = []
    agent.session.changed.subscribe(lambda: woken.append(agent.session.notices.ready))
    starts = (agent.start_terminal(command=f'sleep 0.0{n}; echo "part $$"', until="exit") for n in range(4))
    assert all("part " in answer for answer in await asyncio.gather(*starts))
    assert woken and not any(woken)
    assert await agent.pending() is None


async def test_a_rejected_delivery_is_offered_again(agent):
    await agent.start_terminal(command=f"{GATE}; echo wake-me", wait_ms=0)
    open_gate()
    rejected = Caller()
    first = await agent.next_notice(rejected)
    rejected.undo()
    assert output_of(first) == output_of(await agent.pending()) == "wake-me"
    assert await agent.pending() is None


@pytest.mark.parametrize("pty", [True, False])
async def test_a_signal_from_elsewhere_is_a_failure(agent, pty):
    command = "exec " + python('import os; print("half",flush=True); os.kill(os.getpid(),9)')
    answer = await agent.start_terminal(command=command, pty=pty, until="exit")
    assert answer.startswith("term-1 failed, SIGKILL") and output_of(answer) == "half"


async def test_pagers_are_off_unless_the_call_sets_one(agent, monkeypatch):
    monkeypatch.setenv("PAGER", "less")
    command = "timeout --foreground 300 ${PAGER:-less} < <(seq 500)"
    answer = await agent.start_terminal(command=command, until="exit")
    assert answer.startswith("term-1 done, exit 0")
    assert output_of(answer).split() == [str(n) for n in range(1, 501)]
    answer = await agent.start_terminal(command="echo $PAGER $GIT_PAGER", env={"PAGER": "less"}, until="exit")
    assert output_of(answer) == "less less"


async def test_an_editor_is_reported_as_waiting(agent, monkeypatch):
    for name in ("GIT_EDITOR", "VISUAL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("EDITOR", "vim")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    answer = await agent.start_terminal(
        command="timeout --foreground 300 $(git var GIT_EDITOR) note.txt", until="exit"
    )
    assert "waiting for input" in answer.splitlines()[0] and "note.txt" in answer


async def test_a_question_ends_a_wait_and_can_be_answered(agent):
    command = """read -r -t 300 -p 'Install it? [y/N] ' a; echo "answer=$a\""""
    answer = await agent.start_terminal(command=command, until="exit")
    assert "waiting for input" in answer.splitlines()[0]
    assert output_of(answer).strip() == "Install it? [y/N]"
    assert "answer=y" in await agent.write_terminal(id="term-1", input="y", press_enter=True)


async def test_a_quiet_sleep_is_not_a_prompt(agent, kernel_tells):
    answer = await agent.start_terminal(command="printf 'Continue? '; sleep 300", until="exit", wait_ms=700)
    assert answer.startswith("term-1 running, timed out")


async def test_a_detached_child_does_not_hold_back_the_ending(agent):
    command = 'setsid sleep 300 & echo "left $!"; sleep 0.2; exit 6'
    answer = await agent.start_terminal(command=command, pty=False, until="exit")
    pid = number_after("left ", answer)
    assert answer.startswith("term-1 failed, exit 6") and f"left running: sleep (pid {pid})" in answer
    assert alive(pid)
    assert f"sleep (pid {pid})" in await agent.stop_terminal(ids=["term-1"])
    assert not alive(pid)


async def test_a_clamped_wait_uses_up_nothing(agent):
    answer = await agent.start_terminal(
        Caller(max_wait_ms=100), command=f"{GATE}; echo late", until="exit", wait_ms=120_000
    )
    assert answer.startswith("term-1 running, timed out") and "clamped to 100" in answer
    open_gate()
    assert output_of(await agent.next_notice()) == "late"


async def test_the_last_byte_comes_before_the_ending(agent):
    expected = sum(len(f"{n}\r\n") for n in range(1, 20001)) + len("THE-END")
    for _ in range(200):
        result = await agent.session.start("seq 20000; printf THE-END", until="exit")
        assert (result.cursor, result.text[-13:]) == (expected, "20000\nTHE-END")


async def test_a_progress_bar_is_one_line(agent):
    command = r"for i in {1..5000}; do printf '\r\033[K\033[32m%d/5000\033[0m' $i; done; echo"
    assert output_of(await agent.start_terminal(command=command, until="exit")) == "5000/5000"


async def test_a_flood_stays_under_the_disk_cap(open_agent):
    agent = await open_agent(pipe_log_bytes=4 * MIB)
    command = "head -c 40M < <(yes 'worker restarting'); echo; echo FINAL"
    answer = await agent.start_terminal(command=command, pty=False, until="exit")
    assert sum(map(os.path.getsize, agent.session.list()[0].logs)) <= 4 * MIB
    assert "bytes not kept" in answer and output_of(answer).endswith("FINAL")


@pytest.mark.parametrize("pty", [True, False])
async def test_ctrl_c_interrupts(agent, pty):
    command = "trap 'echo interrupted; exit 42' INT; echo ready; while :; do sleep 0.05; done"
    await agent.start_terminal(command=command, pty=pty, pattern="ready")
    answer = await agent.write_terminal(id="term-1", keys=["ctrl+c"], until="exit")
    assert answer.startswith("term-1 failed, exit 42") and "interrupted" in answer


async def test_backslashes_in_input_stay_literal(agent):
    await agent.start_terminal(command='read -r a; echo "length=${#a}"', wait_ms=0)
    assert "length=4" in await agent.write_terminal(
        id="term-1", input=r"\x03", press_enter=True, until="exit"
    )


async def test_a_long_line_arrives_whole(agent):
    await agent.start_terminal(command="timeout --foreground 300 " + python("print(len(input()))"), wait_ms=0)
    answer = await agent.write_terminal(id="term-1", input="x" * 10_000, press_enter=True, until="exit")
    assert output_of(answer).endswith("\n10000")


async def test_a_repl_gets_only_what_was_written(agent):
    await agent.start_terminal(command=f"timeout --foreground 300 {PYTHON} -q", wait_ms=30_000)
    answer = await agent.write_terminal(id="term-1", input="6*7", press_enter=True, wait_ms=30_000)
    assert [line.strip() for line in output_of(answer).splitlines()] == [">>> 6*7", "42", ">>>"]
    assert (await agent.write_terminal(id="term-1", keys=["ctrl+d"], until="exit")).startswith(
        "term-1 done, exit 0"
    )


async def test_commands_run_in_bash_whatever_the_login_shell(open_agent, monkeypatch):
    monkeypatch.setenv("SHELL", "/bin/dash")
    command = """w='p q'; a=($w); echo "${#a[@]} ${a[0]}" *.nothing"""
    assert (
        output_of(await (await open_agent()).start_terminal(command=command, until="exit")) == "2 p *.nothing"
    )
    chosen = await open_agent(shell="sh")
    assert output_of(await chosen.start_terminal(command="echo $0", until="exit")) == shutil.which("sh")


async def test_no_setting_leaks_from_a_folder_or_another_terminal(agent, tmp_path):
    (tmp_path / ".env").write_text("APP_DB=live\n")
    command = 'echo "${APP_DB-unset}"'
    assert (
        output_of(await agent.start_terminal(command=command, env={"APP_DB": "live"}, until="exit")) == "live"
    )
    assert output_of(await agent.start_terminal(command=command, until="exit")) == "unset"


async def test_a_second_copy_names_its_twin(agent):
    first = await agent.start_terminal(command=SERVER, until="port")
    second = await agent.start_terminal(command=SERVER, until="port")
    assert "already runs" not in first
    assert (
        second.startswith("term-2 running, listening on")
        and "already runs in this folder as term-1" in second
    )


async def test_a_host_that_cannot_hold_says_to_wait(agent):
    agent.reach = Reach.RIDE
    assert 'until="exit"' in await agent.start_terminal(command="sleep 300", hold=True, wait_ms=0)


async def test_an_empty_read_is_short(agent):
    answer = await agent.start_terminal(command="echo begun; sleep 300", pattern="begun\n|begun$")
    await soon(lambda: agent.session.terminals()[0].output.end == 7)
    answer = await agent.read_terminal(id="term-1")
    assert (
        await agent.read_terminal(id="term-1", cursor=cursor_of(answer))
        == "term-1 running, no new output\ncursor 7"
    )
