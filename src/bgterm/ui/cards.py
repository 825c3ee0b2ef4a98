"""Answers and notices as a person sees them in a transcript. The host fits them to its width and theme."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from bgterm.output.text import plain
from bgterm.output.views import Excerpt
from bgterm.results import Info, Notice, Reason, Result, State, Topic
from bgterm.tools import wording
from bgterm.tools.answer import Answer
from bgterm.tools.framing import CLOSE, OPEN, unframed

PREVIEW_LINES = 8

Tone = Literal["text", "accent", "muted", "dim", "success", "warning", "error"]


class Span(Struct, frozen=True, omit_defaults=True):
    text: str
    tone: Tone
    elastic: bool = False
    """It is shortened so that the rest of its line fits."""


class Card(Struct, frozen=True):
    header: tuple[Span, ...]
    body: tuple[str, ...]
    preview: tuple[int, int]
    """The slice of the body that a collapsed card shows."""


SEPARATOR = Span(" · ", "dim")


def icon(info: Info) -> Span:
    match info.state:
        case State.RUNNING:
            return Span("? ", "warning") if info.prompt else Span("● ", "accent")
        case State.FAILED:
            return Span("x ", "error")
        case State.KILLED:
            return Span("■ ", "muted")
        case State.DONE:
            return Span("■ ", "success")


def tool_card(answer: Answer) -> Card:
    """For one of the five tools, or for a `bg` tool that tells of one terminal."""
    if isinstance(result := answer.value, Result):
        note = wording.addresses(result.ports) or ("timed out" if result.reason is Reason.TIMED_OUT else "")
        return _output_card(_header(result.terminal, note=note), result.terminal, result.output)
    (lines,) = _paragraphs(answer.text)
    if "id" in answer.details and result and isinstance(info := result[0], Info):
        # A start's second line is advice for the model.
        return _card(_header(info), lines[1:] if "status" in answer.details else [])
    return _card((), lines)


def notice_cards(message: Answer) -> tuple[Card, ...]:
    if message.details:
        pairs = zip(message.notices, _paragraphs(message.text), strict=True)
        return tuple(_card(_header(notice.terminal, "terminal "), lines[1:]) for notice, lines in pairs)
    return tuple(map(_notice_card, message.notices))


def _notice_card(notice: Notice) -> Card:
    note = "" if notice.topic in (Topic.ENDED, Topic.PROMPT) else notice.topic.replace("_", " ")
    header = _header(notice.terminal, "terminal ", note)
    return _output_card(header, notice.terminal, notice.output, notice.notified.lines)


def _header(info: Info, noun: str = "", note: str = "") -> tuple[Span, ...]:
    mark = icon(info)
    ending = wording.ASKING[info.prompt.kind] if info.prompt else info.ending
    spans = [mark, Span(noun + info.id, "accent"), SEPARATOR, Span(info.title, "text", elastic=True)]
    spans += [SEPARATOR, Span(ending, mark.tone)]
    return (*spans, SEPARATOR, Span(note, "muted", elastic=True)) if note else tuple(spans)


def _output_card(
    header: tuple[Span, ...], info: Info, output: Excerpt | None, matched: Sequence[str] = ()
) -> Card:
    lines = "\n".join(unframed(output)).splitlines() if output and output.parts else list(matched)
    if info.error:
        lines.append(f"Error: {info.error}")
    if info.left_running:
        lines.append(f"Left running: {wording.processes(info.left_running)}")
    return _card(header, lines, newest=True)


def _card(header: tuple[Span, ...], lines: Iterable[str], newest: bool = False) -> Card:
    spaced = (line.expandtabs() for line in lines)
    body = tuple(" " * (len(line) - len(line.lstrip(" "))) + plain(line) for line in spaced)
    first = max(len(body) - PREVIEW_LINES, 0) if newest else 0
    return Card(header, body, (first, first + PREVIEW_LINES))


def _paragraphs(text: str) -> Iterator[list[str]]:
    """The lines for each terminal of a model's text, without the frames around output."""
    lines: list[str] = []
    framed = False
    for line in text.split("\n"):
        if line in (OPEN, CLOSE):
            framed = line == OPEN
        elif line or framed:
            lines.append(line)
        else:
            yield lines
            lines = []
    yield lines
