"""The list of terminals, under the counts and above the inspector."""

from collections import Counter
from collections.abc import Container, Sequence

from msgspec import Struct
from rich.cells import cell_len

from bgterm.results import Asking, Info, State
from bgterm.tools import wording
from bgterm.ui import chrome
from bgterm.ui.bindings import Bindings, Key, label
from bgterm.ui.cards import Span, icon
from bgterm.ui.chrome import SPACE, Size
from bgterm.ui.inspector import Inspector
from bgterm.ui.intent import Intent
from bgterm.ui.paint import Piece, Row, Strong, pad, width_of

_GAP = "  "
_MARGIN = 5
"""The pointer and the icon."""
_SHORTEST_TITLE, _LONGEST_TITLE = 12, 36
_SHORTEST_COMMAND = 12
_ROOMY = 18
"""With this many rows there is space for headings and blank rows."""


class Tab(Struct, frozen=True):
    """One of the sessions that a host offers."""

    label: str
    running: int = 0
    waiting: int = 0
    current: bool = False


class Dashboard:
    def __init__(self, bindings: Bindings, advice: Sequence[str]) -> None:
        self.selected: str | None = None
        self.tabs: Sequence[Tab] = ()
        self._bindings = bindings
        self._advice = advice
        self._ids: list[str] = []
        self._first = 0

    def reconcile(self, infos: Sequence[Info]) -> None:
        """The selection stays with its terminal. If that is pruned, it goes to the one in its place."""
        ids = [info.id for info in infos]
        if self.selected not in ids:
            later = self._ids[self._ids.index(self.selected) :] if self.selected else []
            heir = next((id for id in later if id in ids), ids[-1] if later and ids else None)
            self.selected = heir or (min(infos, key=_urgency).id if infos else None)
        self._ids = ids

    def press(self, key: Key) -> Intent | None:
        keys = self._bindings
        if key.among(*keys.cancel):
            return Intent.CLOSE
        if key.among("tab", "shift+tab") and len(self.tabs) > 1:
            return Intent.NEXT_SESSION if key.among("tab") else Intent.PREVIOUS_SESSION
        if not self.selected:
            return None
        if step := key.among(*keys.down, "j") - key.among(*keys.up, "k"):
            self.selected = self._ids[(self._ids.index(self.selected) + step) % len(self._ids)]
        elif key.among(*keys.confirm):
            return Intent.OPEN
        elif key.among("x"):
            return Intent.STOP
        return None

    async def draw(
        self, infos: Sequence[Info], inspector: Inspector | None, stopping: Container[str], size: Size
    ) -> list[Row]:
        columns, rows = size
        height = chrome.body_rows(rows)
        chosen = next((info for info in infos if info.id == self.selected), None)
        if chosen and inspector:
            body = self._list(infos, stopping, (columns, height))
            if (room := height - len(body)) >= 3:
                body += await inspector.draw(chosen, (columns, room))
        else:
            lines = [Span(text, "muted", elastic=True) for text in self._advice]
            lines[0] = Strong(self._advice[0], "text", elastic=True)
            body = chrome.centred(lines, (columns, height))
        top = Row([SPACE, Strong("bgterm", "accent"), *_counts(infos, columns - 8)])
        return chrome.framed(top, body, self._hints(chosen, columns), rows, self._tabs(columns))

    def _list(self, infos: Sequence[Info], stopping: Container[str], size: Size) -> list[Row]:
        columns, height = size
        roomy = height >= _ROOMY
        shown = min(len(infos), height if height < 8 else max(height * 2 // 5, 3))
        index = self._ids.index(self.selected or "")
        self._first = min(max(self._first, index - shown + 1), index, len(infos) - shown)
        headings, *rows = _table(infos, stopping, self.selected, columns)
        rows = rows[self._first : self._first + shown]
        above, below = self._first, len(infos) - shown - self._first
        more = _GAP.join(f"{arrow} {count} more" for arrow, count in (("↑", above), ("↓", below)) if count)
        return [
            *[headings] * roomy,
            *rows,
            *[Row([Span(" " * _MARGIN + more, "dim")])] * (roomy or bool(more)),
        ]

    def _tabs(self, columns: int) -> Row:
        tabs: list[Piece] = []
        for tab in self.tabs:
            name = chrome.one_line(tab.label)
            if tab.current:
                tabs.append(Strong(f" {name} ", "accent", elastic=True, badge=len(self.tabs) > 1))
            elif tab.waiting:
                tabs.append(Span(f" {name} ? {tab.waiting} ", "warning"))
            else:
                tabs.append(Span(f" {name} " + f"● {tab.running} " * bool(tab.running), "muted"))
        if tabs and width_of(tabs) >= columns:
            current = next((index for index, tab in enumerate(self.tabs) if tab.current), 0)
            return Row([tabs[current]], [Span(f" {current + 1}/{len(tabs)} ", "dim")], rule=True)
        return Row((), tabs, rule=True)

    def _hints(self, chosen: Info | None, columns: int) -> Row:
        keys = self._bindings
        alive = chosen and (chosen.state is State.RUNNING or chosen.left_running)
        asks = chosen and chosen.prompt and chosen.prompt.kind is not Asking.SUSPENDED
        return chrome.hints(
            columns,
            (label(keys.cancel), "close"),
            (label(keys.confirm) if chosen else "", "answer" if asks else "open"),
            ("x" if alive else "", "stop"),
            (label(keys.up, keys.down) if chosen else "", "select"),
            ("tab" * (len(self.tabs) > 1), "next session"),
        )


def _urgency(info: Info) -> tuple[bool, bool, bool]:
    password = info.prompt is not None and info.prompt.kind is Asking.PASSWORD
    return not password, not info.prompt, info.state is not State.RUNNING


def _counts(infos: Sequence[Info], room: int) -> list[Piece]:
    kinds = ["waiting" if info.prompt else info.state.value for info in infos]
    counts, marks = Counter(kinds), dict(zip(kinds, map(icon, infos), strict=True))
    present = [kind for kind in ("running", "waiting", "failed", "done", "killed") if counts[kind]]
    for gap, worded in (("   ", present), (_GAP, ["waiting"]), (" ", [])):
        pieces: list[Piece] = []
        for kind in present:
            words = f"{counts[kind]} {kind}" if kind in worded else str(counts[kind])
            count = Strong(words, "warning") if kind == "waiting" else Span(words, "muted")
            pieces += [Span(gap, "text"), marks[kind], count]
        if width_of(pieces) <= room:
            break
    return pieces


def _table(infos: Sequence[Info], stopping: Container[str], selected: str | None, columns: int) -> list[Row]:
    """The headings and a row for each terminal. On a narrow screen, the columns that matter least go."""
    cells: dict[str, list[Span]] = {
        "id": [Span(info.id, "muted") for info in infos],
        "pid": [Span(str(info.pid or "-"), "dim") for info in infos],
        "time": [Span(wording.duration(info.seconds), "muted") for info in infos],
        "status": [_status(info, info.id in stopping, brief=columns < 76) for info in infos],
    }
    widths = {name: max(len(name) + 1, *(len(cell.text) for cell in each)) for name, each in cells.items()}
    longest = min(max(5, *(cell_len(info.title) for info in infos)), _LONGEST_TITLE)

    def room() -> int:
        return columns - _MARGIN - 1 - sum(width + len(_GAP) for width in widths.values())

    for name in ("pid", "time", "id", "status"):
        if room() < min(longest, _SHORTEST_TITLE):
            del widths[name]
    title = max(min(longest, room()), 1)
    commands = room() - title - len(_GAP) >= _SHORTEST_COMMAND
    if not commands:
        title = max(room(), 1)

    def row(start: list[Piece], values: dict[str, Span], command: str) -> list[Piece]:
        for name, width in widths.items():
            cell = values[name]
            space = Span(" " * (width - len(cell.text)), "text")
            start += [Span(_GAP, "text"), *([space, cell] if name in ("pid", "time") else [cell, space])]
        return start + [Span(_GAP + command, "dim", elastic=True), SPACE] * commands

    names = {name: Span(" " * (name == "status") + name.upper(), "dim") for name in widths}
    rows = [Row(row([Span(" " * _MARGIN + pad("TITLE", title), "dim")], names, "COMMAND"))]
    for index, info in enumerate(infos):
        chosen = info.id == selected
        text = pad(info.title, title)
        name_cell = Strong(text, "accent") if chosen else Span(text, "text")
        start: list[Piece] = [Strong(" ❯ " if chosen else "   ", "accent"), icon(info), name_cell]  # noqa: RUF001
        values = {name: cells[name][index] for name in widths}
        command = chrome.one_line(info.command)
        rows.append(Row(row(start, values, "" if command == text.rstrip() else command), selected=chosen))
    return rows


def _status(info: Info, stopping: bool, *, brief: bool) -> Span:
    """Indented to line up with the words of a badge."""
    status = chrome.status(info, stopping, brief=brief)
    return status if isinstance(status, Strong) else Span(f" {status.text}", status.tone)
