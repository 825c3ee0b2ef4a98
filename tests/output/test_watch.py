import pytest
from support.outputs import new_output, numbered, write

from bgterm.output.patterns import Pattern


async def follow(output, pattern, *chunks, **options):
    """The matches after each chunk."""
    watch, found = output.watch(Pattern(pattern), output.end, **options), []
    for chunk in chunks:
        write(output, chunk)
        found.append((await watch.matches(10))[0])
    return found


async def test_a_pattern_matches_across_chunks_and_colours_and_once_a_line(tmp_path):
    found = await follow(
        new_output(tmp_path), "ready in", "\x1b[32mrea", "dy\x1b[", "0m in", " 3 ms\r\n", "ready in"
    )
    assert found == [[], [], ["ready in"], [], ["ready in"]]


async def test_text_before_the_cursor_never_matches(tmp_path):
    output = new_output(tmp_path, "ready\r\n>>> ")
    assert await follow(output, ">>> |ready", "", "1\r\n", "\r\x1b[K>>> ") == [[], [], [">>>"]]


async def test_a_redraw_of_old_lines_does_not_match(tmp_path):
    output = new_output(tmp_path, "a: done\r\nb: busy\r\n")
    frames = "\x1b[2Aa: done\r\nb: busy\r\n", "\x1b[2Aa: done\r\nb: done\r\n"
    assert await follow(output, "done", *frames) == [[], ["b: done"]]


@pytest.mark.parametrize(
    ("typed", "echo"),
    [
        ("print('ready')\r", ["print('ready')\r\n"]),
        ("print('ready')\r", ["print('ready", "')", "\r\n"]),
        ("print('ready')\r", ["\r\x1b[K>>> print('ready", "\r\x1b[K>>> \x1b[1mprint\x1b[0m('ready')\r\n"]),
        ("if 1:\n\tprint('ready')\n\n", ["if 1:\r\n... ", "        print('ready')\r\n... \r\n"]),
        ("a\nprint('ready')\n", ["a\r\nprint('ready')\r\n", ">>> a\r\n>>> print('ready')\r\n"]),
        ("a\nprint('ready')\n", ["a\r\nprint('ready')\r\n", ">>> a\r\n>>> print('ready", "')\r\n"]),
        ("ready\r", ["ready\r\n"]),
    ],
)
async def test_the_echo_does_not_match_but_the_reply_does(tmp_path, typed, echo):
    found = await follow(new_output(tmp_path, ">>> "), "ready", *echo, "ready\r\n", echo=typed)
    assert found == [[]] * len(echo) + [["ready"]]


@pytest.mark.parametrize(
    ("typed", "reply", "pattern"),
    [("q", "got q\r\n", "got q"), ("y", "yes\r\n", "yes"), ("y\r", "yes\r\n", "y")],
)
async def test_a_reply_to_input_that_was_not_echoed_matches(tmp_path, typed, reply, pattern):
    assert await follow(new_output(tmp_path), pattern, reply, echo=typed) == [[reply.strip()]]


async def test_whole_lines_waits_for_the_end_of_a_line_or_of_the_output(tmp_path):
    output = new_output(tmp_path, "ERROR a")
    watch = output.watch(Pattern("ERROR"), 0, whole_lines=True)
    assert await watch.matches(5) == ([], 0)
    write(output, "b\r\nERROR c")
    assert await watch.matches(5) == (["ERROR ab"], 1)
    assert await watch.matches(5, final=True) == (["ERROR c"], 1)


async def test_a_backlog_is_counted_and_its_first_matches_given(tmp_path):
    watch = new_output(tmp_path, numbered(200_000)).watch(Pattern("000$"), 0)
    assert await watch.matches(2) == (["line 1000", "line 2000"], 199)


async def test_a_pattern_of_two_lines_matches_across_calls(tmp_path):
    assert await follow(new_output(tmp_path), r"one\ntwo", "one\r\n", "two\r\n", "x\r\n") == [[], ["two"], []]


async def test_on_a_full_screen_only_new_rows_match(tmp_path):
    output = new_output(tmp_path, "\x1b[?1049h\x1b[Hsaved before")
    assert await follow(output, "saved", "\x1b[9;1Hx", "\x1b[5;1Hsaved now", "\x1b[9;1Hy") == [
        [],
        ["saved now"],
        [],
    ]


async def test_a_watch_on_one_pipe_ignores_the_other(tmp_path):
    output = new_output(tmp_path, "bad out\n", size=None)
    write(output, "bad err\n", 1)
    assert await output.watch(Pattern("bad"), 0, stream="stderr").matches(5) == (["bad err"], 1)
