import os
import signal

import pytest
from support.agent import GATE, PYTHON, SERVER, cursor_of, open_gate, output_of, python

from bgterm import Asking, Reason

LONG = 30_000


async def test_a_plain_start_returns_when_it_listens(agent):
    result = await agent.session.start(SERVER, wait_ms=LONG)
    assert result.reason is Reason.LISTENING and result.ports[0].address == "127.0.0.1"


async def test_another_terminals_port_does_not_count(agent):
    await agent.session.start(SERVER, until="port")
    assert (await agent.session.start("sleep 300", until="port", wait_ms=100)).reason is Reason.TIMED_OUT


async def test_quiet_needs_output_first(agent):
    result = await agent.session.start(f"{GATE}; echo a; sleep 300", until="quiet", wait_ms=700)
    assert result.reason is Reason.TIMED_OUT
    open_gate()
    result = await agent.session.read("term-1", until="quiet")
    assert (result.reason, result.text) == (Reason.QUIET, "a")


async def test_a_pattern_matches_across_chunks_and_colours_on_an_unfinished_line(agent):
    command = r"printf 're\033[1m'; sleep 0.05; printf 'ady\033[0m in 5'; sleep 300"
    result = await agent.session.start(command, pattern=r"ready in \d")
    assert (result.reason, result.match) == (Reason.MATCHED, "ready in 5")


async def test_a_waiting_read_cannot_match_what_was_already_shown(agent):
    await agent.session.start(f"echo built 1; {GATE}; echo built 2; sleep 300", pattern=r"built \d")
    assert (await agent.session.read("term-1", pattern="built", wait_ms=50)).reason is Reason.TIMED_OUT
    open_gate()
    assert (await agent.session.read("term-1", pattern=r"built \d")).match == "built 2"


async def test_a_pattern_never_matches_the_echo_of_its_own_input(agent):
    await agent.session.start(f"{PYTHON} -q", wait_ms=LONG)
    code = "import time; time.sleep(0.2); print('finished', 1 + 1)"
    result = await agent.session.write("term-1", code, press_enter=True, pattern="finished")
    assert result.match.startswith("finished")


async def test_a_plain_waiting_read_returns_on_new_output(agent):
    first = await agent.start_terminal(command=f"echo one; {GATE}; echo two; sleep 300", until="quiet")
    open_gate()
    second = await agent.read_terminal(id="term-1", wait_ms=LONG)
    assert second.startswith("term-1 running, new output") and output_of(second) == "two"
    assert output_of(await agent.read_terminal(id="term-1", cursor=cursor_of(first))) == "two"
    assert output_of(await agent.read_terminal(id="term-1")) == "one\ntwo"


async def test_a_write_waits_until_the_program_asks_again(agent):
    await agent.session.start(f"{PYTHON} -q", wait_ms=LONG)
    code = "import time; time.sleep(1); 40 + 2"
    result = await agent.session.write("term-1", code, press_enter=True, wait_ms=LONG)
    assert result.reason is Reason.PROMPT and result.text.rstrip().endswith("42\n>>>")


async def test_a_write_to_a_program_that_is_not_asking_returns_when_quiet(agent):
    await agent.session.start("sleep 300", wait_ms=0)
    assert (await agent.session.write("term-1", "x", wait_ms=LONG)).reason is Reason.QUIET


async def test_a_write_points_at_output_that_it_passed_over(agent):
    await agent.session.start(f"{GATE}; echo unread; read -p '> ' a", wait_ms=0)
    open_gate()
    await agent.session.notices.wait()
    result = await agent.session.write("term-1", press_enter=True, until="exit")
    assert "unread" not in result.text
    assert "unread" in (await agent.session.read("term-1", cursor=result.unread.cursor)).text


async def test_a_known_prompt_does_not_end_the_next_wait(agent):
    assert (await agent.session.start("read -p 'Name? ' a", wait_ms=LONG)).reason is Reason.PROMPT
    result = await agent.session.read("term-1", until="exit", wait_ms=100)
    assert result.reason is Reason.TIMED_OUT and result.terminal.prompt.line == "Name?"


