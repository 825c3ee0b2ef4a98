"""The facts and the live output of the terminal that is selected in the list."""

from collections.abc import Sequence
from time import monotonic

from bgterm.output.screen import Screen
from bgterm.results import Info
from bgterm.terminal.terminal import Terminal
from bgterm.tools import wording
from bgterm.ui import chrome
from bgterm.ui.cards import Span
from bgterm.ui.chrome import SPACE, Size
from bgterm.ui.paint import Piece, Row, Strong, width_of
from bgterm.ui.scroll import Scroll

_SAMPLE_SECONDS = 0.9
_LABEL = 9

Fact = tuple[str, str]


class Inspector:
    def __init__(self, terminal: Terminal, screen: Screen) -> None:
        self.terminal = terminal
        self.screen = screen
        self._tail = Scroll(terminal.output, (1, 1))
        self._sample: tuple[float, float] | None = None
        self._load: list[Fact] = []

    async def draw(self, info: Info, size: Size) -> list[Row]:
        columns, rows = size
        output = self.terminal.output
        shape = "{}×{}".format(*output.size) if output.size else "pipes"  # noqa: RUF001
        name = [SPACE, Strong(info.title, "text", elastic=True), SPACE]
        top = [Row(name, [Span(f" {info.id} ", "dim")], rule=True)]
        top += [_long("command", chrome.one_line(info.command)), _long("folder", chrome.folder(info.cwd))]
        top += _flow([("size", shape), ("log", wording.size(info.output_bytes)), *self._usage(info)], columns)
        if info.left_running:
            top.append(_long("left", wording.processes(info.left_running)))
        if problem := info.error or output.problem:
            top.append(Row([_label("problem"), Span(chrome.one_line(problem), "error", elastic=True)]))
        if (room := rows - len(top) - 1) < 1:
            return top
        lines = await self._output((max(columns - 4, 2), room)) or [Row([Span("No output", "dim")])]
        return [*top, Row(), *(Row([Span(" │ ", "dim"), *line.left]) for line in lines)]

    async def _output(self, size: Size) -> list[Row]:
        if not (own := self.terminal.output.size):
            return await self._tail.rows(size)
        rows = list(self.screen.frame(max(size[1] - own[1], 0)).rows)
        while rows and not any(run.text.strip() for run in rows[-1]):
            rows.pop()
        full_screen = self.terminal.output.modes.alternate_screen
        return [Row(runs) for runs in (rows[: size[1]] if full_screen else rows[-size[1] :])]

    def _usage(self, info: Info) -> list[Fact]:
        """Asks the system at most once a second. The first figure for CPU is the average since the start."""
        job, now = self.terminal.job, monotonic()
        if not job or self.terminal.empty:
            return []
        if not self._sample or now - self._sample[0] >= _SAMPLE_SECONDS:
            usage = job.usage()
            then, spent = self._sample or (now - info.seconds, 0.0)
            share = max(usage.cpu_seconds - spent, 0) / max(now - then, _SAMPLE_SECONDS)
            self._sample = now, usage.cpu_seconds
            self._load = [("cpu", f"{share:.0%}"), ("memory", wording.size(usage.memory_bytes))]
            if ports := self.terminal.ports():
                self._load.append(("ports", wording.addresses(ports)))
        return self._load


def _label(name: str) -> Span:
    return Span(f" {name:{_LABEL}}", "dim")


def _long(name: str, value: str) -> Row:
    return Row([_label(name), Span(value, "text", elastic=True)])


def _flow(facts: Sequence[Fact], columns: int) -> list[Row]:
    rows: list[list[Piece]] = []
    for name, text in facts:
        value = Span(text, "accent" if name == "ports" else "text", elastic=True)
        beside = [Span(f"   {name} ", "dim"), value]
        if rows and width_of([*rows[-1], *beside]) < columns:
            rows[-1] += beside
        else:
            rows.append([_label(name), value])
    return [Row(pieces) for pieces in rows]
