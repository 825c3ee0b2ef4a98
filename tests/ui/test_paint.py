import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len
from support.center import STYLE

from bgterm.output.emulator import Run
from bgterm.ui.cards import Span
from bgterm.ui.pace import Pace
from bgterm.ui.paint import Palette, Row, paint

HOSTILE = "\x1b]0;owned\x07\x1b[41m\x9b2J\u202e\u2028\t漢字👩‍👩‍👧e\u0301\r\n\x1bP+q\x1b\\\x08" + "寬" * 200
UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e]")

texts = st.text(st.sampled_from(sorted(set(HOSTILE))), max_size=40)
pieces = st.lists(st.builds(Run, texts) | st.builds(Span, texts, st.just("dim"), st.booleans()), max_size=5)


def assert_sound(row, columns):
    text = STYLE.sub("", row)
    assert not UNSAFE.search(text)
    assert sum(cell_len(part) for part in STYLE.split(row)) == columns or "\u200d" in text


@given(st.builds(Row, pieces, pieces, st.booleans()), st.integers(1, 300))
def test_any_row_is_painted_at_its_exact_width(row, columns):
    assert_sound(paint(row, columns, Palette()), columns)


@pytest.mark.parametrize("pty", [True, False])
async def test_no_output_title_command_or_folder_breaks_a_row(agent, person, tmp_path, pty):
    folder = tmp_path / HOSTILE[:40]
    folder.mkdir()
    (folder / "f").write_text(HOSTILE * 3 + "\nend\n")
    command = f"cat f; sleep 600; : '{HOSTILE}'"
    await agent.session.start(command, title=HOSTILE, working_dir=folder, pty=pty, pattern="end")
    for _ in ("the list", "the terminal's own view"):
        for columns in [*range(20, 90), 120, 200, 300]:
            person.resize(columns, rows := 3 + columns % 30)
            painted = await person.painted()
            assert len(painted) == rows
            for row in painted:
                assert_sound(row, columns)
        await person.press("enter")


async def test_without_colour_only_attributes_are_used(agent, person):
    await agent.session.start(r"printf '\e[31;44mred\e[38;5;99mmore'; sleep 600", pattern="more")
    for _ in range(2):
        codes = set(re.findall(r"\d+", "".join(STYLE.findall("".join(await person.painted("none"))))))
        assert "1" in codes and codes <= {"0", "1", "2", "7"}
        await person.press("enter")


@given(st.lists(st.tuples(st.floats(0, 0.06), st.booleans()), min_size=30, max_size=200))
def test_no_second_has_more_than_twenty_frames(events):
    pace, now, frames = Pace(), 100.0, []
    for pause, key in events:
        now += pause
        if key:
            pace.hurry(now)
        now += pace.delay(now)
        pace.drew(now, changed=True)
        frames.append(now)
    assert all(later - first >= 0.9999 for first, later in zip(frames, frames[20:], strict=False))


def test_a_key_does_not_wait_behind_a_flood():
    pace, now = Pace(), 100.0
    for _ in range(100):
        now += pace.delay(now)
        pace.drew(now, changed=True)
    assert pace.delay(now) > 0.05
    pace.hurry(now)
    assert pace.delay(now) == 0
