"""Rows as strings of an exact width. Nothing else in the control center writes an escape sequence."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace
from rich.cells import cell_len, set_cell_size

from bgterm.output.emulator import Colour, Run, Style
from bgterm.output.text import visible
from bgterm.ui.cards import Span

Depth = Literal["none", "256", "rgb"]

_CONTROLS = re.compile(r"[\x00-\x1f\x7f]")
_FAINT = "\x1b[2m"
_RESET = "\x1b[0m"
_LEAST_ELASTIC = 8
# A terminal's own colours suit its background, whichever that is.
_TONES = {"accent": "\x1b[36m", "success": "\x1b[32m", "warning": "\x1b[33m", "error": "\x1b[31m"}


class Strong(Span, frozen=True):
    """Bold, and as a badge also inverse."""

    badge: bool = False


Piece = Span | Run


class Row(Struct, frozen=True):
    left: Sequence[Piece] = ()
    right: Sequence[Piece] = ()
    """Left out where there is no room for it."""
    rule: bool = False
    """A line is drawn between the two."""
    selected: bool = False


class Palette(Struct, frozen=True):
    depth: Depth = "256"
    tones: dict[str, str] = field(default_factory=lambda: _TONES | {"dim": _FAINT})
    """The sequence that switches to each tone, to a `rule`, and to the `selected` row's background."""

    def opening(self, tone: str) -> str:
        if self.depth == "none":
            return _FAINT if tone in ("dim", "rule") else ""
        return self.tones.get(tone, _FAINT if tone == "rule" else "")


def width_of(pieces: Sequence[Piece]) -> int:
    return sum(cell_len(piece.text) for piece in pieces)


def clip(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 1).rstrip() + "…" if width > 0 else ""


def pad(text: str, width: int) -> str:
    return set_cell_size(clip(text, width), width)


def paint(row: Row, width: int, palette: Palette) -> str:
    left, right = _inert(row.left), _inert(row.right)
    least = sum(min(cell_len(p.text), _LEAST_ELASTIC if _is_elastic(p) else width) for p in left)
    if least + width_of(right) >= width:
        right = []
    left = _fit(left, width - width_of(right) - bool(right))
    gap = width - width_of(left) - width_of(right)
    ground = palette.opening("selected") if row.selected else ""
    parts = [(_opening(piece, palette), piece.text) for piece in (*left, *right)]
    parts.insert(len(left), (palette.opening("rule"), "─" * gap) if row.rule else ("", " " * gap))
    return "".join(
        f"{ground}{opening}{text}{_RESET}" if ground or opening else text for opening, text in parts if text
    )


def _inert(pieces: Sequence[Piece]) -> list[Piece]:
    return [
        piece if piece.text.isprintable() else replace(piece, text=_CONTROLS.sub(" ", visible(piece.text)))
        for piece in pieces
    ]


def _is_elastic(piece: Piece) -> bool:
    return isinstance(piece, Span) and piece.elastic


def _fit(pieces: list[Piece], width: int) -> list[Piece]:
    """Elastic pieces share what the others leave. What is still too long is cut off."""
    elastic = sorted((cell_len(p.text), index) for index, p in enumerate(pieces) if _is_elastic(p))
    room = width - width_of(pieces) + sum(size for size, _ in elastic)
    for done, (_, index) in enumerate(elastic):
        text = clip(pieces[index].text, max(room // (len(elastic) - done), 1))
        pieces[index] = replace(pieces[index], text=text)
        room -= cell_len(text)
    for index, piece in enumerate(pieces):
        if (size := cell_len(piece.text)) > width:
            kept = set_cell_size(piece.text, width)
            lost = piece.text[len(kept) :].strip()
            return [*pieces[:index], replace(piece, text=clip(piece.text, width) if lost else kept)]
        width -= size
    return pieces


def _opening(piece: Piece, palette: Palette) -> str:
    if isinstance(piece, Run):
        return _program_style(piece.style, palette.depth)
    strength = ("\x1b[1;7m" if piece.badge else "\x1b[1m") if isinstance(piece, Strong) else ""
    return palette.opening(piece.tone) + strength


@lru_cache(maxsize=1024)
def _program_style(style: Style, depth: Depth) -> str:
    flags = {1: style.bold, 2: style.faint, 3: style.italic, 4: style.underline}
    flags |= {7: style.inverse, 9: style.strikethrough}
    codes = [str(code) for code, on in flags.items() if on]
    if depth != "none":
        codes += _colour(style.foreground, depth, True) + _colour(style.background, depth, False)
    return f"\x1b[{';'.join(codes)}m" if codes else ""


def _colour(colour: Colour, depth: Depth, foreground: bool) -> tuple[str, ...]:
    if colour is None:
        return ()
    from rich.color import Color, ColorSystem

    exact = Color.from_ansi(colour) if isinstance(colour, int) else Color.from_rgb(*colour)
    return (exact if depth == "rgb" else exact.downgrade(ColorSystem.EIGHT_BIT)).get_ansi_codes(foreground)
