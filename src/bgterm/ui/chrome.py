"""What the control center's views share: a terminal's status, the hint row, and the frame around a body."""

import os
from collections.abc import Sequence

from bgterm.output.text import plain
from bgterm.results import Info, State
from bgterm.tools import wording
from bgterm.ui.cards import SEPARATOR, Span, icon
from bgterm.ui.paint import Piece, Row, Strong, width_of

SPACE = Span(" ", "text")
RULE = Row(rule=True)

_LONGEST = 1000
_RULES_FROM = 12
"""A screen with fewer rows has none to spare for rules."""

Size = tuple[int, int]
Hint = tuple[str, str]
"""A key and what it does."""


def one_line(text: str) -> str:
    return " ".join(plain(text[:_LONGEST]).split())


def folder(path: str) -> str:
    home = os.path.expanduser("~")
    return one_line("~" + path[len(home) :] if (path + os.sep).startswith(home + os.sep) else path)


def status(info: Info, stopping: bool, *, brief: bool = False) -> Span:
    if stopping:
        return Span("stopping", "warning")
    if info.prompt:
        words = wording.ASKING[info.prompt.kind]
        return Strong(f" {words.split()[-1] if brief else words} ", "warning", badge=True)
    left = f", {len(info.left_running)} left running" if info.left_running and not brief else ""
    killed = "killed, " if info.state is State.KILLED and not brief else ""
    return Span(killed + info.ending + left, icon(info).tone)


def heading(info: Info, stopping: bool, columns: int, facts: Sequence[str]) -> Row:
    """The top row of a terminal's own view."""
    left = [SPACE, icon(info), Strong(info.title, "text", elastic=True), SEPARATOR]
    left += [Span(info.id, "muted"), SEPARATOR] * (columns >= 40)
    left.append(status(info, stopping, brief=columns < 70))
    facts = [*[f"pid {info.pid}"] * (info.pid is not None), *facts, wording.duration(info.seconds)]
    while facts and width_of(left) + len(" · ".join(facts)) + 3 > columns:
        del facts[0]
    return Row(left, [Span(" · ".join(facts) + " ", "dim")] if facts else [])


def hints(columns: int, *offered: Hint, note: Sequence[Piece] = ()) -> Row:
    """Hints go from the end until the row fits, so the way out is given first."""
    pieces: list[Piece] = [SPACE]
    for key, does in (hint for hint in offered if hint[0]):
        hint = [Span(key, "accent"), Span(f" {does}", "muted")]
        if len(pieces) > 1 and width_of([*pieces, *hint, *note]) >= columns:
            break
        pieces += [*hint, Span("   " if columns >= 80 else "  ", "text")]
    return Row(pieces[:-1], note)


def warning(text: str) -> Row:
    return Row([SPACE, Strong(text, "warning", elastic=True)])


def body_rows(rows: int) -> int:
    return max(rows - (4 if rows >= _RULES_FROM else 2), 1)


def framed(top: Row, body: Sequence[Row], bottom: Row, rows: int, rule: Row = RULE) -> list[Row]:
    body = filled(body, body_rows(rows))
    return [top, rule, *body, RULE, bottom] if rows >= _RULES_FROM else [top, *body, bottom]


def filled(body: Sequence[Row], rows: int) -> list[Row]:
    return [*body[:rows], *[Row()] * (rows - len(body))]


def centred(lines: Sequence[Span], size: Size) -> list[Row]:
    rows = [Row([Span(" " * max((size[0] - width_of([line])) // 2, 0), "text"), line]) for line in lines]
    return [*[Row()] * ((size[1] - len(rows)) // 2), *rows]
