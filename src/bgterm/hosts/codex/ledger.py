"""What Codex was sent, and kept from the model.

An interrupt that crosses an answer makes Codex record "aborted" in its place, and cancel nothing.
Another hook can replace an answer, or overrule bgterm's. Only the thread's transcript then tells what the
model will see. An ephemeral thread has none, so there the model is asked to check.
"""

import html
import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from bgterm.caller import Caller
from bgterm.results import Info
from bgterm.session.session import Session
from bgterm.terminal.terminal import Terminal

_RECENT = 32


class _Entry(Struct, frozen=True):
    headline: str
    offset: int
    """The transcript's size when the answer was sent."""
    caller: Caller


class Ledger:
    """The answers that a thread was sent in its latest turn."""

    def __init__(self, session: Session, turn: str, transcript: str | None) -> None:
        self.turn = turn
        self._session = session
        self._transcript = transcript or ""
        self._reported_before = {terminal.id for terminal in self._reported()}
        self._entries: deque[_Entry] = deque(maxlen=_RECENT)
        self.cut_short = False

    @property
    def ephemeral(self) -> bool:
        return not self._transcript

    def add(self, text: str, caller: Caller) -> None:
        headline = text.strip().partition("\n")[0]
        with suppress(OSError):
            self._entries.append(_Entry(headline, os.path.getsize(self._transcript), caller))

    def settle(self) -> list[Info]:
        """Call as the next turn begins. Gives back what each dropped answer had used up.

        Returns the endings of which it cannot tell whether they arrived.
        """
        if self.cut_short and self.ephemeral:
            return [each.info() for each in self._reported() if each.id not in self._reported_before]
        if self._entries:
            with suppress(OSError):
                self._refund()
        return []

    def _reported(self) -> list[Terminal]:
        return [reporter.terminal for reporter in self._session.roster if reporter.ending.claims]

    def _refund(self) -> None:
        if not any(self._items(0)):
            return  # A format that this does not know.
        missing = list(self._entries)
        for end, item in self._items(missing[0].offset):
            texts = [form for text in _strings(item) for form in (text, html.unescape(text))]
            missing = [
                entry
                for entry in missing
                if entry.offset >= end or not any(entry.headline in text for text in texts)
            ]
        for entry in reversed(missing):
            entry.caller.undo()

    def _items(self, offset: int) -> Iterator[tuple[int, object]]:
        """What goes to the model, each after the offset at which it ends. Other records are for display."""
        with open(self._transcript, "rb") as file:
            file.seek(offset)
            for line in file:
                offset += len(line)
                with suppress(ValueError, KeyError, TypeError):
                    if (record := json.loads(line))["type"] == "response_item":
                        yield offset, record["payload"]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
