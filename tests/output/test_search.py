import contextlib
import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outputs import grep, hits, new_output, numbered, only, write

from bgterm.errors import BadCall
from bgterm.output.patterns import Pattern
from bgterm.output.search import MOST_COUNTED, plainly_misses
from bgterm.output.text import strip
from bgterm.output.views import Budget, Cut, Line


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
async def test_grep_gives_line_numbers_and_two_lines_of_context(tmp_path, ending):
    output = new_output(tmp_path, numbered(100_000, ending=ending), size=None)
    edge = numbered(100_000, ending=ending)[: 256 * 1024].count("\n")
    for number in (2, *range(edge - 3, edge + 3), 99_997):
        found = await grep(output, f"^line {number}$")
        around = range(number - 2, number + 3)
        assert found.parts == tuple(Line(f"line {n}", number=n + 1, hit=n == number) for n in around)


async def test_grep_searches_what_is_readable(tmp_path):
    output = new_output(tmp_path, "a\r\n\x1b[31mer\x1b[1mror\x1b[0m: x\r\nerror 1%\r\x1b[Kfine\r\nlast error")
    assert hits(await grep(output, "error")) == [(2, "error: x"), (4, "last error")]
    assert (await grep(output, "31m")).parts == ()


SYNTAX = [
    *"ab1mé.^$|*+?]{",
    *[r"\b", r"\B", r"\A", r"\z", r"\d", r"\W", r"\pL", r"\p{Latin}", r"\x61", r"\x{e9}", r"\141", r"\["],
    *["[^a]", "[]a]", "[[:alpha:]]", r"[\]b]", "{2}", "{1,2}", "(a|b)", "(?i)A", "(?P<n>a)", r"\Qa*\E"],
]
PIECES = [*"ab1mé []{*\n", "\r\n", "\x1b[0m", "\x1b[1;31m", "\x1b[K", "\x1b[?25l", "\x1b]0;t\x07", "\x1b(B"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_line_that_matches_is_passed_over_for_its_colours(text):
    raw = f"\x1b[m{text}\n".encode()
    for source in (one + other for one in SYNTAX for other in ["", *SYNTAX]):
        if (pattern := valid_pattern(source)) and any(pattern.lines(strip(raw))):
            assert not plainly_misses(pattern, raw), source


@functools.cache
def valid_pattern(source):
    with contextlib.suppress(BadCall):
        return Pattern(source)


def test_coloured_lines_without_a_match_are_passed_over():
    assert plainly_misses(Pattern("^err(or)?:"), b"\x1b[1;31mwarning\x1b[0m\x1b[K: error: no\r\n")


async def test_grep_finds_what_a_clear_erased_and_what_a_full_screen_shows(tmp_path):
    output = new_output(tmp_path, "bad one\r\n\x1b[H\x1b[2Jfine\r\n\x1b[?1049h\x1b[5;1Hbad two")
    assert [text for _, text in hits(await grep(output, "bad"))] == ["bad one", "bad two"]


@pytest.mark.parametrize("stream", [None, "stderr"])
async def test_left_over_matches_are_counted_and_reached_from_the_cut(tmp_path, stream):
    output = new_output(tmp_path, size=None)
    for start in range(0, 60_000, 500):
        write(output, "other\n")
        write(output, numbered(500, start, "\n"), 1)
    found, cursor = [], 0
    while cursor is not None:
        excerpt = await grep(output, "00$", Budget(4000, 100), cursor=cursor, stream=stream)
        found += hits(excerpt)
        assert len(found) + excerpt.more == 599
        cursor = only(Cut, excerpt)[0].cursor if excerpt.more else None
    others = (lambda n: 0) if stream else (lambda n: n // 500 + 1)
    assert found == [(n + 1 + others(n), f"line {n}") for n in range(100, 60_000, 100)]


async def test_counting_stops_when_nearly_everything_matches(tmp_path):
    assert (await grep(new_output(tmp_path, numbered(100_000)), "line")).more == MOST_COUNTED


@pytest.mark.parametrize("at", [100_000, 256 * 1024 - 3])
async def test_a_match_deep_in_a_giant_line_is_shown(tmp_path, at):
    found = await grep(new_output(tmp_path, "x" * at + "NEEDLE" + "y" * 600_000 + "\r\n"), "NEEDLE")
    [(number, text)] = hits(found)
    assert number == 1
    assert "xNEEDLEy" in text
    assert len(text) < 1000


async def test_only_a_pattern_that_names_a_line_end_spans_lines(tmp_path):
    output = new_output(tmp_path, "one\r\ntwo\r\n")
    assert hits(await grep(output, r"one\s+two")) == []
    assert hits(await grep(output, r"one\ntwo")) == [(2, "two")]


@pytest.mark.parametrize(
    ("text", "cause"), [("(open", "missing \\)"), ("(?=x)", "lookaround"), ("\ud800", "Unicode")]
)
def test_a_bad_pattern_is_refused_with_its_cause_and_no_noise(capfd, text, cause):
    with pytest.raises(BadCall, match=cause):
        Pattern(text)
    assert capfd.readouterr().err == ""
