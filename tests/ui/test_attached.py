import pytest
from support.agent import python
from support.center import Person


def spy(setup=""):
    """Prints each read of a raw terminal."""
    return python(
        f"import os, tty; tty.setraw(0); print({setup!r} + 'ready', end='\\r\\n', flush=True)\n"
        "while True: print(os.read(0, 999), end='\\r\\n', flush=True)"
    )


@pytest.mark.parametrize(
    ("setup", "key", "sent"),
    [
        ("", "x", b"x"),
        ("", "é", "é".encode()),
        ("", "ctrl+c", b"\x03"),
        ("", "ctrl+6", b"\x1e"),
        ("", "up", b"\x1b[A"),
        ("\x1b[?1h", "up", b"\x1bOA"),
        ("\x1b[?1049h", "escape", b"\x1b"),
        ("\x1b[?1049h", "pageup", b"\x1b[5~"),
        ("\x1b[?1049h", "ctrl+x", b"\x18"),
    ],
)
async def test_a_key_reaches_the_program_as_its_modes_ask(agent, person, setup, key, sent):
    await agent.session.start(spy(setup), title="spy", pattern="ready")
    await person.opens()
    await person.press("super+f20", key)
    await person.sees(f"ready\n{sent}\n")


@pytest.mark.parametrize(
    ("setup", "sent"), [("", b"a\rb[201~"), ("\x1b[?2004h", b"\x1b[200~a\rb[201~\x1b[201~")]
)
async def test_a_paste_is_bracketed_only_on_request_and_cannot_end_itself(agent, person, setup, sent):
    await agent.session.start(spy(setup), title="spy", pattern="ready")
    await person.opens()
    await person.paste("a\r\nb\x1b\x1b[201~")
    await person.sees(str(sent))


async def test_a_paste_over_the_limit_is_refused_whole(agent, person):
    await agent.session.start(spy(), title="spy", pattern="ready")
    await person.opens()
    await person.paste("y" * (2 << 20))
    assert "Not sent: at most 1.0MB" in await person.screen()
    await person.press("z")
    await person.sees("ready\nb'z'")


async def test_colours_and_the_caret_are_shown(agent, person):
    await agent.session.start(r"printf '\e[31m漢red\e[38;2;1;2;3mrgb\e[m\e[2D'; sleep 600", pattern="rgb")
    await person.opens()
    row = (await person.painted("rgb"))[2]
    assert "\x1b[31m漢red" in row and "\x1b[7;38;2;1;2;3mg\x1b[0m" in row
    assert "38;5;" in (await person.painted("256"))[2]


async def test_the_pty_has_the_size_of_the_newest_open_view(agent, person):
    reports = python(
        "import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH]); print('ready')\n"
        "while signal.sigwait([signal.SIGWINCH]): print(*os.get_terminal_size()[::-1])"
    )
    await agent.session.start(reports, pattern="ready")
    await person.opens("26 100")
    person.resize(60, 20)
    await person.sees("16 60")
    other = Person(agent.session, (80, 24))
    await other.opens("20 80")
    await person.press("escape")
    assert agent.session.terminals()[0].output.size == (80, 20)
    other.center.close()
    await person.sees("│ 30 120")


async def test_only_two_presses_of_ctrl_x_in_a_row_stop_it(agent, person):
    await agent.session.start(spy(), title="spy", pattern="ready")
    await person.opens()
    await person.press("ctrl+x", "a", "ctrl+x")
    assert "ctrl+x again stops term-1" in await person.sees("ready\nb'a'\n")
    assert agent.session.terminals()[0].running
    await person.press("ctrl+x")
    await person.sees("killed, SIGTERM")
    assert "killed" in await agent.next_notice()


async def test_a_chord_that_begins_with_ctrl_x_reaches_the_program(agent, person):
    await agent.session.start("stty raw; echo ready; head -c 2 | od -An -tx1", pattern="ready")
    await person.opens()
    await person.press("ctrl+x", "ctrl+e")
    await person.press("z")
    await person.sees("18 05")


async def test_typing_that_outlasts_its_program_stops_no_other_terminal(agent, person, monkeypatch):
    monkeypatch.setattr("bgterm.ui.bindings._PAUSE_SECONDS", 600)
    await agent.session.start("echo ready; read line", title="asks", pattern="ready")
    await agent.session.start("sleep 600", title="server", wait_ms=0)
    await person.opens()
    await person.type("yes\r")
    await person.sees("exit 0")
    await person.type("quick fix")
    screen = await person.screen()
    assert "esc back" in screen and "server" not in screen
    await person.press("escape")
    assert "stopping" not in await person.sees("● 1 running")


async def test_enter_resumes_a_program_that_ctrl_z_suspended(agent, person):
    await agent.session.start('echo ready; read word; echo "${word}wards"', pattern="ready")
    await person.opens()
    await person.press("ctrl+z")
    await person.sees("enter resume")
    await person.press("enter")
    await person.sees("enter resume", gone=True)
    await person.type("back\r")
    assert "backwards" in await person.sees("exit 0")


async def test_page_up_shows_history_and_typing_returns(agent, person):
    await agent.session.start("seq -f line-%g 5000; cat", pattern="line-5000")
    await person.opens()
    await person.press("pageup", "pageup")
    assert "line-4923\n" in (screen := await person.screen()) and "history 98%" in screen
    await person.press("pagedown", "pagedown")
    assert "history" not in await person.screen()
    await person.press("pageup", "z")
    await person.sees("line-5000\nz")


async def test_a_full_screen_program_is_left_by_the_key_in_the_hints(agent, person):
    await agent.session.start(spy("\x1b[?1049h"), title="spy", pattern="ready")
    assert (await person.opens()).splitlines()[-1].startswith(" ctrl+] back")
    await person.press("ctrl+]")
    assert "esc close" in await person.screen()
