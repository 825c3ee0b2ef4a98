"""The control center on a real screen: as Pi's overlay, and as `bgterm ps` beside a Pi."""

import json
import re

import pytest
from support.pihost import Tui, call, calls, say
from support.pijobs import engine_of, eventually, logs, notices, start
from support.shell import BGTERM

FRONTS = ["fullscreen", "regular", "ps"]


def terminal(title, command, **how):
    return call("start_terminal", title=title, command=command, **how or {"until": "exit"})


@pytest.fixture
def watch(pi):
    """Lets the model make its calls, then opens the control center."""
    windows = []

    def opening(front, *steps, size=(100, 30), keybindings=None, **options):
        host = pi(*steps, say("started"), say("noted"), say("again"), **options)
        (host.agent_dir / "keybindings.json").write_text(json.dumps(keybindings or {}))
        host.editor = tui = host.tui(mode="fullscreen" if front == "ps" else front, size=size)
        tui.submit("go")
        tui.wait_text("started")
        if front == "ps":
            windows.append(tui := Tui([*BGTERM, "ps"], host, size))
        else:
            tui.submit("/ps")
        tui.wait_text("TITLE")
        return host, tui

    yield opening
    for window in windows:
        window.close()


def told(host, tui, requests):
    """Every notice that the model has been sent, once it has been woken and then asked one thing more."""
    host.model.wait_requests(requests)
    tui.keys("Escape")
    tui.wait_text("TITLE")
    tui.keys("Escape")
    host.editor.wait_text("noted")
    host.editor.submit("more")
    return notices(host.model.wait_requests(requests + 1))


@pytest.mark.parametrize("front", FRONTS)
def test_a_person_uses_a_repl_scrolls_resizes_and_stops_it(watch, front):
    host, tui = watch(front, terminal("repl", "python3 -q"))
    tui.keys("Enter")
    tui.wait_text("100\u00d726")
    tui.write("print('é漢', 6*7)\r")
    tui.wait_text("\né漢 42\n>>>")
    tui.keys("Up", "Home", "DC", "DC", "DC", "DC", "DC", "End", "Enter")
    tui.wait_text("('é漢', 42)")
    tui.submit("import os, time; print(*range(500), sep='\\n'); time.sleep(600)")
    tui.wait_text("\n499\n")
    tui.keys("PageUp")
    tui.wait_text("\n460\n")
    tui.keys("C-c")
    tui.wait_text("KeyboardInterrupt\n>>>")
    tui.resize(70, 20)
    tui.wait_text("70\u00d716")
    tui.write("os.get_terminal_size()\r")
    tui.wait_text("columns=70, lines=16")
    tui.keys("C-x")
    tui.wait_text("ctrl+x again stops term-1")
    tui.keys("C-x")
    tui.wait_text("killed")
    tui.resize(100, 30)
    (notice,) = told(host, tui, 3)
    assert "term-1" in notice and "killed" in notice and "The user typed something" in notice


@pytest.mark.parametrize("front", FRONTS)
def test_a_person_edits_and_saves_in_vim(watch, front):
    host, tui = watch(front, terminal("editor", "vim -u NONE -N -n -c 'set showmode ttm=10' notes.txt"))
    tui.keys("Enter")
    tui.wait_text(" ctrl+] back")
    tui.write("ione\rtwox")
    for keys in (["x", "Up", "A", "!"], ["C-]"]):
        # A key that is read together with Escape would be an Alt chord.
        tui.wait_text("-- INSERT --")
        tui.keys("Escape")
        tui.wait_text("-- INSERT --", gone=True)
        tui.keys(*keys)
    tui.wait_text("TITLE")
    tui.keys("Enter")
    tui.write(":wq\r")
    tui.wait_text("exit 0")
    assert (host.cwd / "notes.txt").read_text() == "one!\ntwo\n"
    (notice,) = told(host, tui, 3)
    assert "exit 0" in notice


@pytest.mark.parametrize("front", FRONTS)
def test_a_password_is_announced_and_reaches_only_the_program(watch, front):
    command = 'read -rsp "Password: " p; printf %s "$p" > got; echo "was $p"'
    host, tui = watch(front, start(), terminal("login", command), size=(120, 40))
    tui.keys("Enter")
    tui.wait_text("unseen by the model")
    tui.keys(*"wom")
    tui.submit("bat-42")
    tui.wait_text("exit 0")
    assert (host.cwd / "got").read_text() == "wombat-42"
    (notice,) = told(host, tui, 4)
    assert "was [masked $PASSWORD]" in notice and "The user typed something" in notice
    assert host.editor.screen().count('term-2 "login" asks for a password. Type it in /ps') == 1
    kept = [*logs(host), *host.agent_dir.glob("sessions/**/*.jsonl")]
    assert len(kept) == 3 and not any("bat-42" in file.read_text() for file in kept)
    assert "bat-42" not in json.dumps([request.body for request in host.model.requests])


@pytest.mark.parametrize("front", FRONTS)
def test_hostile_text_stays_text_at_any_width(watch, front):
    text = (
        r"\033]0;owned\007\033]52;c;b3duZWQ=\007\033[?1049h\033[?1049l👩‍👩‍👧☺️" + "漢" * 200 + r"\302\233 end"
    )
    command = f"printf '{text}\\n'; sleep 600"
    title = "\x1b]0;owned\x07👩‍👩‍👧\n" + "寬" * 60
    _, tui = watch(front, calls(*(terminal(title, command, pattern="end", pty=pty) for pty in (True, False))))
    for keys in ([], ["Enter"], ["Escape", "j"], ["Enter"]):
        tui.keys(*keys)
        for columns in (20, 300, 41):
            tui.resize(columns, 30)

            def whole(columns=columns):
                rows = tui.screen().splitlines()
                return rows[-2] == "─" * columns and rows[-1].startswith(" esc")

            eventually(whole)
    assert "owned" not in tui.tmux("display", "-p", "#{pane_title}") and not tui.tmux("list-buffers")


