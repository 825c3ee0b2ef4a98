"""What the output package hands out. All text here is readable and masked."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

Stream = Literal["stdout", "stderr"]

MISSING = "[... {:,} bytes not shown ...]"


class Budget(Struct, frozen=True):
    """The most that an excerpt may hold, cuts and fold marks included."""

    bytes: int
    lines: int


class Line(Struct, frozen=True, tag="line"):
    text: str
    repeats: int = 1
    number: int | None = None
    """Set in a search: the line's number in the whole output."""
    hit: bool = False
    omitted: tuple[int, int] | None = None
    """For a giant line: where in `text` its middle was taken out, and how many bytes that was."""
    cursor: int | None = None
    """For a giant line in a digest: reading from here returns pages that hold it whole."""


class Cut(Struct, frozen=True, tag="cut"):
    """Output that is kept but not shown. Reading from `cursor` returns it in consecutive pages."""

    cursor: int
    bytes: int


class Gap(Struct, frozen=True, tag="gap"):
    """Output that is gone, because the log reached its cap or the disk refused it."""

    bytes: int
    cause: str
    lines: int = 0
    """How many lines went with it, where that is known."""


class Binary(Struct, frozen=True, tag="binary"):
    bytes: int


Part = Line | Cut | Gap | Binary


class Form(StrEnum):
    WHOLE = "whole"
    DIGEST = "digest"
    PAGE = "page"
    SCREEN = "screen"
    SEARCH = "search"


class Excerpt(Struct, frozen=True):
    form: Form
    parts: tuple[Part, ...]
    cursor: int
    more: int = 0
    """For a page, the bytes that follow it. For a search, the matches that did not fit."""
    caret: tuple[int, int] | None = None
    """For a screen: the cursor's row and column from 1, if it is visible."""
    highlighted: tuple[str, ...] = ()
    """For a screen or a menu: the text that stands out as the current choice."""
    before: tuple[Part, ...] = ()
    """For a screen: the output after the cursor that came before the program took the screen over."""

    @property
    def text(self) -> str:
        """The lines, with folded runs written out, and a mark wherever something is missing."""
        return "\n".join(map(_text, (*self.before, *self.parts)))

    @property
    def complete(self) -> bool:
        """Whether nothing was cut, lost or left for another page."""
        parts = (*self.before, *self.parts)
        return not self.more and all(isinstance(part, Line) and not part.omitted for part in parts)


def _text(part: Part) -> str:
    if not isinstance(part, Line):
        return MISSING.format(part.bytes)
    text = part.text
    if part.omitted:
        at, size = part.omitted
        text = text[:at] + MISSING.format(size) + text[at:]
    return "\n".join([text] * part.repeats)


class Modes(Struct, frozen=True):
    """What the program has switched on, which decides how keys are encoded."""

    alternate_screen: bool = False
    application_cursor: bool = False
    bracketed_paste: bool = False
    cursor_hidden: bool = False


class Glance(Struct, frozen=True):
    """The screen as text, for deciding whether it asks a question."""

    rows: tuple[str, ...]
    row: int
    column: int
