import asyncio
import contextlib
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.outputs import AMPLE, grep, lines, new_output, only, pages, read, shown, write

from bgterm.output.emulator import Emulator
from bgterm.output.patterns import Pattern
from bgterm.output.sheet import cost
from bgterm.output.views import Budget, Cut, Form

SECRET = "Zq81LmXw04TbVr7Hc2NeKp5"
SMALL = Budget(1024, 10)
COLOURS = ["\x1b[31m", "\x1b[0m", "\x1b[1;38;5;200m", "\x1b]0;title\x07", "\x1b[?25l", "\x1b[K"]
WORDS = ["a", "word ", "é", "x" * 70, "x" * 700]
MOVES = [
    "\r",
    "\n",
    "\b",
    "\t",
    "\x1b[A",
    "\x1b[3A",
    "\x1b[2K",
    "\x1b[H",
    "\x1b[2J",
    "\x1b[9;9H",
    "\x1b[999b",
    "日",
]
EVENTS = [
    "\x1b[6n",
    "\x1b[c",
    "\x1b]11;?\x1b\\",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[?1;25h",
    "\x1b[?7$p",
    "\x1bc",
]
SCRAPS = [
    "\x1b",
    "[",
    "?",
    ";",
    "]",
    "1049",
    "25",
    "h",
    "l",
    "6n",
    "\x07",
    "\\",
    "\0" * 9,
    "\x1b[2;5r",
    "\x1b[L",
]

sizes = st.sampled_from([(120, 30), (20, 5), None])
cuts = st.lists(st.floats(0, 1), max_size=8)


def made_of(pieces, most=60):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


anything = st.lists(
    made_of([*COLOURS, *WORDS, *MOVES, *EVENTS, *SCRAPS, "\r\n"]).map(str.encode) | st.binary(), max_size=6
).map(b"".join)


def divide(data, fractions):
    edges = sorted({0, len(data), *(int(fraction * len(data)) for fraction in fractions)})
    return [data[start:end] for start, end in pairwise(edges)]


def uncoloured(text):
    return re.sub("|".join(map(re.escape, COLOURS)), "", text)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    return lambda *chunks, **options: contextlib.closing(new_output(folder, *chunks, **options))


@given(data=anything, fractions=cuts, size=sizes)
def test_chunk_boundaries_change_neither_text_nor_replies(opened, data, fractions, size):
    with opened(size=size) as whole, opened(size=size) as divided, opened(size=size) as bytewise:
        results = [
            (b"".join(write(output, chunk) for chunk in chunks), output.modes, asyncio.run(read(output)))
            for output, chunks in [
                (whole, [data]),
                (divided, divide(data, fractions)),
                (bytewise, [data[at : at + 1] for at in range(len(data))]),
            ]
        ]
    assert results[0] == results[1] == results[2]


@given(data=anything, fractions=cuts, size=sizes, start=st.floats(0, 1))
def test_any_bytes_give_clean_text_within_the_budget(opened, data, fractions, size, start):
    async def check(output):
        watch = output.watch(Pattern("."), 0, echo="word\r")
        texts = []
        for index, chunk in enumerate(divide(data, fractions)):
            reply = write(output, chunk, index % 2 if size is None else 0)
            assert re.fullmatch(rb"(\x1b\[[?>0-9;$]+[Rcnty]|\x1b\]1\d;rgb:[0f/]+(\x07|\x1b\\))*", reply)
            texts += (await watch.matches(5))[0]
        cursor = int(start * output.end)
        views = [
            await read(output, cursor, SMALL, SMALL),
            await output.tail(SMALL),
            await grep(output, "x", SMALL),
        ]
        if only(Cut, views[0]):
            views += await pages(output, views[0], SMALL)
        for view in views:
            spent = cost([*view.before, *view.parts])
            assert spent.bytes <= SMALL.bytes
            assert spent.lines <= SMALL.lines
            texts += lines(view)
        assert not re.search("[\x00-\x08\x0a-\x1f\x7f-\x9f]", "".join([*texts, *output.glance().rows]))

    with opened(size=size) as output:
        asyncio.run(check(output))


@given(
    bodies=st.lists(made_of([*COLOURS, *WORDS[:4], "old\r\x1b[2K"], 5), max_size=60),
    fractions=cuts,
    pipes=st.booleans(),
)
def test_reads_by_cursor_lose_nothing_and_repeat_no_finished_line(opened, bodies, fractions, pipes):
    async def check(output):
        data = "".join(f"{body}<{number}>\r\n" for number, body in enumerate(bodies)).encode()
        seen, cursor = [], 0
        for chunk in divide(data, fractions):
            write(output, chunk)
            excerpt = await read(output, cursor, SMALL, SMALL)
            views = [excerpt]
            if cut := next(iter(only(Cut, excerpt)), None):
                views = [type(excerpt)(Form.DIGEST, excerpt.parts[: excerpt.parts.index(cut)], 0)]
                views += await pages(output, excerpt, SMALL)
            seen += [number for view in views for number in re.findall(r"<(\d+)>", view.text)]
            if re.search(rb">\r?\Z", output.raw(max(output.end - 2, 0), 2)[0]):
                seen.pop()  # It has not ended, so it will be shown again.
            cursor = excerpt.cursor
        assert seen == [str(number) for number in range(len(bodies))]

    with opened(size=None if pipes else (500, 10)) as output:
        asyncio.run(check(output))


@given(turns=st.lists(st.tuples(st.integers(0, 1), st.integers(1, 200), st.booleans()), max_size=30))
def test_reads_of_two_pipes_give_each_line_once_and_in_order(opened, turns):
    async def check(output):
        left = ["".join(f"{name}{number};\n" for number in range(1500)) for name in "oe"]
        seen, cursor, written = [], 0, ["", ""]
        for stream, size, look in [*turns, (0, 0, True)]:
            size += left[stream][size - 1 : size] == ";"
            write(output, left[stream][:size], stream)
            written[stream] += left[stream][:size]
            left[stream] = left[stream][size:]
            if look:
                excerpt = await read(output, cursor, SMALL, SMALL)
                if cut := next(iter(only(Cut, excerpt)), None):
                    seen += [line.text for line in excerpt.parts[: excerpt.parts.index(cut)]]
                    seen += [line for page in await pages(output, excerpt, SMALL) for line in lines(page)]
                else:
                    seen += lines(excerpt)
                cursor = excerpt.cursor
        for name, text in zip("oe", written, strict=True):
            assert [line for line in seen if line[0] == name and line[-1] == ";"] == text.split("\n")[:-1]

    with opened(size=None) as output:
        asyncio.run(check(output))


@given(text=made_of([*COLOURS[:5], *WORDS, "\r\n"]))
def test_the_emulator_and_the_plain_path_agree(opened, text):
    emulator = Emulator((120, 30))
    drawn = emulator.feed(f"{text}.\r\n".encode(), collect=True) + emulator.drain()[:-1]
    with opened(f"{text}.\r\n") as output:
        plainly = asyncio.run(shown(output))
    assert plainly == uncoloured(f"{text}.").split("\r\n")
    assert [line.rstrip() for line in plainly] == [line.rstrip() for line in drawn]


@given(
    pieces=st.lists(
        st.sampled_from([*WORDS, "y" * 70_000, "\r\n", "\r\n" * 12, "-\b", None, None, None]), max_size=25
    ),
    colour=st.integers(0, len(SECRET)),
    fractions=cuts,
    size=sizes,
    kept=st.integers(0, 3000) | st.just(1 << 20),
)
def test_no_secret_survives_any_cursor_or_cut(opened, pieces, colour, fractions, size, kept):
    async def check(output):
        secret = f"{SECRET[:colour]}\x1b[1m{SECRET[colour:]}"
        data = "".join(piece or secret for piece in pieces).encode()
        watch, texts = output.watch(Pattern("."), 0), []
        for chunk in divide(data, fractions):
            cursor = output.end
            write(output, chunk)
            views = [await read(output, cursor, AMPLE), await read(output, cursor, SMALL, SMALL)]
            views += [await output.tail(SMALL), await grep(output, ".", cursor=cursor)]
            texts += [view.text for view in views] + (await watch.matches(50))[0]
            texts += output.glance().rows
        if only(Cut, digest := await read(output, 0, SMALL, SMALL)):
            texts += [page.text for page in await pages(output, digest, Budget(8000, 10))]
        text = "\n".join(texts)
        assert [at for at in range(len(SECRET) - 3) if SECRET[at : at + 4] in text] == []

    limits = {"pty_log_bytes": kept, "pipe_log_bytes": kept, "ring_bytes": 1024 + kept}
    with opened(size=size, env={"A_KEY": SECRET}, **limits) as output:
        asyncio.run(check(output))
