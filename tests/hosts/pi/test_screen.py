"""The cards, the dock and /term on a real screen."""

import json

import pytest
from support.agent import eventually
from support.pihost import call, calls, say
from support.pijobs import DOCK, release, start

HOSTILE = r"\033]0;owned\007\033[41m\033[2J" + "漢字" * 21 + "\t👩‍👩‍👧" + r"\302\233 # **end**"


def twelve_lines(tool, **arguments):
    command = "until [ -e a ]; do sleep 0.02; done; seq -f '  row-%02g **' 12; exit 1"
    return call(tool, command=command, title="build", **arguments)


@pytest.mark.parametrize(
    ("tools", "job", "header", "shown", "hidden"),
    [
        (
            "terminal",
            twelve_lines("start_terminal", wait_ms=0),
            "x terminal term-1 · build · exit 1",
            "row-05",
            "row-04",
        ),
        ("bg", twelve_lines("bg_start"), "x terminal bt-1 · build · exit 1", "row-07", "row-08"),
    ],
    ids=["terminal", "bg"],
)
def test_a_result_card_previews_eight_lines_and_expands(pi, tools, job, header, shown, hidden):
    host = pi(job, say("started"), say("seen"), env={"BGTERM_TOOLS": tools})
    (host.agent_dir / "keybindings.json").write_text(json.dumps({"app.tools.expand": "ctrl+q"}))
    tui = host.tui(size=(80, 50))
    tui.submit("go")
    tui.wait_text("started")
    release(host)
    screen = tui.wait_text("seen")
    assert header in screen and shown in screen and "... (ctrl+q to expand)" in screen
    assert hidden not in screen and "program-output" not in screen
    tui.keys("C-q")
    screen = tui.wait_text(hidden)
    assert header in screen and "\n   row-01 **" in screen and "row-12 **" in screen


def test_a_tool_card_is_compact_and_expands(pi):
    host = pi(
        call("start_terminal", command="seq -f row-%02g 12", title="rows", until="exit"), say("finished")
    )
    tui = host.tui(size=(80, 40))
    tui.submit("go")
    screen = tui.wait_text("finished")
    assert "■ term-1 · rows · exit 0" in screen and "row-05" in screen and "row-04" not in screen
    tui.keys("C-o")
    tui.wait_text("row-01")


@pytest.mark.parametrize("mode", ["fullscreen", "regular"])
def test_wide_and_hostile_text_breaks_no_row_at_any_width(pi, mode):
    title = "標題\x1b]0;owned\x07\x1b[41m\n" + "寬" * 60
    prints = f"printf '{HOSTILE}\\n'"
    ends = call("start_terminal", command=f"{prints}; exit 3 # \x1b[41m\x9b", title=title, until="exit")
    runs = call("start_terminal", command=f"{prints}; sleep 600", title=title, pattern="end")
    host = pi(calls(ends, runs, call("read_terminal", id="\x1b]0;owned\x07")), say("finished"))
    tui = host.tui(mode=mode, size=(80, 50))
    tui.submit("go")
    tui.wait_text("finished")
    tui.wait_text("… · exit 3")
    for columns in (40, 20, 200, 40):
        tui.resize(columns, 50)
        tui.keys("C-o")
        tui.wait_text(DOCK)
    tui.wait_text("… · exit 3")
    eventually(lambda: "● term-2 標題" in tui.screen().partition(DOCK)[2])
    assert "\x1b[41m" not in tui.screen(ansi=True) and "owned" not in tui.tmux(
        "display", "-p", "#{pane_title}"
    )


def test_term_start_returns_to_the_editor_and_stop_completes_ids(pi):
    host = pi(start(), say("started"))
    tui = host.tui()
    tui.submit("go")
    tui.wait_text("started")
    tui.submit("/term start sleep 600")
    tui.wait_text("2 running")
    tui.write("/term sto")
    tui.wait_text("Stop terminals by id")
    tui.write("p term-1 t")
    tui.wait_text("→ term-2")
    tui.keys("Tab", "Enter")
    tui.wait_text("term-2 killed")
    tui.wait_text(DOCK, gone=True)
