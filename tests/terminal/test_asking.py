"""The rules on made-up screens. tests/prompts runs them on real programs."""

# ruff: noqa: RUF001

import pytest

from bgterm import Asking, Reason
from bgterm.output.views import Glance, Modes
from bgterm.process.job import InputState, Reading
from bgterm.terminal.asking import Typed, judge
from bgterm.terminal.pace import Pace

LONG = 30_000


def screen(text):
    """The caret is at the ‸, or else at the end."""
    before = text.partition("‸")[0].split("\n")
    return Glance((*text.replace("‸", "").split("\n"), ""), len(before) - 1, len(before[-1]))


def verdict(reading, text, *, typed=None, serving=False, working=False, canonical=False, echo=False, **modes):
    state = InputState(reading, canonical, echo, working)
    return judge(state, screen(text), Modes(**modes), typed or Typed(), lambda: serving)


def kind(*arguments, **options):
    found = verdict(*arguments, **options)
    return found and found.prompt.kind


@pytest.mark.parametrize(
    "line",
    [
        *(">>> ", "> ", "me@box:~$ ", "# ", "box% ", "db=> ", "(gdb) ", "... ", "In [2]: ", "❯ "),
        *("Name:", "Overwrite [y/N] ", "version: (1.0.0) ", "? Name demo", "Sure? yes", "名前："),
        *("--More--(26%)", "Press any key to continue..."),
    ],
)
def test_a_prompt_is_sure_under_an_event_loop_and_probable_behind_a_relay(line):
    assert kind(Reading.POLLING, line) is Asking.INPUT
    assert kind(Reading.UNKNOWN, line) is Asking.PROBABLY
    assert kind(Reading.BUSY, line) is None


@pytest.mark.parametrize("reading", [Reading.POLLING, Reading.UNKNOWN])
@pytest.mark.parametrize(
    "line",
    [
        *("", "Building...", "45%", "[===>", "####", "Fetching (3/10) ", "⠋ Installing: ", "Name: me\n"),
        *("Watch Usage: Press w to show more.", "press h + enter to show help\n", "Press Enter to stop\n"),
    ],
)
def test_progress_and_shortcut_keys_are_no_question(reading, line):
    assert kind(reading, line) is None


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("me@10.0.0.1's password: ", Asking.PASSWORD),
        ("Password for 'https://me@example.com': ", Asking.PASSWORD),
        ("? Enter your PIN: ***", Asking.PASSWORD),
        ("Token name: ", Asking.INPUT),
        ("? Paste your API token: ", Asking.PASSWORD),
        ("Save the password? [y/N] ", Asking.INPUT),
        ("? Do you want to set a password for this user? (Y/n) ", Asking.INPUT),
        ("Path to the password file: ", Asking.INPUT),
        ("~/password-store$ ", Asking.INPUT),
        ("~/pin $ ", Asking.INPUT),
    ],
)
def test_in_raw_mode_the_wording_tells_a_password_prompt(line, expected):
    assert kind(Reading.BLOCKED, line) is expected


def test_in_line_mode_the_echo_tells_a_password_prompt():
    assert kind(Reading.BLOCKED, "Magic word ", canonical=True) is Asking.PASSWORD
    assert kind(Reading.BLOCKED, "Password: ", canonical=True, echo=True) is Asking.INPUT


def test_a_menu_is_named_by_its_heading_until_it_is_answered():
    menu = "Pick a colour:\n  red\n❯ green\n"
    assert verdict(Reading.POLLING, menu, cursor_hidden=True).prompt.line == "Pick a colour:"
    assert kind(Reading.POLLING, menu + "✔ green\n", cursor_hidden=True) is None
    assert kind(Reading.POLLING, " FAIL a.test.js\n ❯ a.test.js:1:5\n", cursor_hidden=True) is None


