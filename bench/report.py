"""Measuring side by side, and the results as Markdown and as a chart."""

import math
import os
import platform
import re
import statistics
import subprocess
import time
from dataclasses import dataclass
from html import escape
from pathlib import Path

from support import toolchain

from bench import ROOT

PAGE, CHART = ROOT / "docs" / "benchmarks.md", ROOT / "docs" / "benchmarks.svg"
_MORE_IS_BETTER = {"MB/s"}


@dataclass(frozen=True)
class Figure:
    """The target is to be `times` better than the peer, or else to stay within `limit`."""

    work: str
    unit: str
    ours: float
    peer: str = ""
    theirs: float = 0
    times: float | None = None
    limit: float | None = None

    @property
    def ratio(self):
        return self.ours / self.theirs if self.unit in _MORE_IS_BETTER else self.theirs / self.ours

    @property
    def missed(self):
        return bool(self.times and self.ratio < self.times) or bool(self.limit and self.ours > self.limit)

    def cells(self):
        peer = [f"{self.peer}: {number(self.theirs)}", f"{number(self.ratio)}x"] if self.peer else ["", ""]
        target = f"{self.times:.2g}x" if self.times else f"at most {self.limit:g}" if self.limit else ""
        verdict = target and ("**missed**" if self.missed else "met")
        return [f"{self.work}, {self.unit}", number(self.ours), *peer, target, verdict]


def number(value):
    return f"{value:,.0f}" if value >= 100 or isinstance(value, int) else f"{value:.{2 if value < 1 else 3}g}"


def milliseconds(action, *arguments, **options):
    began = time.monotonic()
    result = action(*arguments, **options)
    return 1000 * (time.monotonic() - began), result


def interleaved(rounds, contenders):
    """Each contender's median result, after a round to warm up. A result is a number or several."""
    samples = [{name: run() for name, run in contenders.items()} for _ in range(rounds + 1)][1:]

    def median(values):
        if isinstance(values[0], int | float):
            return statistics.median(values)
        return [statistics.median(column) for column in zip(*values, strict=True)]

    return {name: median([sample[name] for sample in samples]) for name in contenders}


def section(results, aligned=False):
    """The figures as one table, then each other result, which is a table's rows."""
    figures = [result.cells() for result in results if isinstance(result, Figure)]
    tables = [[["Work", "bgterm", "Peer", "Better by", "Target", ""], *figures]] if figures else []
    tables += [result for result in results if not isinstance(result, Figure)]
    return "\n\n".join(_table(rows, aligned) for rows in tables)


def _table(rows, aligned):
    rows = [rows[0], ["-"] * len(rows[0]), *rows[1:]]
    widths = [max(map(len, column)) * aligned for column in zip(*rows, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def machine():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    node, tmux = (
        subprocess.check_output([toolchain.program(name), flag], text=True).strip()
        for name, flag in (("node", "-v"), ("tmux", "-V"))
    )
    cores = f"{os.cpu_count()} cores ({processor[1] if processor else platform.machine()})"
    return f"Measured on Linux with {cores}, Python {platform.python_version()}, Node {node} and {tmux}."


def write_section(part, text):
    before, _, after = re.split(rf"<!-- /?{part} -->", PAGE.read_text())
    PAGE.write_text(f"{before}<!-- {part} -->\n{text}\n<!-- /{part} -->{after}")


def write_chart(results):
    """Each ratio that has a target, on a logarithmic scale, with a tick at the target."""
    figures = [result for result in results if isinstance(result, Figure) and result.times]
    bottom = 36 + 20 * len(figures)

    def x(ratio):
        return round(570 + 45 * math.log2(min(max(ratio, 1 / 5), 64)))

    title = "Times better than the peer. A tick is the target; orange misses it."
    shapes = [f'<text x="10" y="18" font-weight="bold">{title}</text>']
    for ratio in (0.25, 1, 4, 16, 64):
        shapes.append(f'<path d="M{x(ratio)} 28V{bottom}" stroke="{"#555" if ratio == 1 else "#ddd"}"/>')
        shapes.append(f'<text x="{x(ratio)}" y="{bottom + 14}" text-anchor="middle">{ratio}x</text>')
    for row, figure in enumerate(figures):
        y, colour = 42 + 20 * row, "#d9822b" if figure.missed else "#2b7bba"
        label = escape(f"{figure.work}, {figure.unit} ({figure.peer})".replace("`", ""))
        shapes.append(f'<text x="455" y="{y + 4}" text-anchor="end">{label}</text>')
        shapes.append(f'<path d="M{x(1)} {y}H{x(figure.ratio)}" stroke="{colour}" stroke-width="12"/>')
        shapes.append(f'<path d="M{x(figure.times)} {y - 8}v16" stroke="#000" stroke-width="2"/>')
    frame = f'viewBox="0 0 860 {bottom + 24}" font-family="sans-serif" font-size="12" fill="#222"'
    ground = '<rect width="100%" height="100%" fill="#fff"/>'
    CHART.write_text(
        "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', ground, *shapes, "</svg>\n"])
    )
