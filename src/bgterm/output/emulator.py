"""The terminal emulator. Nothing else knows which library it is."""

# The library re-exports its names without saying so.
# mypy: disable-error-code="attr-defined"

import codecs
import contextlib
import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from avt import Cell, Color, Pen, Vt
from avt.util import TextUnwrapper
from msgspec import Struct

from bgterm.output.patterns import native
from bgterm.output.text import visible

_FEED = 16 * 1024
# A repeat with a count of three digits or more, and the 8-bit controls that could disguise one.
_COSTLY = rb"\x1b[\x00-\x1a\x1c-\x1f]*\[([\x00-\x1a\x1c-\x1f0-;]{3,})b|\xc2[\x80-\x9f]"
_UNFINISHED = re.compile(rb"(?:\x1b(?:\[[0-;]*)?|\xc2)\Z")

Colour = int | tuple[int, int, int] | None
"""An index into the 256-colour palette, red, green and blue, or the default."""


class Style(Struct, frozen=True):
    foreground: Colour = None
    background: Colour = None
    bold: bool = False
    faint: bool = False
    italic: bool = False
    underline: bool = False
    strikethrough: bool = False
    inverse: bool = False


PLAIN = Style()


class Run(Struct, frozen=True):
    """Neighbouring characters of one style."""

    text: str
    style: Style = PLAIN


class Emulator:
    def __init__(self, size: tuple[int, int], scrollback: int = 0) -> None:
        self._size = size
        self._scrollback = scrollback
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = b""
        self._reset()

    def _reset(self) -> None:
        self._vt = Vt(*self._size, scrollback_limit=self._scrollback)
        self._unwrapper = TextUnwrapper()

    def feed(self, data: bytes, *, collect: bool = False) -> list[str]:
        """Draw. With `collect`, return the lines that scrolled off, with wraps rejoined."""
        lines: list[str] = []
        for start in range(0, len(data), _FEED):
            piece = self._held + data[start : start + _FEED].replace(b"\x7f", b"")
            unfinished = _UNFINISHED.search(piece, max(len(piece) - 64, 0))
            self._held = unfinished[0] if unfinished else b""
            piece = piece[: len(piece) - len(self._held)]
            if native(_COSTLY).search(piece):
                piece = re.sub(_COSTLY, self._clamp, piece)
            with self._surviving_a_panic():
                _, scrolled = self._vt.feed_str(self._decoder.decode(piece))
                if collect:
                    lines += [line for line in map(self._unwrapper.push, scrolled) if line is not None]
        return lines

    def resize(self, size: tuple[int, int]) -> None:
        self._size = size
        with self._surviving_a_panic():
            self._vt.resize(*size)

    @contextlib.contextmanager
    def _surviving_a_panic(self) -> Iterator[None]:
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:  # A panic in the library is no Exception. It costs what was on the screen.
            self._reset()

    def _clamp(self, match: re.Match[bytes]) -> bytes:
        count = re.match(rb"\d{1,5}", match[1] or b"")
        return b"\x1b[%db" % min(int(count[0]), self._size[0]) if count else b""

    def drain(self) -> list[str]:
        """The lines still on the screen, down to the caret, with wraps rejoined. The last is unfinished."""
        row, _ = self.caret
        view = self._vt.view()
        while len(view) > row + 1 and not view[-1].text.strip():
            view.pop()
        lines = [line for line in map(self._unwrapper.push, view) if line is not None]
        if (wrapped := self._unwrapper.flush()) is not None:
            lines.append(wrapped)
        left, right = self.around_caret()
        if len(view) > row + 1:
            lines.append("")
        elif left.strip() and not right.strip():
            lines[-1] = lines[-1].rstrip() + left[len(left.rstrip()) :]  # The space after a prompt.
        self._unwrapper = TextUnwrapper()
        return lines

    def lines_above(self) -> int:
        """How many lines end on the rows above the caret."""
        ended = map(TextUnwrapper().push, self._vt.view()[: self.caret[0]])
        return sum(line is not None for line in ended)

    @property
    def caret(self) -> tuple[int, int]:
        """Row and column from 0. After a write to the last column, the column is one past it."""
        cursor = self._vt.cursor
        return cursor.row, cursor.col

    def around_caret(self) -> tuple[str, str]:
        row, column = self.caret
        line = self._vt[row]
        text = line.text
        if not text.isascii():
            column = sum(1 for cell in line.cells[:column] if cell.width)
        return visible(text[:column]), visible(text[column:])

    def rows(self) -> list[str]:
        """The screen's rows at their full width."""
        return [visible(line.text) for line in self._vt.view()]

    def styled(self, scrollback: int = 0) -> list[list[Run]]:
        """The screen's rows, after up to `scrollback` that have left it."""
        lines = self._vt.lines()[-self._size[1] - scrollback :] if scrollback else self._vt.view()
        return [_runs(line.cells) for line in lines]


def _runs(cells: Iterable[Cell]) -> list[Run]:
    return [
        Run(visible("".join(cell.char for cell in run if cell.width)), _style(pen))
        for pen, run in groupby(cells, lambda cell: cell.pen)
    ]


def _style(pen: Pen) -> Style:
    if pen.is_default():
        return PLAIN
    colours = _colour(pen.foreground), _colour(pen.background)
    return Style(*colours, pen.bold, pen.faint, pen.italic, pen.underline, pen.strikethrough, pen.inverse)


def _colour(colour: Color | None) -> Colour:
    if isinstance(colour, Color.RGB):
        return colour[0], colour[1], colour[2]
    return colour[0] if isinstance(colour, Color.Indexed) else None