@pytest.mark.parametrize("busy", ["serving", "working"])
def test_a_reader_beside_other_work_asks_only_if_it_shows_a_question(busy):
    assert kind(Reading.BLOCKED, "ready\n", **{busy: True}) is None
    assert kind(Reading.BLOCKED, "Go on?\n", **{busy: True}) is Asking.INPUT


def test_a_full_screen_is_only_probable_if_it_serves_or_runs_by_itself():
    assert kind(Reading.POLLING, "text", alternate_screen=True) is Asking.INPUT
    assert kind(Reading.POLLING, "text", alternate_screen=True, serving=True) is Asking.PROBABLY
    assert kind(Reading.PEEKING, "text", alternate_screen=True) is Asking.PROBABLY


def test_the_echo_of_an_answer_is_not_the_next_question():
    typed = Typed().then("mine", screen("? Name ")).then("\r", None)
    assert kind(Reading.POLLING, "? Name mine", typed=typed) is Asking.PROBABLY
    assert verdict(Reading.POLLING, "? Name mine\n? Name ", typed=typed).settle == 0


def looks(outputs, seconds, *, attended, cost=0.0005):
    """The times of the looks at a program that prints at the given times."""
    pace, times, outputs = Pace(0), [], list(outputs)[::-1]
    while (due := pace.due(attended)) < seconds or outputs:
        if outputs and outputs[-1] <= due:
            pace.on_output(outputs.pop())
        else:
            times.append(due)
            pace.on_look(due, cost, attended)
    return times


@pytest.mark.parametrize("gap", [0.0001, 0.005, 0.02, 0.3, 2])
@pytest.mark.parametrize(("attended", "share"), [(True, 0.011), (False, 0.0026)])
def test_looks_stay_within_their_share_however_often_a_program_prints(gap, attended, share):
    outputs = (gap * count for count in range(1, int(60 / gap)))
    assert len(looks(outputs, 60, attended=attended)) * 0.0005 / 60 < share


def test_the_end_of_a_flood_is_looked_at_soon():
    times = looks((count / 1000 for count in range(1, 10_001)), 11, attended=False)
    assert any(10 < time < 10.02 for time in times)


def test_a_wait_brings_the_next_look_forward():
    pace = Pace(0)
    pace.on_look(100, 1, attended=False)
    assert pace.due(False) > 110
    pace.hurry(101)
    assert pace.due(True) < 101.001


async def test_a_redrawn_countdown_stays_one_question(agent, kernel_tells):
    # The first frame comes before the read, or a blank screen could be a question of its own.
    draw = "printf '\\rGo on (%s)? ' $((n += 1))"
    command = f"{draw}; (while :; do {draw}; sleep 0.02; done) & read a"
    assert (await agent.session.start(command, until="exit", wait_ms=LONG)).reason is Reason.PROMPT
    later = await agent.session.read("term-1", pattern=r"\(([4-9]\d|\d{3,})\)", wait_ms=LONG)
    assert later.reason is Reason.MATCHED


async def test_a_wait_that_begins_in_a_redraw_knows_the_question(agent, kernel_tells):
    await agent.session.start("read -p 'Go on? ' a", until="exit", wait_ms=LONG)
    (terminal,) = agent.session.terminals()
    look = terminal.job.input_state

    def look_during_a_redraw():
        del terminal.job.input_state
        terminal.on_output(0, memoryview(b"\rGo on? "))
        return look()

    terminal.job.input_state = look_during_a_redraw
    assert (await agent.session.read("term-1", until="exit", wait_ms=300)).reason is Reason.TIMED_OUT


async def test_a_stop_does_not_show_as_a_suspension(agent):
    await agent.session.start("trap '' TERM; echo up; sleep 300", pattern="up")
    (terminal,), seen = agent.session.terminals(), []
    terminal.changed.subscribe(lambda: seen.append(terminal.question))
    await agent.session.stop("term-1", grace_ms=0)
    assert seen and not any(seen)
