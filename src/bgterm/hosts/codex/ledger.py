"""What Codex was sent, and kept from the model.

An interrupt that crosses an answer makes Codex record "aborted" in its place, and cancel nothing.
Another Stop hook can overrule bgterm's. Only the thread's transcript then tells what the model will see.
"""

import html
import json
import os
from collections import deque
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from bgterm.caller import Caller

_RECENT = 32


class _Entry(Struct, frozen=True):
    headline: str
    offset: int
    """The transcript's size when the answer was sent."""
    caller: Caller


class Ledger:
    """The answers that a thread was sent since its last prompt."""

    def __init__(self, transcript: str) -> None:
        self._transcript = transcript
        self._entries: deque[_Entry] = deque(maxlen=_RECENT)
        self.in_doubt = False

    def add(self, text: str, caller: Caller) -> None:
        headline = text.strip().partition("\n")[0]
        with suppress(OSError):
            self._entries.append(_Entry(headline, os.path.getsize(self._transcript), caller))

    def settle(self) -> None:
        """Call as the next prompt arrives. Gives back what each dropped answer had used up."""
        if self.in_doubt and self._entries:
            with suppress(OSError):
                self._refund()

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
