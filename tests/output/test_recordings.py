"""Each `.raw` is what a real program wrote to a 120x30 PTY, and its `.txt` what tmux 3.3a shows for it."""

from pathlib import Path

import pytest
from support.outputs import lines, new_output, read, write

from bgterm.output.patterns import Pattern
from bgterm.output.views import Form

RECORDINGS = Path(__file__).parent / "recordings"


def recording(name):
    return (RECORDINGS / f"{name}.raw").read_bytes()


@pytest.mark.parametrize(
    ("name", "form"),
    [("vim", Form.SCREEN), ("less", Form.SCREEN), ("readline", Form.WHOLE), ("progress", Form.WHOLE)],
)
async def test_a_real_program_reads_as_it_does_in_tmux(tmp_path, name, form):
    raw, output = recording(name), new_output(tmp_path)
    for start in range(0, len(raw), 61):
        write(output, raw[start : start + 61])
        output.glance()
    excerpt = await read(output)
    assert excerpt.form is form
    expected = (RECORDINGS / f"{name}.txt").read_text(encoding="utf-8")
    assert [line.rstrip() for line in lines(excerpt)] == expected.splitlines()


async def test_the_match_that_less_marks_is_highlighted(tmp_path):
    assert (await read(new_output(tmp_path, recording("less")))).highlighted == ("note 77",)


async def test_lines_printed_above_live_bars_are_read_once(tmp_path):
    output, seen, cursor = new_output(tmp_path), [], 0
    for line in recording("progress").splitlines(keepends=True):
        write(output, line)
        if line.endswith(b"\n"):
            excerpt = await read(output, cursor)
            seen, cursor = seen + lines(excerpt), excerpt.cursor
    assert [line for line in seen if "checkpoint" in line] == [f"checkpoint {n}" for n in (0, 7, 14)]


async def test_a_command_that_readline_wraps_is_known_as_an_echo(tmp_path):
    prompt, _, rest = recording("readline").partition(b"$ ")
    output, found = new_output(tmp_path, prompt + b"$ "), []
    watch = output.watch(Pattern("long"), output.end, echo="echo " + "long " * 40 + "\r")
    for byte in rest.partition(b"$ ")[0]:
        write(output, bytes([byte]))
        found += (await watch.matches(5))[0]
    assert found == ["long"]
