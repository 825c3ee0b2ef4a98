"""A program's output as the model reads it: framed, with what is missing marked."""

import re
from collections.abc import Iterable

from bgterm.output.search import MOST_COUNTED
from bgterm.output.views import Binary, Cut, Excerpt, Form, Gap, Line, Part

OPEN, CLOSE = "<program-output>", "</program-output>"

_FRAME = re.compile(r"<(?=\s*/?\s*program-output)", re.IGNORECASE)


def frame(lines: Iterable[str]) -> str:
    body = _FRAME.sub(r"<\\", "\n".join(lines))
    return f"{OPEN}\n{body}\n{CLOSE}"


def counted(matches: int) -> str:
    return f"{matches:,}{'+' * (matches >= MOST_COUNTED)}"


def unframed(excerpt: Excerpt) -> list[str]:
    """The excerpt's lines and marks."""
    lines: list[str] = []
    previous = None
    if excerpt.before:
        lines += [*(_word(part, excerpt) for part in excerpt.before), "[the screen now:]"]
    for part in excerpt.parts:
        if isinstance(part, Line) and part.number is not None:
            if previous is not None and part.number > previous:
                lines.append("--")
            previous = part.number + part.repeats
        lines.append(_word(part, excerpt))
    if excerpt.caret:
        lines.append(f"[caret at row {excerpt.caret[0]}, column {excerpt.caret[1]}]")
    lines += (f"[highlighted: {text}]" for text in excerpt.highlighted)
    return lines


def _word(part: Part, excerpt: Excerpt) -> str:
    match part:
        case Line(text=text):
            if part.omitted:
                at, size = part.omitted
                way = "grep" if part.cursor is None else f"grep, or page from cursor={part.cursor}"
                text = f"{text[:at]}[... {size:,} bytes cut: {way}]{text[at:]}"
            if part.number is not None:
                text = f"{part.number}{':' if part.hit else '-'}{text}"
            if part.repeats == 1:
                return text
            folded = f"{text} [x{part.repeats}]".lstrip()
            return (
                folded if len(folded) < (len(text) + 1) * part.repeats else "\n".join([text] * part.repeats)
            )
        case Cut() if excerpt.form is Form.SEARCH:
            return f"[... {counted(excerpt.more)} more matches: grep again with cursor={part.cursor}]"
        case Cut():
            return f"[... {part.bytes:,} bytes cut: grep, or page from cursor={part.cursor}]"
        case Gap():
            return f"[... {part.bytes:,} bytes not kept: {part.cause}]"
        case Binary():
            return f"[{part.bytes:,} bytes of binary data]"
