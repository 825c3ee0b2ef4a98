"""Keeps what a person types at a password prompt out of the log, and so out of all that is read from it."""

import asyncio
import re
from collections.abc import Callable
from time import monotonic

from bgterm.output.capture import Output
from bgterm.output.masking import spellings
from bgterm.process.job import InputState, Job, Reading
from bgterm.results import Asking
from bgterm.terminal.lookout import Lookout
from bgterm.terminal.scrubber import SEQUENCE

_LINE = re.compile(rb"[^\r\n\x04]*([\r\n\x04])?")
_UP_TO_SIGNAL = re.compile(rb"(?s).*(?=[\x03\x1a\x1c])")
_EDITING_KEY = f"([\x7f\b\x15\x17\x01\x05]|{SEQUENCE.decode()})"
_PASTE = b"\x1b[200~"
_MOST_HELD = 4096
_PATIENCE = {Reading.BUSY: 5.0, Reading.UNKNOWN: 0.3}
"""How long a finished line waits for the program to ask. Some never do, and only peek at their input."""
_DRAWING = 0.5
"""How long a program that has taken over the terminal gets to draw its prompt."""
_RETRY = 0.02
_REDRAW = 1.0
"""A prompt that is off the screen for less than this is being redrawn."""


class Gate:
    """Holds a person's input back for as long as passing it on could show a password.

    The kernel echoes a line that is typed before the program turns echo off, so such a line waits until
    the program reads. A password waits for its Enter, so that it is known before it can be printed.
    """

    def __init__(
        self,
        job: Job,
        output: Output,
        lookout: Lookout,
        write: Callable[[bytes], None],
        learn: Callable[[str], None],
    ) -> None:
        self._job = job
        self._output = output
        self._lookout = lookout
        self._write = write
        self._learn = learn
        self._held = b""
        self._secret = False
        self._ahead = False
        """What is held was typed while the program was not reading."""
        self._mid_line = False
        self._raw_since: float | None = None
        self._typed_at = 0.0
        self._asked_at = -_REDRAW
        self._retry: asyncio.TimerHandle | None = None
        self._busy = False

    @property
    def shown(self) -> str:
        """What is held, as the person may see it."""
        text = _edited(self._held.replace(b"\r", "↵".encode()))
        return "•" * len(text) if self._secret else text

    def take(self, data: bytes) -> None:
        self._held += data
        self._typed_at = monotonic()
        self._pass_on()

    def on_look(self) -> None:
        if question := self._lookout.question:
            self._asked_at = monotonic() if question.prompt.kind is Asking.PASSWORD else -_REDRAW
        self._pass_on()

    def on_input(self) -> None:
        self._asked_at = -_REDRAW

    def abandon(self) -> None:
        """The person has left. Half a password must not lead whatever they type next."""
        if self._secret:
            self._held, self._secret = b"", False

    def close(self) -> None:
        self._held = b""

    def _pass_on(self) -> None:
        if self._busy or not self._held:
            return
        self._busy = True
        try:
            while self._held and (data := self._next()):
                self._mid_line, self._raw_since = not data.endswith((b"\r", b"\n")), None
                self._write(data)
            self._ahead = bool(self._held) and not self._secret
        finally:
            self._busy = False

    def _next(self) -> bytes:
        """Takes from what is held as much as may go now."""
        state = self._job.input_state()
        self._job.drain()
        lately = not state.canonical and monotonic() < self._asked_at + _REDRAW
        asks = lately or self._lookout.sees_password_prompt(state)
        if not (asks or self._secret or state.canonical):
            return self._later() if self._prompt_is_coming(state) else self._release(len(self._held))
        if dropped := _UP_TO_SIGNAL.match(self._held):
            self._held, self._secret = self._held[dropped.end() :], False
            return self._release(1)
        if self._held.startswith((b"\x1b", b"\t")) and not (state.canonical or self._held.startswith(_PASTE)):
            key = re.match(SEQUENCE, self._held)  # a menu whose question has the word in it
            return self._release(key.end() if key else 1)
        line = _LINE.match(self._held)
        assert line
        if len(self._held) > _MOST_HELD and not (asks or self._secret):
            return self._release(len(self._held))
        patience = 0 if self._lookout.question else _PATIENCE.get(state.reading, 0)
        self._secret |= asks and not (patience and line[1])
        if not line[1]:
            return b"" if patience or self._secret else self._release(line.end())
        if monotonic() < self._typed_at + patience:
            return self._later()
        if asks or self._secret:
            # Some prompts obey the keys that move the caret, and others do not.
            for typed in {line[0], re.sub(SEQUENCE, b"", line[0])}:
                for spelling in spellings(_edited(typed)):
                    self._learn(spelling)
        expired, self._secret = self._secret and not asks, False
        data = self._release(line.end())
        # Whatever reads in the place of an expired prompt, such as a shell, must not get the password.
        return self._later() if expired else data

    def _prompt_is_coming(self, state: InputState) -> bool:
        """A prompt library leaves line mode first, and draws its question after that."""
        if self._lookout.question or self._output.modes.alternate_screen or _UP_TO_SIGNAL.match(self._held):
            return False
        if not self._ahead and (self._mid_line or state.reading is not Reading.BUSY):
            return False
        self._raw_since = self._raw_since or monotonic()
        return monotonic() < self._raw_since + _DRAWING

    def _later(self) -> bytes:
        if self._retry:
            self._retry.cancel()
        self._retry = asyncio.get_running_loop().call_later(_RETRY, self._pass_on)
        return b""

    def _release(self, count: int) -> bytes:
        data, self._held = self._held[:count], self._held[count:]
        return data


def _edited(typed: bytes) -> str:
    """The text that a line editor makes of these keys."""
    left = right = ""
    for piece in re.split(_EDITING_KEY, typed.rstrip(b"\r\n\x04").decode(errors="replace")):
        match piece.replace("\x1bO", "\x1b["):
            case "\x7f" | "\b":
                left = left[:-1]
            case "\x15":
                left = ""
            case "\x17":
                left = "".join(left.rstrip().rpartition(" ")[:2])
            case "\x1b[D":
                left, right = left[:-1], left[-1:] + right
            case "\x1b[C":
                left, right = left + right[:1], right[1:]
            case "\x1b[H" | "\x01":
                left, right = "", left + right
            case "\x1b[F" | "\x05":
                left, right = left + right, ""
            case "\x1b[3~":
                right = right[1:]
            case _ if not piece.startswith("\x1b"):
                left += piece
    return left + right
