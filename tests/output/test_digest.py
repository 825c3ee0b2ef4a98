import asyncio

import pytest
from support.outputs import DIGEST, READ, grep, hits, lines, new_output, numbered, only, pages, read, write

from bgterm.output.sheet import cost
from bgterm.output.views import Budget, Cut, Form, Line

ERROR = "main.c:3:5: error: expected ';' before 'return'"


def within(excerpt, budget):
    spent = cost(excerpt.parts)
    return spent.bytes <= budget.bytes and spent.lines <= budget.lines


@pytest.mark.parametrize("budget", [DIGEST, Budget(1024, 10)])
async def test_a_digest_has_the_first_lines_the_first_error_and_the_tail(tmp_path, budget):
    output = new_output(tmp_path, numbered(150_000), f"\x1b[1m{ERROR}\x1b[0m\r\n", numbered(150_000, 150_000))
    digest = await read(output, digest=budget)
    assert digest.form is Form.DIGEST
    assert (lines(digest)[0], lines(digest)[-1]) == ("line 0", "line 299999")
    assert ERROR in lines(digest)
    assert within(digest, budget)
    assert digest.cursor == output.end


async def test_cuts_count_exactly_the_bytes_that_are_not_shown(tmp_path):
    output = new_output(tmp_path, numbered(3000), ERROR + "\r\n", numbered(3000))
    digest = await read(output)
    assert sum(cut.bytes for cut in only(Cut, digest)) + sum(len(x) + 2 for x in lines(digest)) == output.end


@pytest.mark.parametrize("before", [(1 << 20) - 16 * 1024 - 40, (1 << 20) - 60, 1 << 20])
async def test_a_traceback_is_whole_wherever_the_scan_divides_it(tmp_path, before):
    traceback = [
        "Traceback (most recent call last):",
        '  File "a.py", line 1, in f',
        "    f()",
        "KeyError: 1",
    ]
    filler = numbered(200_000)[: before - 2] + "\r\n"
    digest = await read(new_output(tmp_path, filler, "\r\n".join(traceback) + "\r\n", numbered(5000)))
    assert digest.text.count("\n".join(traceback)) == 1


async def test_a_traceback_too_long_for_the_digest_keeps_its_last_line(tmp_path):
    frames = "".join(f'  File "a.py", line {n}, in f{n}\r\n    f{n + 1}()\r\n' for n in range(12))
    traceback = f"Traceback (most recent call last):\r\n{frames}KeyError: 'port'\r\n"
    digest = await read(
        new_output(tmp_path, numbered(3000), traceback, numbered(3000)), digest=Budget(2000, 16)
    )
    assert "KeyError: 'port'" in lines(digest)
    assert within(digest, Budget(2000, 16))


async def test_vague_complaints_do_not_crowd_out_a_later_error(tmp_path):
    complaints = "".join(f"make: *** [Makefile:1: {name}] Error 1\r\n{numbered(50)}" for name in "ghijk")
    output = new_output(
        tmp_path, numbered(100), complaints, numbered(200_000), ERROR + "\r\n", numbered(3000)
    )
    assert ERROR in lines(await read(output))


async def test_after_success_only_the_newest_output_is_searched(tmp_path):
    output = new_output(tmp_path, numbered(3000), ERROR + "\r\n", numbered(500_000))
    assert ERROR not in lines(await read(output, succeeded=True))
    assert ERROR in lines(await read(output))


async def test_an_error_on_stderr_is_found_in_a_flood_on_stdout(tmp_path):
    output = new_output(tmp_path, numbered(5000, ending="\n"), size=None)
    write(output, "Traceback (most recent call last):\n", 1)
    write(output, numbered(5000, ending="\n"))
    write(output, '  File "a.py", line 1, in f\nKeyError: 1\n', 1)
    write(output, numbered(5000, ending="\n"))
    assert "KeyError: 1" in lines(await read(output))


async def test_a_giant_line_is_shortened_in_the_middle(tmp_path):
    digest = await read(new_output(tmp_path, "<" + "x" * 200_000 + ">\r\nend\r\n"))
    giant, end = digest.parts
    assert (giant.text[:2], giant.text[-2:], end) == ("<x", "x>", Line("end"))
    assert len(giant.text) + giant.omitted[1] == 200_002


async def test_pages_from_a_cut_give_every_line_once(tmp_path):
    output = new_output(tmp_path, numbered(5000))
    digest = await read(output)
    found = await pages(output, digest)
    head = digest.parts[: digest.parts.index(only(Cut, digest)[0])]
    assert [line.text for line in head] + [x for page in found for x in lines(page)] == numbered(
        5000
    ).splitlines()
    assert all(len(page.parts) == READ.lines for page in found[:-1])
    assert (await read(output)).form is Form.DIGEST


@pytest.mark.parametrize("size", [(120, 30), None])
async def test_pages_go_through_a_giant_line(tmp_path, size):
    giant = "".join(f"\x1b[32mé{number}\x1b[0m," for number in range(30_000))
    output = new_output(tmp_path, numbered(1000), giant + "\r\n", numbered(1000, 1000), size=size)
    found = await pages(output, await read(output))
    expected = "".join(f"é{number}," for number in range(30_000))
    assert f"line 999{expected}line 1000" in "".join(line for page in found for line in lines(page))
    assert all(within(page, READ) for page in found)


async def test_the_tail_is_the_newest_lines_after_a_cut(tmp_path):
    output = new_output(tmp_path, numbered(5000), "open")
    tail = await output.tail(Budget(1000, 4))
    assert tail.parts == (Cut(0, output.end - 26), Line("line 4998"), Line("line 4999"), Line("open"))
    assert lines(await output.tail(Budget(1 << 21, 10_000))) == [*numbered(5000).splitlines(), "open"]
    assert (await read(output)).form is Form.DIGEST


async def test_the_tail_of_one_endless_line_is_its_end(tmp_path):
    tail = await new_output(tmp_path, "x" * 3_000_000 + "END").tail(Budget(2000, 10))
    assert tail.text.endswith("xEND")
    assert within(tail, Budget(2000, 10))


async def test_a_long_scan_lets_other_tasks_run_and_survives_the_logs_removal(tmp_path):
    output = new_output(tmp_path, *[numbered(100_000)] * 40)
    task = asyncio.create_task(read(output))
    await asyncio.sleep(0)
    assert not task.done()
    output.close()
    assert (await task).cursor == output.end


@pytest.mark.parametrize("bars", [1, 3])
async def test_pages_and_grep_reach_each_line_that_was_printed_above_live_bars(tmp_path, bars):
    def frame(step):
        return "".join(f"\x1b[32mbar {bar} at {step}\x1b[0m\r\n" for bar in range(bars))

    erase = "\x1b[1A\x1b[2K" * bars
    steps = (f"{erase}{frame(n)}{erase}built {n}\r\n{frame(n)}" for n in range(4000))
    output = new_output(tmp_path, frame(0), *steps)
    digest = await read(output)
    seen = [line.text for line in digest.parts[: digest.parts.index(only(Cut, digest)[0])]]
    seen += [line for page in await pages(output, digest) for line in lines(page)]
    assert [line for line in seen if "built" in line] == [f"built {n}" for n in range(4000)]

    found, cursor = [], 0
    while cursor is not None:
        excerpt = await grep(output, "built .*0$", cursor=cursor)
        found += hits(excerpt)
        cursor = only(Cut, excerpt)[0].cursor if excerpt.more else None
    assert [text for _, text in found] == [f"built {n}" for n in range(0, 4000, 10)]
    assert [number for number, _ in found] == sorted({number for number, _ in found})
