import asyncio
import os
import signal
import stat

import pytest
from support.agent import GATE, alive, number_after, open_gate, output_of, python, soon

from bgterm import BadCall, Session, Settings, State


async def test_parallel_starts_cannot_pass_the_running_limit(open_agent):
    agent = await open_agent(max_running=3)
    starts = (agent.session.start("sleep 300", wait_ms=0) for _ in range(10))
    outcomes = await asyncio.gather(*starts, return_exceptions=True)
    assert sum(isinstance(outcome, BadCall) for outcome in outcomes) == 7
    assert [info.id for info in agent.session.list()] == ["term-1", "term-2", "term-3"]


async def test_pruning_deletes_the_log_and_remembers_the_ending(open_agent):
    agent = await open_agent(max_running=2, max_tracked=2, max_remembered=1)
    logs = [
        (await agent.session.start(f"echo {n}; exit {n}", until="exit")).terminal.logs[0] for n in range(4)
    ]
    assert [os.path.exists(log) for log in logs] == [False, False, True, True]
    assert await agent.stop_terminal(ids=["term-2"]) == "term-2 had already ended: failed, exit 1."
    with pytest.raises(BadCall, match=r"term-2 ended earlier \(failed, exit 1\)"):
        await agent.read_terminal(id="term-2")
    with pytest.raises(BadCall, match=r"Unknown terminal id 'term-1'\. Known ids: term-3, term-4"):
        await agent.read_terminal(id="term-1")


async def test_pruning_keeps_terminals_that_have_processes(open_agent):
    agent = await open_agent(max_running=2, max_tracked=2)
    await agent.start_terminal(command="sleep 300 & sleep 0.1", pty=False, until="exit")
    await agent.start_terminal(command="sleep 300", wait_ms=0)
    with pytest.raises(BadCall, match="still have processes"):
        await agent.start_terminal(command="true")
    await agent.stop_terminal(ids=["term-1"])
    await agent.start_terminal(command="true")
    assert [info.id for info in agent.session.list()] == ["term-2", "term-3"]


async def pruned_untold(open_agent, command):
    agent = await open_agent(max_running=1, max_tracked=1)
    await agent.start_terminal(command=f"{GATE}; {command}", wait_ms=0)
    open_gate()
    await soon(lambda: not agent.session.terminals()[0].in_use)
    await agent.start_terminal(command="true", until="exit")
    return agent


async def test_an_ending_pruned_before_it_was_told_keeps_its_output(open_agent):
    agent = await pruned_untold(open_agent, "echo last words")
    assert output_of(await agent.pending()) == "last words"


async def test_a_stop_that_reports_a_pruned_ending_is_its_one_telling(open_agent):
    agent = await pruned_untold(open_agent, "exit 3")
    assert "exit 3" in await agent.stop_terminal(ids=["term-1"])
    assert await agent.pending() is None


async def test_a_start_that_fails_says_why(open_agent):
    agent = await open_agent(shell="/no/such/shell")
    answer = await agent.start_terminal(command="true")
    assert answer.startswith("term-1 failed, did not start") and "/no/such/shell" in answer


async def test_a_cancelled_start_still_runs_and_reports(agent):
    starting = asyncio.create_task(agent.start_terminal(command="echo went on", until="exit"))
    await asyncio.sleep(0)
    starting.cancel()
    assert output_of(await agent.next_notice()) == "went on"


async def test_leaving_the_session_stops_everything_and_removes_private_logs():
    async with Session() as session:
        command = "env -i setsid nohup sleep 300 >/dev/null 2>&1 & echo pid=$!.; sleep 300"
        if session.settings.backend == "portable":
            command = command.replace("env -i ", "")
        started = await session.start(command, pattern=r"pid=\d+\.")
        (log,) = started.terminal.logs
        modes = [stat.S_IMODE(os.stat(path).st_mode) for path in (log, os.path.dirname(log))]
    assert modes == [0o600, 0o700]
    assert not alive(number_after("pid=", started.text)) and not alive(started.terminal.pid)
    assert not os.path.exists(os.path.dirname(log))
    with pytest.raises(BadCall, match="closed"):
        await session.start("true")


async def test_a_trapped_stop_is_killed_not_done(agent):
    await agent.start_terminal(command="trap 'exit 0' TERM; echo ready; sleep 300 & wait", pattern="ready")
    (stopped,) = await agent.session.stop("term-1")
    assert (stopped.terminal.state, stopped.terminal.ending) == (State.KILLED, "exit 0")


async def test_working_dir_expands_the_home_folder_and_takes_spaces(agent, tmp_path, monkeypatch):
    folder = tmp_path / "my app"
    folder.mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    for spelling in ("~/my app", "my app", "./my app/"):
        assert (await agent.session.start("pwd -P", working_dir=spelling, until="exit")).text == str(folder)


async def test_a_command_with_crlf_runs_like_a_clean_one(agent):
    assert (await agent.session.start("a=1\r\necho [$a]\r\n", until="exit")).text == "[1]"


async def test_a_job_inherits_no_ignored_signal(agent):
    result = await agent.session.start("yes | head -1; echo ${PIPESTATUS[0]}", until="exit")
    assert result.text == f"y\n{128 + signal.SIGPIPE}"


