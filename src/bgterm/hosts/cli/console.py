"""The person's own terminal, taken over for `bgterm ps`: keys in, rows out."""

import asyncio
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from prompt_toolkit.application.application import attach_winch_signal_handler
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import create_output

from bgterm.ui.bindings import PASTE, Key
from bgterm.ui.chrome import Size
from bgterm.ui.paint import Palette

_ESCAPE_SECONDS = 0.015
"""An Escape that nothing follows for this long is the key itself."""
_NAMES = {"c-m": "enter", "c-i": "tab", "c-h": "backspace"}
_BY_NAME = re.compile(r"\x1b(?!\[\d+;\d+[A-Z~])[\[O].")
"""The program may expect another sequence for the key. With a modifier, there is only one."""


def palette() -> Palette:
    if os.environ.get("NO_COLOR"):
        return Palette("none")
    return Palette("rgb" if os.environ.get("COLORTERM") in ("truecolor", "24bit") else "256")


class Console:
    def __init__(self, on_keys: Callable[[list[Key]], None], on_resize: Callable[[], None]) -> None:
        self.hung_up = asyncio.Event()
        self._input = create_input()
        self._output = create_output()
        self._on_keys = on_keys
        self._on_resize = on_resize
        self._shown: Sequence[str] = ()
        self._known_size = self.size
        self._flush: asyncio.TimerHandle | None = None

    @property
    def size(self) -> Size:
        rows, columns = self._output.get_size()
        return columns, rows

    @contextmanager
    def taken_over(self) -> Iterator[None]:
        out = self._output
        with (
            self._input.raw_mode(),
            self._input.attach(self._read),
            attach_winch_signal_handler(self._resized),
        ):
            out.enter_alternate_screen()
            out.hide_cursor()
            # Where the terminal takes a character to be wider than we do, the row is cut and not wrapped.
            out.disable_autowrap()
            out.enable_bracketed_paste()
            out.flush()
            try:
                yield
            finally:
                out.disable_bracketed_paste()
                out.enable_autowrap()
                out.show_cursor()
                out.quit_alternate_screen()
                out.flush()

    def show(self, frame: Sequence[str]) -> None:
        for index, row in enumerate(frame[: self.size[1]]):
            if index >= len(self._shown) or row != self._shown[index]:
                self._output.cursor_goto(index + 1, 1)
                self._output.erase_end_of_line()
                self._output.write_raw(row)
        self._shown = frame
        self._output.flush()

    def check_size(self) -> None:
        """Windows has no signal for a resize."""
        if self.size != self._known_size:
            self._resized()

    def _resized(self) -> None:
        self._known_size = self.size
        self._shown = ()
        self._on_resize()

    def _read(self) -> None:
        self._report(self._input.read_keys())
        if self._input.closed:
            self.hung_up.set()
        if self._flush:
            self._flush.cancel()
        self._flush = asyncio.get_running_loop().call_later(
            _ESCAPE_SECONDS, lambda: self._report(self._input.flush_keys())
        )

    def _report(self, presses: list[KeyPress]) -> None:
        keys: list[Key] = []
        for press in presses:
            key = _key(press)
            # The parser gives Alt as an Escape of its own, which may carry the whole sequence.
            if keys and keys[-1].name == "escape" and key.name not in ("escape", PASTE):
                data = keys[-1].data + key.data
                keys[-1] = Key(f"alt+{key.name}", "" if data == "\x1b" else data)
            else:
                keys.append(key)
        if keys:
            self._on_keys(keys)


def _key(press: KeyPress) -> Key:
    if press.key is Keys.BracketedPaste:
        return Key(PASTE, press.data)
    if not isinstance(press.key, Keys):
        return Key(press.key, press.data)
    name = _NAMES.get(press.key.value) or press.key.value.replace("c-", "ctrl+").replace("s-", "shift+")
    return Key(name, "" if _BY_NAME.match(press.data) else press.data)
