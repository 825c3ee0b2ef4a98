import pytest
from support.outputs import PTY, grep, hits, lines, new_output, numbered, only, read, shown, write

from bgterm.output.text import plain
from bgterm.output.views import Binary, Form, Line

NOISE = bytes((number * 167 + 13) % 256 for number in range(5000))


@pytest.mark.parametrize("size", [PTY, None])
@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("\x1b[1;31mred\x1b[0m\x1b[K text\r\n", ["red text"]),
        ("10%\r50%\r100%\r\ndone\r\n", ["100%", "done"]),
        ("a long status\r\x1b[Kok\r\n", ["ok"]),
        ("abcdef\rXY\r\n", ["XYcdef"]),
        ("spin |\b/\b-\bdone\r\n", ["spin done"]),
        ("a 1\r\nb 1\r\n\x1b[2Aa 2\r\nb 2\r\n", ["a 2", "b 2"]),
        ("\x1b]0;title\x07\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\r\n", ["link"]),
        ("\x1b]0;never closed\r\nnext\r\n", ["", "next"]),
        ("a\tb  \r\n日本語 👩‍💻\r\n", ["a\tb  ", "日本語 👩‍💻"]),
        ("bell\x07 \u202eevil\x9b\r\n", ["bell evil"]),
        ("half an escape\x1b[3", ["half an escape"]),
        ("one\0two\0", ["one two "]),
        ("1\r2\r\n" + "x\ty\r\n", ["2", "x\ty"]),
        ("old\r" + "w" * 1000 + "\r\n", ["w" * 1000]),
        ("error: before\r\n\x1b[H\x1b[2J\x1b[3Jafter\r\n", ["error: before", "after"]),
        ("before\r\n\x1bcafter\r\n", ["before", "after"]),
        ("before\r\n\r\n\r\n\x1b[1;1H\x1b[0Jafter\r\n", ["before", "after"]),
    ],
)
async def test_output_reads_as_a_person_would_see_it(tmp_path, size, raw, expected):
    assert await shown(new_output(tmp_path, raw, size=size)) == expected


async def test_text_in_another_encoding_is_not_taken_for_binary(tmp_path):
    output = new_output(tmp_path, "le café est prêt\r\n".encode("latin-1") * 2)
    assert await shown(output) == ["le caf\ufffd est pr\ufffdt"] * 2


async def test_a_binary_run_is_described_and_the_text_around_it_shown(tmp_path):
    excerpt = await read(new_output(tmp_path, "日本語\r\n", b"\0" + NOISE * 100 + b"\0", "\r\nafter\r\n"))
    assert excerpt.parts == (Line("日本語"), Binary(pytest.approx(500_002, abs=10)), Line("after"))


async def test_identical_lines_are_folded_with_their_count(tmp_path):
    excerpt = await read(new_output(tmp_path, "start\r\n" + "again\r\n" * 100_000 + "a\r\na\r\nend"))
    assert excerpt.parts == (Line("start"), Line("again", 100_000), Line("a"), Line("a"), Line("end"))


@pytest.mark.parametrize("size", [PTY, None])
@pytest.mark.parametrize(
    "frame",
    ["\r\x1b[32m{0:4}/2000\x1b[0m [{1:40}]", "\x1b[2A\x1b[2Kone {0:4}/2000\r\n\x1b[2Ktwo [{1:40}]\r\n"],
)
async def test_a_progress_bar_costs_only_its_last_frame(tmp_path, size, frame):
    frames = "".join(frame.format(step, "#" * (step // 50)) for step in range(1, 2001))
    excerpt = await read(new_output(tmp_path, "start\r\n\r\n\r\n", frames, "\r\ndone\r\n", size=size))
    assert excerpt.form is Form.WHOLE
    assert excerpt.text.count("/2000") == 1
    assert "2000/2000" in excerpt.text
    assert len(excerpt.text) < 100


async def test_a_flood_of_frames_still_ends_with_the_whole_last_frame(tmp_path):
    frames = "".join(f"\x1b[2A\x1b[2Kbase done\r\n\x1b[2Kstep {n} {'=' * 80}\r\n" for n in range(100_000))
    excerpt = await read(new_output(tmp_path, "start\r\n\r\n\r\n", frames))
    assert lines(excerpt)[-2:] == ["base done", f"step 99999 {'=' * 80}"]
    assert len(excerpt.text) < 500


async def test_a_cursor_repeats_only_the_unfinished_line(tmp_path):
    output = new_output(tmp_path, "one\r\ntw")
    first = await read(output)
    assert (await read(output, first.cursor)).parts == ()
    write(output, "o\r\nthree\r\n")
    assert await shown(output, first.cursor) == ["two", "three"]


async def test_a_cursor_repeats_a_redrawn_line_whole_and_nothing_above_it(tmp_path):
    output = new_output(tmp_path, numbered(50), "layer a: waiting\r\nlayer b: waiting\r\n")
    cursor = output.end
    write(output, "\x1b[1A\x1b[10Gdone\x1b[K\r\n")
    assert await shown(output, cursor) == ["layer b: done"]


async def test_text_before_and_after_a_full_screen_program_stays(tmp_path):
    output = new_output(tmp_path, numbered(100), "\x1b[?1049h\x1b[2J\x1b[Hediting")
    inside = output.end
    write(output, " more\r\n\x1b[?1049lback\r\n")
    assert await shown(output) == [*numbered(100).splitlines(), "back"]
    assert await shown(output, inside) == ["back"]
    assert hits(await grep(output, "line 3$")) == [(4, "line 3")]


async def test_text_survives_any_number_of_clears(tmp_path):
    output = new_output(tmp_path, *(f"\x1b[H\x1b[2Jrun {number}\r\n" for number in range(1000)))
    assert [line for line in await shown(output) if line] == [f"run {number}" for number in range(1000)]


async def test_a_huge_repeat_count_is_clamped(tmp_path):
    output = new_output(tmp_path, "x\x1b[999999999b\r\n" * 3)
    assert await shown(output) == ["x" * 121] * 3


async def test_a_line_that_the_other_pipe_interrupted_comes_in_one_piece(tmp_path):
    output = new_output(tmp_path, "first\nhal", size=None)
    write(output, "warning\n", 1)
    write(output, "f\nlast")
    write(output, "open", 1)
    assert await shown(output) == ["first", "warning", "half", "last", "open"]
    assert await shown(output, stream="stderr") == ["warning", "open"]
    assert only(Line, await read(output, output.end - 4, stream="stdout")) == []


def test_plain_makes_one_harmless_line():
    assert plain("a\r\nb\tc \x1b[31md\x1b]0;x\x07\u202e\x00\x9b") == "a b c d"
    assert plain("lone \ud800") == "lone ?"