async def test_keys_follow_the_mode_that_the_program_set(agent):
    program = (
        "import os,tty; tty.setraw(0)\n"
        "for mode in b'l', b'h':\n"
        "  os.write(1, b'\\x1b[?1' + mode + b'key? '); print(os.read(0, 9), end='\\r\\n')"
    )
    await agent.session.start(python(program), wait_ms=LONG)
    assert r"\x1b[A" in (await agent.session.write("term-1", keys=["up"], wait_ms=LONG)).text
    assert r"\x1bOA" in (await agent.session.write("term-1", keys=["up"], until="exit")).text


async def test_vim_can_be_driven_and_is_shown_as_its_screen(agent, tmp_path):
    answer = await agent.start_terminal(command="vim -u NONE -N note.txt", wait_ms=LONG)
    assert "waiting for input, full screen" in answer
    await agent.write_terminal(id="term-1", input="ihello", keys=["escape", ":", "x", "enter"], until="exit")
    assert (tmp_path / "note.txt").read_text() == "hello\n"


async def test_hidden_input_is_a_password_prompt(agent):
    result = await agent.session.start(python("import getpass; getpass.getpass()"), wait_ms=LONG)
    assert result.terminal.prompt.kind is Asking.PASSWORD


@pytest.mark.parametrize("pty", [True, False])
async def test_a_stopped_process_is_suspended(agent, pty):
    started = await agent.session.start("echo up; exec sleep 300", pattern="up", pty=pty)
    os.kill(started.terminal.pid, signal.SIGSTOP)
    assert (await agent.read_terminal(id="term-1", until="exit")).startswith("term-1 running, suspended")
    assert (await agent.stop_terminal(ids=["term-1"])).startswith("term-1 killed")


async def test_ctrl_c_gets_past_unread_input(agent):
    await agent.session.start("echo up; exec sleep 300", pattern="up")
    await agent.session.write("term-1", ("x" * 70 + "\n") * 2000, wait_ms=0)
    assert (await agent.session.write("term-1", keys=["ctrl+c"], until="exit")).terminal.signal == "SIGINT"


async def test_a_pattern_matches_no_echo_of_an_earlier_write_or_a_recalled_line(agent):
    await agent.session.start("bash --norc", env={"PS1": "$ ", "HISTFILE": os.devnull}, wait_ms=LONG)
    await agent.session.write("term-1", f"{GATE}; echo DONE", press_enter=True, wait_ms=0)
    open_gate()
    assert (await agent.session.read("term-1", pattern="DONE")).match == "DONE"
    await agent.session.write("term-1", press_enter=True, until="exit")
    assert (await agent.session.write("term-1", keys=["up", "enter"], pattern="DONE")).match == "DONE"


async def test_a_pattern_matches_no_line_that_is_slow_to_be_recalled(agent, tmp_path, kernel_tells):
    recall = "recall() { sleep 0.05; READLINE_LINE='echo DONE'; }"
    (tmp_path / "rc").write_text(f"""PS1='$ '; {recall}; bind -x '"\\e[A": recall'""")
    await agent.session.start("bash --rcfile rc", env={"HISTFILE": os.devnull}, wait_ms=LONG)
    assert (await agent.session.write("term-1", keys=["up", "enter"], pattern="DONE")).match == "DONE"


async def test_an_escape_sequence_alone_is_not_new_output(agent):
    await agent.session.start(rf"{GATE}; printf '\033[0m'; sleep 0.1; echo text; sleep 300", wait_ms=0)
    open_gate()
    assert (await agent.session.read("term-1", wait_ms=LONG)).text == "text"


async def test_a_server_left_running_can_still_be_waited_for(agent):
    answer = await agent.start_terminal(command=f"({GATE}; {SERVER}) &", until="port")
    assert "ended before the condition was met" in answer and "left running" in answer
    open_gate()
    assert "listening on" in await agent.read_terminal(id="term-1", until="port")


async def test_a_wait_for_a_job_that_succeeds_gives_a_shorter_digest_than_a_read(agent):
    waited = await agent.start_terminal(command="seq 2000", until="exit")
    read = await agent.read_terminal(id="term-1")
    assert "\n2000\n" in waited
    assert len(waited.splitlines()) < 30 < len(read.splitlines())
