"""Exactly-once notices, as a state machine with no I/O and no clock.

A letter is pending while it is posted and nobody has claimed it. Whatever shows its news to the
model, an answer or a notice, claims it. If that never arrives the claim is released, and when no
claim is left the letter is pending again. Letters about a terminal are kept back while a call
attends to it, because that call's answer may yet claim them.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from bgterm.results import Topic

Subject = TypeVar("Subject")


@dataclass(eq=False)
class Letter(Generic[Subject]):
    subject: Subject
    topic: Topic
    posted: bool = False
    claims: int = 0


class Outbox(Generic[Subject]):
    def __init__(self, on_ready: Callable[[], None]) -> None:
        self._on_ready = on_ready
        self._pending: dict[Letter[Subject], None] = {}
        self._attended: Counter[Subject] = Counter()

    def post(self, letter: Letter[Subject]) -> None:
        letter.posted = True
        self._file(letter)

    def withdraw(self, letter: Letter[Subject]) -> None:
        """Its news is no longer true."""
        letter.posted = False
        self._file(letter)

    def claim(self, letter: Letter[Subject]) -> Callable[[], None]:
        """Returns the function that releases this claim; call it at most once."""
        letter.claims += 1
        self._file(letter)

        def release() -> None:
            letter.claims -= 1
            self._file(letter)

        return release

    def is_pending(self, letter: Letter[Subject]) -> bool:
        return letter in self._pending

    def ready(self) -> list[Letter[Subject]]:
        return [letter for letter in self._pending if letter.subject not in self._attended]

    @contextmanager
    def attending(self, subject: Subject) -> Iterator[None]:
        self._attended[subject] += 1
        try:
            yield
        finally:
            self._attended[subject] -= 1
            if not self._attended[subject]:
                del self._attended[subject]
                if any(letter.subject is subject for letter in self._pending):
                    self._on_ready()

    def _file(self, letter: Letter[Subject]) -> None:
        if not letter.posted or letter.claims:
            self._pending.pop(letter, None)
        elif letter not in self._pending:
            self._pending[letter] = None
            if letter.subject not in self._attended:
                self._on_ready()
