"""The `bg` tools' fixed lines, where no host is needed, and over MCP."""

import os
import re
import sys
import time

import pytest
from mcp import Client, StdioServerParameters
from support.agent import GATE, alive, open_gate, soon

from bgterm.caller import Caller
from bgterm.errors import BadCall


@pytest.fixture
async def bg(open_agent):
    return await open_agent(tools="bg")


@pytest.mark.parametrize(("title", "shown"), [(" a\n\tb ", "a b"), ("x" * 90, "x" * 80), (" ", "terminal")])
async def test_a_title_is_one_line_of_at_most_80_characters(bg, title, shown):
    assert f'bt-1 "{shown}" (pid ' in await bg.bg_start(command="true", title=title)


async def test_a_start_checks_its_command_and_folder(bg, tmp_path):
    for arguments, cause in (
        ({"command": " \n"}, "empty"),
        ({"command": "true", "working_dir": "a"}, "exist"),
    ):
        with pytest.raises(BadCall, match=cause):
            await bg.bg_start(title="t", **arguments)
    (tmp_path / "a").mkdir()
    await bg.bg_start(command="true", title="t", working_dir="a")
    assert bg.last.details["cwd"] == str(tmp_path / "a")


async def test_a_ninth_terminal_is_refused(bg):
    for _ in range(8):
        await bg.bg_start(command="sleep 600", title="t")
    with pytest.raises(BadCall) as refusal:
        await bg.bg_start(command="true", title="t")
    assert str(refusal.value) == (
        "Max 8 background terminals can run concurrently. Stop one with bg_kill before starting another."
    )


async def test_a_start_that_fails_has_an_error_line(bg):
    await bg.bg_start(Caller(shell=("/no/such/shell", "-c")), command="true", title="t")
    assert re.match(r"Error: .*/no/such/shell", (await bg.next_notice()).splitlines()[1])
    first, second = (await bg.bg_status(id="bt-1")).splitlines()[:2]
    assert first.startswith("bt-1 [failed]") and second.startswith("Error: ")


async def test_a_status_keeps_its_byte_bounds_and_gives_the_ending(bg):
    wide = "for n in $(seq 150); do printf '%0300d\\n' $n; done"
    await bg.bg_start(command=f"{wide}; {wide} >&2; kill -9 $$", title="t")
    message = await bg.next_notice()
    for text, bounds in ((message, (8, 4)), (await bg.bg_status(id="bt-1"), (16, 8))):
        sections = re.findall(r"<program-output>\n(.*?)</program-output>", text, re.DOTALL)
        assert [(len(section) + 1023) // 1024 for section in sections] == list(bounds)
    assert bg.last.details.items() >= {"status": "failed", "signal": "SIGKILL"}.items()


async def test_a_capped_log_is_not_offered_as_the_full_one(open_agent):
    bg = await open_agent(tools="bg", pipe_log_bytes=1024)
    await bg.bg_start(command="seq 5000", title="t")
    message = await bg.next_notice()
    assert "\nError: " in message and "Full output in the /ps viewer]" in message


async def test_an_exit_that_beats_the_kill_is_reported_as_such(bg):
    await bg.bg_start(command=GATE, title="build")
    pid = bg.last.details["pid"]
    open_gate()
    while alive(pid):  # with the loop blocked, so that the session has not heard yet
        time.sleep(0.01)
    assert await bg.bg_kill(ids=["bt-1"]) == 'bt-1 "build" exited on its own before the kill landed (exit 0).'
    assert bg.last.details["results"][0]["killed"] is False
    assert await bg.pending() is None


async def test_a_kill_knows_a_pruned_ending_and_refuses_an_unknown_id_whole(open_agent):
    bg = await open_agent(tools="bg", max_running=1, max_tracked=1)
    await bg.bg_start(command="exit 1", title="watcher")
    await soon(lambda: bg.session.terminals()[0].empty)
    await bg.bg_start(command="sleep 600", title="t")
    assert await bg.bg_kill(ids=["bt-1"]) == 'bt-1 "watcher" was already failed (exit 1).'
    with pytest.raises(BadCall, match="Known ids: bt-2"):
        await bg.bg_kill(ids=["bt-2", "bt-9"])
    assert "[running]" in await bg.bg_list()


async def test_over_mcp_a_result_rides_on_one_later_answer(tmp_path):
    env = os.environ | {"BGTERM_TOOLS": "bg"}
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "bgterm", "mcp"], cwd=tmp_path, env=env
    )
    async with Client(server) as client:

        async def ask(tool, **arguments):
            return (await client.call_tool(tool, arguments)).content[0].text

        names = [tool.name for tool in (await client.list_tools()).tools]
        assert names == ["bg_start", "bg_status", "bg_list", "bg_kill"]
        answers = [await ask("bg_start", command=f"{GATE}; echo $((6 * 7))-out", title="t")]
        open_gate(tmp_path)
        while "[done]" not in answers[-1]:
            answers.append(await ask("bg_list"))
        answers.append(await ask("bg_list"))
        assert "".join(answers).count("42-out") == 1
        assert await ask("bg_kill", ids=["bt-1"]) == 'bt-1 "t" was already done (exit 0).'
