import pytest
from support.outputs import lines, new_output, numbered, read, write

from bgterm.output import emulator
from bgterm.output.emulator import Run, Style
from bgterm.output.views import Form, Line, Modes


@pytest.mark.parametrize(
    ("query", "reply"),
    [
        ("one\r\n日本\x1b[6nmore", "\x1b[2;5R"),
        (numbered(5000) + "\x1b[6n", "\x1b[30;1R"),
        ("\x1b[c\x1b[5n", "\x1b[?62;22c\x1b[0n"),
        ("\x1b]11;?\x1b\\", "\x1b]11;rgb:0000/0000/0000\x1b\\"),
        ("\x1b]10;?\x07", "\x1b]10;rgb:ffff/ffff/ffff\x07"),
        ("\x1b[18t", "\x1b[8;30;120t"),
        ("\x1b[?2004h\x1b[?2004$p\x1b[?2026$p", "\x1b[?2004;1$y\x1b[?2026;0$y"),
        ("\x1b]0;rm -rf\x07\x1b[21t\x1b]52;c;?\x07\x1bP$qx\x1b\\", ""),
    ],
    ids=range(8),
)
def test_queries_are_answered_and_never_with_the_programs_text(tmp_path, query, reply):
    assert write(new_output(tmp_path), query) == reply.encode()


def test_pipes_answer_no_queries(tmp_path):
    assert write(new_output(tmp_path, size=None), "\x1b[6n") == b""


def test_modes_follow_the_program(tmp_path):
    output = new_output(tmp_path, "\x1b[?1049;1h\x1b[?2004h\x1b[?25h\x1b[?25l")
    assert output.modes == Modes(True, True, True, True)
    write(output, "\x1bc")
    assert output.modes == Modes()


async def test_a_full_screen_program_is_read_as_its_screen(tmp_path):
    output = new_output(tmp_path, "starting\r\n\x1b[?1049h\x1b[Hone\r\n\x1b[7mtwo\x1b[0m\r\nthree\x1b[2;1H")
    screen = await read(output)
    assert (screen.form, lines(screen)) == (Form.SCREEN, ["one", "two", "three"])
    assert (screen.caret, screen.highlighted, screen.before) == ((2, 1), ("two",), (Line("starting"),))
    write(output, "TWO\x1b[?25l")
    screen = await read(output, screen.cursor)
    assert (lines(screen), screen.caret, screen.before) == (["one", "TWO", "three"], None, ())


async def test_a_row_drawn_once_outlives_the_log(tmp_path):
    output = new_output(tmp_path, "\x1b[?1049h\x1b[Htitle", pty_log_bytes=0)
    for _ in range(50):
        write(output, "\x1b[2;1Hticking along" * 4000)
    output.finish()
    assert lines(await read(output)) == ["title", "ticking along"]


@pytest.mark.parametrize(
    ("rows", "choice"),
    [
        ("? Which one\r\n  red\r\n  \x1b[36mgreen\x1b[0m\r\n  blue", ("green",)),
        ("  red\r\n  \x1b[7mgreen\x1b[0m\r\n  blue", ("green",)),
        ("\x1b[7m PASS \x1b[0m a.test.js\r\nrunning b.test.js", ()),
        ("compiling a\r\n\x1b[33mwarning in a\x1b[0m\r\ncompiling b", ()),
    ],
)
async def test_the_choice_in_an_inline_menu_is_named(tmp_path, rows, choice):
    assert (await read(new_output(tmp_path, "\x1b[?25l" + rows))).highlighted == choice


async def test_a_redrawn_menu_is_shown_whole(tmp_path):
    output = new_output(tmp_path, "earlier\r\n? Which\r\n> red\r\n  green")
    cursor = output.end
    write(output, "\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[G? Which\r\n  red\r\n> green")
    assert lines(await read(output, cursor)) == ["? Which", "  red", "> green"]


def test_a_glance_shows_the_prompt_under_the_caret(tmp_path):
    glance = new_output(tmp_path, numbered(50_000), "名前: ").glance()
    assert (glance.rows[-2:], glance.row, glance.column) == (("line 49999", "名前: "), 29, 4)


def test_a_watched_screen_has_styles_and_scrollback_and_follows_a_resize(tmp_path):
    output = new_output(tmp_path, numbered(100))
    with output.screen() as screen:
        write(output, "\x1b[1;31mred\x1b[0;48;2;1;2;3mrgb\x1b[0m")
        frame = screen.frame(scrollback=10)
        assert (frame.history, frame.caret, frame.rows[0][0].text.strip()) == (10, (29, 6), "line 61")
        assert frame.rows[-1][:2] == (Run("red", Style(1, bold=True)), Run("rgb", Style(None, (1, 2, 3))))
        output.resize(40, 10)
        assert len(screen.frame().rows) == len(output.glance().rows) == 10


async def test_a_panic_in_the_emulator_costs_one_view(tmp_path, monkeypatch):
    class Panicking:
        def __init__(self, *size, **options):
            self._real = real(*size, **options)

        def __getattr__(self, name):
            return getattr(self._real, name)

        def __getitem__(self, row):
            return self._real[row]

        def feed_str(self, text):
            if "boom" in text:
                raise BaseException("panic")
            return self._real.feed_str(text)

    real = emulator.Vt
    monkeypatch.setattr(emulator, "Vt", Panicking)
    output = new_output(tmp_path)
    assert write(output, "boom\r\n\x1b[6n") == b"\x1b[1;1R"
    write(output, "fine")
    assert output.glance().rows[0] == "fine"
    assert lines(await read(output)) == ["boom", "fine"]
