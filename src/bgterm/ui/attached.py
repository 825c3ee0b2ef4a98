"""A running PTY as a real terminal: its screen at the view's size, and the person's keys as its input."""

import re
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace
from rich.cells import cell_len

from bgterm.caller import Role
from bgterm.errors import BadCall
from bgterm.output.emulator import Run, Style
from bgterm.output.screen import Screen
from bgterm.results import Asking, Info, Prompt
from bgterm.terminal import keys as keyboard
from bgterm.terminal.terminal import Terminal
from bgterm.tools import wording
from bgterm.ui import chrome
from bgterm.ui.bindings import PASTE, WHEEL_ROWS, Bindings, Key, label
from bgterm.ui.cards import Span
from bgterm.ui.chrome import Size
from bgterm.ui.intent import Intent
from bgterm.ui.paint import Row
from bgterm.ui.scroll import Scroll

_BACK = ("ctrl+]", "ctrl+5")
"""Terminals send one byte for both, and not every keyboard has a plain `]`."""
_STOP = "ctrl+x"
_CONTROL_DIGITS = {"ctrl+2": "\0", "ctrl+6": "\x1e"}
_NARROWEST = 10
"""The emulator fails on a wide character that no row has room for."""
_ARMED_SECONDS = 3.0
_TYPING_SECONDS = 0.7
"""Each key answers a question and brings the next. For this long, the heading does not flicker with that."""
_PASTE_MARKS = re.compile(r"\x1b+(?=\[20[01]~)")


class Attached:
    def __init__(self, terminal: Terminal, screen: Screen, bindings: Bindings, most_bytes: int) -> None:
        self.terminal = terminal
        self._screen = screen
        self._bindings = bindings
        self._most_bytes = most_bytes
        self._history: Scroll | None = None
        self._armed_until = 0.0
        self._complaint = ""
        self._size = (1, 1)
        self._prompt: Prompt | None = None
        self._typing_until = 0.0

    def fit(self, size: Size) -> None:
        self._size = max(size[0], _NARROWEST), chrome.body_rows(size[1])
        self.terminal.fit(self, self._size)

    async def press(self, key: Key) -> Intent | None:
        keys, full_screen = self._bindings, self.terminal.output.modes.alternate_screen
        armed, self._armed_until, self._complaint = monotonic() < self._armed_until, 0.0, ""
        if key.among(*_BACK) or (key.among("escape") and not full_screen):
            return Intent.BACK
        if key.among(_STOP):
            if armed:
                return Intent.STOP
            self._armed_until = monotonic() + _ARMED_SECONDS
            if full_screen:  # nano and emacs cannot be left without it
                self._send(key)
        elif key.among("enter") and self.terminal.job and self._asks(Asking.SUSPENDED):
            self.terminal.job.resume()  # After ctrl+z there is no shell to take an `fg`.
        elif key.name in WHEEL_ROWS and not full_screen:
            await self._scroll(WHEEL_ROWS[key.name])
        elif key.among(*keys.page_up, *keys.page_down) and not (full_screen or key.text):
            await self._scroll(-self._size[1] if key.among(*keys.page_up) else self._size[1])
        else:
            self._history = None
            if armed and not full_screen and key.name.startswith("ctrl+"):  # as in bash's ctrl+x ctrl+e
                self._send(Key(_STOP))
            self._send(key)
        return None

    def _asks(self, kind: Asking) -> bool:
        question = self.terminal.question
        return question is not None and question.prompt.kind is kind

    async def _scroll(self, rows: int) -> None:
        self._history = self._history or Scroll(self.terminal.output, self._size)
        await self._history.move(rows)
        if self._history.following:
            self._history = None

    def _send(self, key: Key) -> None:
        modes = self.terminal.output.modes
        data = _CONTROL_DIGITS.get(key.name, key.data).encode(errors="replace")
        if key.name == PASTE:
            data = re.sub(r"\r?\n", "\r", _PASTE_MARKS.sub("", key.data)).encode(errors="replace")
            data = b"\x1b[200~%s\x1b[201~" % data if modes.bracketed_paste else data
        elif not data:
            with suppress(BadCall):  # a key that no terminal has bytes for
                data = keyboard.encode(key.name, modes)
        waiting = self.terminal.job.unsent() if self.terminal.job else 0
        if waiting + len(data) > self._most_bytes:
            self._complaint = f"Not sent: at most {wording.size(self._most_bytes)} can wait for the program"
        elif data:
            self._typing_until = monotonic() + _TYPING_SECONDS
            self.terminal.send(data, Role.PERSON)

    async def draw(self, info: Info, stopping: bool, size: Size) -> list[Row]:
        if info.prompt or monotonic() > self._typing_until:
            self._prompt = info.prompt
        info = replace(info, prompt=self._prompt)
        body = await self._history.rows(self._size) if self._history else self._live()
        columns, rows = self.terminal.output.size or self._size
        top = chrome.heading(info, stopping, size[0], [f"{columns}×{rows}"])  # noqa: RUF001
        place = [Span(f" history {self._history.percent}% ", "warning")] if self._history else []
        return chrome.framed(top, body, self._bottom(info, size[0]), size[1], Row((), place, rule=True))

    def _live(self) -> list[Row]:
        frame, held = self._screen.frame(), self.terminal.held_input
        rows = [list(row) for row in frame.rows]
        row, column = frame.caret
        if held or not self.terminal.output.modes.cursor_hidden:
            rows[row] = _with_caret(rows[row], min(column, self._size[0] - 1), held)
        # Another person's view may have made the PTY taller than this one.
        return [Row(runs) for runs in rows[max(row + 1 - self._size[1], 0) :]]

    def _bottom(self, info: Info, columns: int) -> Row:
        if monotonic() < self._armed_until:
            return chrome.warning(f"{_STOP} again stops {info.id}")
        if self._complaint:
            return chrome.warning(self._complaint)
        keys, full_screen = self._bindings, self.terminal.output.modes.alternate_screen
        secret = info.prompt and info.prompt.kind is Asking.PASSWORD
        return chrome.hints(
            columns,
            (_BACK[0] if full_screen else f"esc/{_BACK[0]}", "back"),
            ("enter" if secret else "", "sends it, unseen by the model"),
            ("enter" * self._asks(Asking.SUSPENDED), "resume"),
            (f"{_STOP} twice", "stop"),
            ("" if full_screen else label(keys.page_up, keys.page_down), "scroll"),
            ("other keys", "go to the program"),
        )


def _with_caret(runs: list[Run], column: int, held: str) -> list[Run]:
    """Input that the program has yet to get stands before the caret."""
    before, after = list[Run](), list[Run]()
    for run in runs:
        count = 0
        while column > 0 and count < len(run.text):
            column -= max(cell_len(run.text[count]), 1)  # the emulator gives every character a cell
            count += 1
        before.append(Run(run.text[:count], run.style))
        after += [Run(run.text[count:], run.style)] if run.text[count:] else []
    under = after.pop(0) if after else Run(" ")
    caret = Run(under.text[0], replace(under.style, inverse=not under.style.inverse))
    return [
        *before,
        Run(" " * column),
        Run(held, Style(faint=True)),
        caret,
        Run(under.text[1:], under.style),
        *after,
    ]
