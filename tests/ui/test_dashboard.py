import re

import pytest
from support.agent import GATE, SERVER, alive, open_gate, python
from support.center import Person

from bgterm.ui.intent import Intent


def selected(screen):
    return re.search(r"\u276f.*?(term-\d+)", screen)[1]


@pytest.mark.parametrize(("tools", "tool"), [("terminal", "start_terminal"), ("bg", "bg_start")])
async def test_with_nothing_tracked_it_says_how_terminals_start(open_agent, tools, tool):
    person = Person((await open_agent(tools=tools)).session)
    assert f"The agent starts them with {tool}." in await person.screen()
    assert await person.press("enter", "x", "j") is None
    assert await person.press("escape") is Intent.CLOSE


async def test_rows_and_counts_follow_the_terminals(agent, person):
    first = (await agent.session.start(f"{GATE}; exit 3", title="build", wait_ms=0)).terminal
    await agent.session.start("true", title="quick", until="exit")
    screen = await person.screen()
    assert "● 1 running   ■ 1 done" in screen
    assert re.search(rf"● build +term-1 +{first.pid} +\d+s +running", screen)
    open_gate()
    assert re.search(r"x build +term-1 .* exit 3", await person.sees("x 1 failed   ■ 1 done"))


async def test_the_inspector_tells_of_the_whole_tree(agent, person, tmp_path):
    hog = python("import time; kept = b'x' * (200 << 20); print('full', flush=True); time.sleep(600)")
    started = await agent.session.start(f"{hog} & {SERVER}", until="port")
    await agent.session.read("term-1", cursor=0, pattern="full")
    screen = await person.sees("│ Serving HTTP")
    assert f"ports 127.0.0.1:{started.ports[0].port}" in screen and "120\u00d730" in screen
    assert re.search(r"command .*python", screen) and tmp_path.name in screen
    assert float(re.search(r"log \d+B +cpu \d+% +memory ([\d.]+)MB", screen)[1]) > 200


async def test_a_terminal_that_waits_stands_out_and_is_selected_first(agent, person, kernel_tells):
    await agent.session.start("sleep 600", wait_ms=0)
    await agent.session.start("read -p 'Name: '", until="exit")
    screen = await person.screen()
    assert selected(screen) == "term-2" and "? 1 waiting" in screen and "enter answer" in screen
    assert any("\x1b[1;7m waiting for input " in row for row in await person.painted("none"))


async def test_the_selection_stays_with_its_terminal_through_pruning(open_agent):
    session = (await open_agent(max_running=3, max_tracked=3)).session
    person = Person(session)
    for _ in range(3):
        await session.start("true", until="exit")
    await person.press("j", "down", "k")
    await session.start("true", until="exit")
    assert selected(screen := await person.screen()) == "term-2" and "term-1" not in screen
    await person.opens("No output")
    await session.start("true", until="exit")
    assert selected(await person.screen()) == "term-3"


async def test_a_long_list_scrolls_to_the_selection(agent, person):
    for _ in range(20):
        await agent.session.start("true", until="exit")
    assert "↓ 10 more" in await person.screen()
    await person.press("up")
    assert selected(screen := await person.screen()) == "term-20" and "↑ 10 more" in screen


async def test_x_stops_the_selected_terminal_and_the_model_is_told_once(agent, person):
    pids = [(await agent.session.start("sleep 600", wait_ms=0)).terminal.pid for _ in range(2)]
    await person.press("j", "x", "x")
    await person.sees("killed, SIGTERM")
    assert [alive(pid) for pid in pids] == [True, False]
    assert "term-2" in await agent.next_notice() and await agent.pending() is None


async def test_watching_uses_up_no_notice(agent, person):
    await agent.session.start(f"{GATE}; echo res''ult", wait_ms=0)
    await person.opens()
    open_gate()
    await person.sees("exit 0")
    assert "\nresult\n" in await agent.next_notice()


async def test_rebound_keys_work_and_are_the_hints(agent):
    await agent.session.start("true", until="exit")
    person = Person(agent.session, confirm=("shift+ctrl+o",), cancel=("ctrl+g",), page_up=("alt+v",))
    assert "ctrl+g close   ctrl+shift+o open" in await person.screen()
    assert await person.press("enter", "escape", "ctrl+shift+o") is None
    assert "alt+v/pgdn page" in await person.screen()
    assert await person.press("ctrl+g", "ctrl+g") is Intent.CLOSE
