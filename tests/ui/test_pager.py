import re

from support.agent import GATE, open_gate, soon
from support.center import Person


def numbers(screen):
    return [int(number) for number in re.findall(r"^ (\d+)$", screen, re.MULTILINE)]


async def test_it_scrolls_by_six_by_pages_and_to_both_ends(agent, person):
    await agent.session.start("seq 200000", pty=False, until="exit")
    assert numbers(await person.opens()) == list(range(199975, 200001))
    steps = [("k", 199969), ("up", 199963), ("j", 199969), ("pageup", 199943), ("g", 1), ("k", 1)]
    for key, top in [*steps, ("pagedown", 27), ("down", 33), ("G", 199975), ("j", 199975)]:
        await person.press(key)
        assert numbers(await person.screen()) == list(range(top, top + 26)), key


async def test_paging_through_a_long_log_shows_each_line_once(agent):
    await agent.session.start("seq -f %0100g 7000", until="exit")
    person = Person(agent.session, (120, 504))
    pages = [numbers(await person.opens())]
    for key in ["pageup"] * 13 + ["pagedown"] * 13:
        await person.press(key)
        pages.append(numbers(await person.screen()))
    expected = [list(range(top, top + 500)) for top in range(1, 7000, 500)]
    assert pages == expected[::-1] + expected[1:]


async def test_it_follows_the_tail_until_the_person_scrolls(agent, person):
    command = f"seq 99; printf 10; {GATE}; echo 0; seq 101 140; sleep 600"
    await agent.session.start(command, pty=False, wait_ms=0)
    output = agent.session.terminals()[0].output
    await soon(lambda: output.end == 290)
    await person.opens("following")
    await person.press("k")
    before = numbers(await person.screen())
    open_gate()
    await soon(lambda: output.end == 452)
    assert numbers(screen := await person.screen()) == before and "following" not in screen
    await person.press("pagedown")
    assert numbers(await person.screen()) == list(range(95, 121))
    await person.press("pagedown")
    assert numbers(await person.sees("following"))[-1] == 140


async def test_t_switches_streams_keys_are_not_sent_and_x_stops(agent, person):
    await agent.session.start(
        "echo to-out; echo to-err >&2; sleep 600", title="t", pty=False, pattern="to-err"
    )
    assert "to-err" not in await person.opens("to-out")
    await person.press("t")
    assert "to-out" not in await person.sees("to-err")
    await person.press("x")
    await person.sees("killed, SIGTERM")
    await person.press("escape")
    await person.sees("1 killed")


async def test_search_reaches_all_of_the_log_in_both_directions(agent, person):
    command = r"seq 400000 | sed 's/^\(7\|200000\|399990\)$/& \x1b[31mNee\x1b[0mdle(/'"
    await agent.session.start(command, until="exit")
    await person.opens()
    await person.type("/needle(\r")
    assert any("\x1b[1;7mNeedle(" in row for row in await person.painted())
    for key, shown in [("N", " 200000 Needle("), ("N", " 7 Needle("), ("N", "No more matches above")]:
        await person.press(key)
        assert shown in await person.screen()
    for shown in (" 200000 Needle(", " 399990 Needle(", "No more matches below"):
        await person.press("n")
        assert shown in await person.screen()
    await person.type("/NEEDLE\r")
    assert "Not found: NEEDLE" in await person.screen()


async def test_long_lines_wrap_and_progress_shows_its_last_state(agent, person):
    await agent.session.start(r"printf '%0150dend\n'; printf '10%%\r55%%\r99%%\n'", title="t", until="exit")
    screen = await person.opens()
    assert f"\n {'0' * 98}\n {'0' * 52}end\n 99%\n" in screen and "55%" not in screen


async def test_output_that_was_not_kept_is_stated(open_agent):
    session = (await open_agent(ring_bytes=1024, pipe_log_bytes=21)).session
    await session.start("seq 100000", pty=False, until="exit")
    person = Person(session)
    await person.opens("100000")
    await person.press("g")
    assert re.search(r" 10\n … [\d.]+KB not kept: the log reached its cap\n", await person.screen())


async def test_text_from_before_a_long_full_screen_run_and_a_progress_bar_is_shown(agent, person):
    command = (
        r"echo first; printf '\e[?1049h'; seq 999999; printf '\e[?1049l'; seq 99999 | tr '\n' '\r'; echo"
    )
    await agent.session.start(command, title="t", until="exit")
    assert "\n first\n 99999\n" in await person.opens()
