"""The read-only view, of a terminal on pipes or one that has ended."""

import re

from bgterm.output.views import Stream
from bgterm.results import Info
from bgterm.terminal.terminal import Terminal
from bgterm.tools import wording
from bgterm.ui import chrome
from bgterm.ui.bindings import PASTE, WHEEL_ROWS, Bindings, Key, label
from bgterm.ui.cards import Span
from bgterm.ui.chrome import SPACE, Size
from bgterm.ui.intent import Intent
from bgterm.ui.paint import Piece, Row, Strong
from bgterm.ui.scroll import Scroll

_STEP = 6
_STREAMS: tuple[Stream, Stream] = ("stdout", "stderr")


class Pager:
    def __init__(self, terminal: Terminal, bindings: Bindings, size: Size) -> None:
        self.terminal = terminal
        self._bindings = bindings
        output = terminal.output
        only_errors = output.total("stderr") and not output.total("stdout")
        self._stream: Stream | None = None if terminal.pty else _STREAMS[bool(only_errors)]
        self.fit(size)
        self._scroll = Scroll(output, self._area, self._stream)
        self._typing: str | None = None
        self._complaint = ""

    def fit(self, size: Size) -> None:
        self._area = max(size[0] - 2, 2), chrome.body_rows(size[1])

    async def press(self, key: Key) -> Intent | None:
        keys, scroll = self._bindings, self._scroll
        self._complaint = ""
        if self._typing is not None:
            await self._type(key, self._typing)
        elif key.among(*keys.cancel, *keys.interrupt, "ctrl+]"):
            return Intent.BACK
        elif key.among(*keys.scroll_up, "k"):
            await scroll.move(-_STEP)
        elif key.among(*keys.scroll_down, "j"):
            await scroll.move(_STEP)
        elif key.name in WHEEL_ROWS:
            await scroll.move(WHEEL_ROWS[key.name])
        elif key.among(*keys.page_up):
            await scroll.move(-self._area[1])
        elif key.among(*keys.page_down):
            await scroll.move(self._area[1])
        elif key.among("g", "home"):
            await scroll.to_top()
        elif key.among("G", "end"):
            scroll.follow()
        elif key.among("/"):
            self._typing = ""
        elif key.among("n", "N") and scroll.sought:
            forward = key.text == "n"
            if not await scroll.find(forward=forward):
                self._complaint = f"No more matches {'below' if forward else 'above'}"
        elif key.among("t") and self._stream:
            self._stream = _STREAMS[self._stream == "stdout"]
            self._scroll = Scroll(self.terminal.output, self._area, self._stream)
            self._scroll.sought = scroll.sought
        elif key.among("x"):
            return Intent.STOP
        return None

    async def _type(self, key: Key, typed: str) -> None:
        if key.among("enter"):
            self._typing, scroll = None, self._scroll
            # Letter case counts only if the person typed a capital.
            flags = re.IGNORECASE if typed == typed.lower() else re.NOFLAG
            scroll.sought = re.compile(re.escape(typed), flags) if typed else None
            forward = not scroll.following
            if typed and not (await scroll.find(forward=forward) or await scroll.find(forward=not forward)):
                self._complaint = f"Not found: {typed}"
        elif key.among("escape", "ctrl+c"):
            self._typing = None
        elif key.among("backspace"):
            self._typing = typed[:-1] if typed else None
        elif key.among("ctrl+u"):
            self._typing = ""
        else:
            self._typing = typed + (chrome.one_line(key.data) if key.name == PASTE else key.text)

    async def draw(self, info: Info, stopping: bool, size: Size) -> list[Row]:
        columns, rows = size
        body = [Row([SPACE, *row.left]) for row in await self._scroll.rows(self._area)]
        if not body:
            nothing = f"Nothing on {self._stream}" if self._stream else "No output"
            body = chrome.centred(
                [Span(info.error or nothing, "dim", elastic=True)], (columns, self._area[1])
            )
        top = chrome.heading(info, stopping, columns, [])
        return chrome.framed(top, body, self._bottom(columns), rows, self._streams())

    def _streams(self) -> Row:
        pieces: list[Piece] = []
        for stream in _STREAMS if self._stream else (None,):
            text = f" {stream or 'output'} {wording.size(self.terminal.output.total(stream))} "
            pieces.append(Strong(text, "accent") if stream == self._stream else Span(text, "dim"))
        place = f"{self._scroll.percent}%"
        if self._scroll.following:
            place = "following" if not self.terminal.empty else "end"
        return Row(pieces, [Span(f" {place} ", "dim")], rule=True)

    def _bottom(self, columns: int) -> Row:
        keys = self._bindings
        if self._typing is not None:
            typed = Span(self._typing[-max(columns - 4, 1) :], "text", elastic=True)
            return Row([SPACE, Span("/", "accent"), typed, Strong(" ", "text", badge=True)])
        if self._complaint:
            return chrome.warning(self._complaint)
        return chrome.hints(
            columns,
            (label(keys.cancel or keys.interrupt), "back"),
            ("x" * (not self.terminal.empty), "stop"),
            ("t" * bool(self._stream), _STREAMS[self._stream == "stdout"]),
            ("/", "search"),
            ("n/N" * bool(self._scroll.sought), "next/previous"),
            (label(keys.scroll_up, keys.scroll_down), "scroll"),
            (label(keys.page_up, keys.page_down), "page"),
            ("g/G", "top/end"),
        )
