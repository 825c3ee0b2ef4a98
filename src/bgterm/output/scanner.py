"""Finds the few sequences that cannot wait for a read: queries to the terminal, and changes of mode."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from bgterm.output.patterns import native
from bgterm.output.views import Modes

_MODES = {
    1: "application_cursor",
    25: "cursor_hidden",
    47: "alternate_screen",
    1047: "alternate_screen",
    1049: "alternate_screen",
    2004: "bracketed_paste",
}
# The caret is hidden and shown in every frame of some progress bars, so that is looked for apart.
_CHANGE = rb"\x1b(?:\[\?(?:1|47|104[79]|2004|\d{1,4}(?:;\d{1,4}){1,8})[hl]|c)"
_EVENT = _CHANGE + rb"|\x1b(?:\[\?\d{1,4}\$p|\[(?:\??6n|5n|>?0?c|18t)|\]1[012];\?(?:\x07|\x1b\\))"
_CARET = b"\x1b[?25"
_EITHER = rb"\x1b\[\?25[hl]|" + _EVENT
_UNFINISHED = re.compile(rb"\x1b(?:\[[0-9;?>$]*|\][0-9;?]*\x1b?)?\Z")
_LONGEST = 56
_MOST_REPLIES = 256
"""For one chunk. A program that asks more often than this is not reading the answers."""

_FIXED_REPLIES = {
    b"[5n": b"\x1b[0n",
    b"[c": b"\x1b[?62;22c",
    b"[0c": b"\x1b[?62;22c",
    b"[>c": b"\x1b[>1;10;0c",
    b"[>0c": b"\x1b[>1;10;0c",
}


class Scanner:
    """`caret_at` gives the caret's row and column at a cursor. `switched` is told where screens change."""

    def __init__(
        self,
        size: tuple[int, int],
        caret_at: Callable[[int], tuple[int, int]],
        switched: Callable[[int], None],
    ) -> None:
        self.modes = Modes()
        self.size = size
        self._caret_at = caret_at
        self._switched = switched
        self._held = b""

    def scan(self, chunk: bytes, end: int) -> bytes:
        """Take the bytes that end at cursor `end`, and return the replies to the queries among them."""
        data = self._held + chunk
        if b"\x1b" not in data:
            return b""
        first = native(_EITHER).search(data)
        base, position, replies = end - len(data), first.start() if first else len(data), list[bytes]()
        stop = position
        while first and (
            match := native(_EVENT if len(replies) < _MOST_REPLIES else _CHANGE).search(data, stop)
        ):
            start, stop = match.span()
            event = data[start + 1 : stop]
            if event == b"c" or event.endswith((b"h", b"l")):
                self._see_caret(data, position, start)
                self._set_modes(event, base + start, base + stop)
                position = stop
            else:
                replies.append(self._reply(event, base + stop))
        self._see_caret(data, position, len(data))
        unfinished = _UNFINISHED.search(data, max(len(data) - _LONGEST, 0))
        self._held = unfinished[0] if unfinished else b""
        return b"".join(replies)

    def _see_caret(self, data: bytes, start: int, end: int) -> None:
        while (end := data.rfind(_CARET, start, end)) >= 0:
            letter = data[end + len(_CARET) : end + len(_CARET) + 1]
            if letter in (b"h", b"l"):
                self.modes = replace(self.modes, cursor_hidden=letter == b"l")
                return

    def _set_modes(self, event: bytes, start: int, stop: int) -> None:
        before = self.modes.alternate_screen
        if event == b"c":
            self.modes = Modes()
        else:
            numbers = [int(number) for number in event[2:-1].split(b";")]
            changes = {_MODES[n]: event.endswith(b"h") != (n == 25) for n in numbers if n in _MODES}
            self.modes = replace(self.modes, **changes)
        if self.modes.alternate_screen != before:
            self._switched(stop if before else start)

    def _reply(self, query: bytes, cursor: int) -> bytes:
        if query.endswith(b"6n"):
            return b"\x1b%s%d;%dR" % (query[:-2], *self._caret_at(cursor))
        if query.endswith(b"$p"):
            number = int(query[2:-2])
            state = 0 if number not in _MODES else 2 - (getattr(self.modes, _MODES[number]) != (number == 25))
            return b"\x1b[?%d;%d$y" % (number, state)
        if query.startswith(b"]"):
            colour = b"rgb:0000/0000/0000" if query.startswith(b"]11") else b"rgb:ffff/ffff/ffff"
            return b"\x1b" + query.replace(b"?", colour)
        if query == b"[18t":
            return b"\x1b[8;%d;%dt" % self.size[::-1]
        return _FIXED_REPLIES[query]
