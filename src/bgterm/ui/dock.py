"""The lines above a host's editor that say what is running."""

from collections.abc import Sequence

from bgterm.output.text import plain
from bgterm.results import Info
from bgterm.tools import wording
from bgterm.ui.cards import SEPARATOR, Span, icon

ROWS = 8

Lines = tuple[tuple[Span, ...], ...]

_HINT = Span("/ps to view", "dim")


def active_work(running: Sequence[tuple[Info, str]]) -> Lines:
    """`running` pairs each terminal with its latest line. If some are left out, those that ask are not."""
    if not running:
        return ()
    shown = running if len(running) <= ROWS else sorted(running, key=lambda pair: not pair[0].prompt)[:ROWS]
    count = Span(f"{len(running)} running", "muted")
    rest = len(running) - len(shown)
    return (
        (Span("Active work", "accent"), SEPARATOR, count, SEPARATOR, _HINT),
        *(_row(info, latest) for info, latest in shown),
        *([(Span(f"  and {rest} more", "dim"),)] if rest else []),
    )


def count_line(running: int) -> Lines:
    """The `bg` tools' widget, which changes only with the count."""
    if not running:
        return ()
    words = f"{running} background terminal{'s' * (running != 1)} running"
    return ((Span("■ ", "warning"), Span(words, "text", elastic=True), Span(" • ", "dim"), _HINT),)


def _row(info: Info, latest: str) -> tuple[Span, ...]:
    spans = [icon(info), Span(f"{info.id} ", "muted"), Span(info.title, "text", elastic=True)]
    spans.append(Span(f" {wording.duration(info.seconds)}{' held' * info.hold}", "muted"))
    if info.prompt:
        spans += [SEPARATOR, Span(wording.ASKING[info.prompt.kind], "warning", elastic=True)]
    if latest := " ".join(plain(latest).split()):
        spans += [SEPARATOR, Span(latest, "dim", elastic=True)]
    return tuple(spans)