@pytest.mark.parametrize("front", ["fullscreen", "ps"])
def test_no_color_is_respected(watch, front):
    red = terminal("red", r"printf '\e[31;42mpainted'; sleep 600", pattern="painted")
    _, tui = watch(front, red, env={"NO_COLOR": "1"})
    tui.wait_text("│ painted")
    sequences = re.findall(r"\x1b\[([\d;]*)m", tui.screen(ansi=True))
    assert sequences and set(";".join(sequences).split(";")) <= {"0", "1", "2", "7", "39", "49"}


def test_hints_and_keys_are_the_persons_own_and_colours_are_the_themes(watch):
    keys = {"tui.select.confirm": "ctrl+o", "tui.select.cancel": "ctrl+q", "tui.editor.pageUp": "alt+v"}
    rows = terminal("rows", "seq -f row-%g 100")
    shades = []
    for theme in ("dark", "light"):
        _, tui = watch("fullscreen", rows, keybindings=keys, settings={"theme": theme})
        assert "ctrl+q close   ctrl+o open" in tui.screen()
        shades.append(re.search(r"38;[25];[\d;]+mbgterm", tui.screen(ansi=True))[0])
    assert shades[0] != shades[1]
    tui.keys("C-o", "M-v")
    assert "alt+v/pgdn page" in tui.wait_text("row-50")
    tui.keys("Escape")
    tui.wait_text("TITLE")
    tui.keys("C-q")
    tui.wait_text("started")


def test_kitty_keys_reach_the_program_as_plain_ones(watch):
    _, tui = watch("fullscreen", terminal("echo", "trap 'echo caught' INT; while :; do cat; done"))
    tui.keys("Enter")
    tui.write("\x1b[97u\x1b[98:66;2u\x1b[13u")
    tui.wait_text("\naB\naB\n")
    tui.write("\x1b[99;5u")
    tui.wait_text("^Ccaught")


def test_with_nothing_tracked_it_says_so_and_term_opens_it_later(pi):
    tui = pi().tui()
    tui.submit("/ps")
    tui.wait_text("No background terminals yet. The agent starts them with start_terminal.")
    tui.submit("/term start sleep 600")
    tui.wait_text("Started term-1")
    for command in ("/term", "/term list"):
        tui.submit(command)
        tui.wait_text("TITLE")
        tui.keys("Escape")
        tui.wait_text("TITLE", gone=True)


def test_it_gives_way_to_another_extensions_dialog(watch, extension):
    asks = """
        bgterm(pi);
        pi.on("session_start", (_, ctx) => {
          const timer = setInterval(() => {
            if (!process.getBuiltinModule("fs").existsSync("ask")) return;
            clearInterval(timer);
            ctx.ui.confirm("Delete everything?", "Really");
          }, 20);
        });"""
    host, tui = watch("fullscreen", start(), extensions=[extension(asks)])
    (host.cwd / "ask").touch()
    assert "TITLE" not in tui.wait_text("Delete everything?")


def test_it_closes_when_the_engine_dies(watch):
    host, tui = watch("regular", start())
    engine_of(tui.pid).kill()
    assert "TITLE" not in tui.wait_text("noted")
    assert "engine died" in notices(host.model.requests[-1])[0]


def test_the_rest_of_a_password_does_not_reach_pi_when_the_view_is_lost(watch):
    host, tui = watch("regular", terminal("login", "read -s -p 'Password: ' a", wait_ms=30_000))
    engine = engine_of(tui.pid)
    tui.keys("Enter")
    tui.wait_text(" back")
    tui.write("wom")
    tui.wait_text("•••")
    engine.kill()
    tui.wait_text(" back", gone=True)
    tui.write("bat-9\r")
    tui.wait_text("noted")
    tui.submit("next")
    tui.wait_text("again")
    sent = host.model.requests[-1].texts("user")
    assert sent[-1] == "next" and "bat-9" not in "".join(sent)


@pytest.mark.parametrize("front", ["fullscreen", "ps"])
def test_emoji_and_modified_keys_arrive_as_they_were_typed(watch, front):
    host, tui = watch(front, terminal("keys", "stty raw; echo ready; cat > got", pattern="ready"))
    tui.keys("Enter")
    tui.wait_text("go to the program")
    typed = "a😀\x1b[1;6A\x1b[15;2~\x1b[1;2P\x1b[1;3D."
    tui.write(typed)
    eventually(lambda: (host.cwd / "got").read_bytes().endswith(b"."))
    assert (host.cwd / "got").read_text() == typed


@pytest.mark.parametrize("pty", [True, False])
def test_the_wheel_scrolls_the_log(watch, pty):
    rows = terminal("rows", "seq -f row-%g 100; sleep 600", pattern="row-100", pty=pty)
    _, tui = watch("fullscreen", rows)
    tui.keys("Enter")
    tui.wait_text(" back")
    tui.write("\x1b[<64;10;5M")
    tui.wait_text("row-100", gone=True)
    tui.write("\x1b[<65;10;5M")
    tui.wait_text("row-100")
