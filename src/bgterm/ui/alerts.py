"""What a host tells the person outside the control center."""

from collections.abc import Iterator
from weakref import WeakSet

from bgterm.results import Asking
from bgterm.session.session import Session
from bgterm.terminal.lookout import Question
from bgterm.tools import wording


def advice(session: Session) -> tuple[str, str]:
    """For when nothing is tracked."""
    tool = "bg_start" if session.settings.tools == "bg" else "start_terminal"
    return "No background terminals yet.", f"The agent starts them with {tool}."


class PasswordAlerts:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._told: WeakSet[Question] = WeakSet()

    def new(self) -> Iterator[str]:
        """One for each prompt, unless the person is already looking at it."""
        for terminal in self._session.terminals():
            question = terminal.question
            if question and question.prompt.kind is Asking.PASSWORD and question not in self._told:
                self._told.add(question)
                if not terminal.in_view:
                    yield f"{terminal.id} {wording.quoted(terminal.info().title)} asks for a password."