async def test_pipes_keep_streams_apart_and_stdin_is_at_its_end(agent):
    await agent.start_terminal(command="cat; echo out; echo err >&2", pty=False, until="exit")
    streams = [
        (await agent.session.read("term-1", stream=stream)).text for stream in ("stdout", "stderr", None)
    ]
    assert streams[:2] == ["out", "err"] and sorted(streams[2].split()) == ["err", "out"]


async def test_a_terminal_query_is_answered(agent):
    program = "import os,tty; tty.setraw(0); os.write(1,b'ab\\x1b[6n'); print(os.read(0,99)[2:].decode())"
    await agent.session.start(python(program), wait_ms=0)
    await agent.ended("term-1")
    assert (await agent.session.read("term-1")).text.strip() == "ab1;3R"


BAD_CALLS = [
    ("start_terminal", {"command": "  "}, "command is empty"),
    ("start_terminal", {}, "missing required field `command`"),
    ("start_terminal", {"command": "a\0b"}, "NUL"),
    ("start_terminal", {"command": "echo \ud800"}, "encode"),
    ("start_terminal", {"command": "x" * 32_001}, "the limit is 32,000"),
    ("start_terminal", {"command": "true", "working_dir": "nowhere"}, "nowhere' does not exist"),
    ("start_terminal", {"command": "true", "working_dir": os.devnull}, "is not a folder"),
    ("start_terminal", {"command": "true", "env": {"A=B": "c"}}, "has no '='"),
    ("start_terminal", {"command": "true", "env": {"A": "\0"}}, "NUL"),
    ("start_terminal", {"command": "true", "notify": "("}, r"\("),
    ("start_terminal", {"command": ["ls"]}, "Expected `str`, got `array` - at `command`"),
    ("start_terminal", {"command": "true", "cwd": "/"}, "unknown field `cwd`.*working_dir"),
    ("start_terminal", {"command": "true", "until": "ready"}, r"until \(exit\|port\|quiet\)"),
    ("start_terminal", {"command": "true", "wait_ms": -1}, "0 or more"),
    ("read_terminal", {"id": "term-9"}, "Known ids: term-1, term-2, term-3"),
    ("read_terminal", {"id": "term-1", "cursor": 999}, "ends at 0"),
    ("read_terminal", {"id": "term-1", "cursor": -1}, "outside the output"),
    ("read_terminal", {"id": "term-1", "pattern": "[a"}, r"\[a"),
    ("read_terminal", {"id": "term-1", "stream": "stderr"}, "one stream"),
    ("write_terminal", {"id": "term-1"}, "nothing to write"),
    ("write_terminal", {"id": "term-1", "input": "a", "keys": ["hyper+q"]}, "Unknown key"),
    ("write_terminal", {"id": "term-1", "input": "x" * (2**20 + 1)}, "the limit is 1,048,576"),
    ("write_terminal", {"id": "term-2", "input": "x"}, "only the key ctrl\\+c"),
    ("write_terminal", {"id": "term-3", "input": "x"}, r"has ended \(exit 0\)"),
    ("stop_terminal", {"ids": []}, "ids is empty"),
    ("stop_terminal", {"ids": ["term-1", "term-9"]}, "Unknown terminal id 'term-9'"),
]


async def test_bad_calls_name_their_cause_and_change_nothing(agent):
    await agent.start_terminal(command="sleep 300", wait_ms=0)
    await agent.start_terminal(command="sleep 300", pty=False, wait_ms=0)
    await agent.start_terminal(command="true", until="exit")
    for tool, arguments, cause in BAD_CALLS:
        with pytest.raises(BadCall, match=cause):
            await getattr(agent, tool)(**arguments)
    facts = [(info.id, info.state, info.output_bytes) for info in agent.session.list()]
    assert facts == [("term-1", "running", 0), ("term-2", "running", 0), ("term-3", "done", 0)]
    assert (await agent.start_terminal(command="true", until="exit")).startswith("term-4 done")


async def test_a_digests_text_marks_its_cuts_and_the_whole_text_can_be_had(agent):
    result = await agent.session.start("seq 1000; printf 'x%.0s' {1..300000}", until="exit")
    assert not result.output.complete and "bytes not shown" in result.text
    assert (await agent.session.text("term-1")).split() == [*map(str, range(1, 1001)), "x" * 300_000]


async def test_the_library_refuses_what_it_would_misread(agent):
    await agent.session.start("sleep 300", pty=False, wait_ms=0)
    with pytest.raises(BadCall, match="stdout or stderr"):
        await agent.session.read("term-1", stream="STDERR")
    with pytest.raises(BadCall, match="keys is a string"):
        await agent.session.write("term-1", keys="enter")
    with pytest.raises(BadCall, match="the limit is 250"):
        await agent.session.write("term-1", keys=["up"] * 251)
    with pytest.raises(BadCall, match="command is of type list"):
        await agent.session.start(["ls"])
    with pytest.raises(BadCall, match="env 'A' is of type int"):
        await agent.session.start("ls", env={"A": 1})
    with pytest.raises(BadCall, match="max_running"):
        Session(Settings(max_running=0))
    await agent.session.close()
    with pytest.raises(BadCall, match="closed"):
        await agent.session.text("term-1")


async def test_an_escaped_space_at_the_end_of_a_command_is_kept(agent):
    assert (await agent.session.start("printf '[%s]' hi\\ ", until="exit")).text == "[hi ]"
