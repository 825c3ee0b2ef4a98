"""Whether a terminal asks a question: the kernel's facts and the screen in, a verdict out."""

import re
from collections.abc import Callable

from bgterm.output.views import Glance, Modes
from bgterm.process.job import InputState, Reading
from bgterm.results import Asking, Prompt

_PASSWORD = re.compile(r"(?i)\b(pass(word|phrase|code)|pin|secret|token)\b[^:?]*[:?›]\W*$")  # noqa: RUF001
_PROMPT_END = re.compile(r"[:?>$#%\])›»❯]\s*$")  # noqa: RUF001
_QUESTION = re.compile(r"^\s*[?◆]\s|\?\s|[:>$#] \S*$")
_CHOICE = re.compile(r"^[\s│]*[❯›>●◉▸]\s+\S")  # noqa: RUF001


def judge(state: InputState, glance: Glance, modes: Modes, serving: Callable[[], bool]) -> Prompt | None:
    line = glance.rows[glance.row].rstrip()
    if state.reading is Reading.SUSPENDED:
        return Prompt(Asking.SUSPENDED, "")
    hidden = state.canonical and not state.echo
    looks_asking = modes.alternate_screen or _looks_like_question(glance, modes)
    if state.reading is Reading.BLOCKED:
        # A server's shortcut keys may be read by a thread of their own.
        sure = looks_asking or not (state.working or serving())
    elif state.reading is Reading.POLLING:
        sure = looks_asking and not state.working
    elif state.reading is Reading.UNKNOWN and looks_asking and not state.working:
        return Prompt(Asking.PASSWORD if hidden else Asking.PROBABLY, line)
    else:
        return None
    if not sure:
        return None
    secret = hidden or (not state.canonical and not modes.alternate_screen and _PASSWORD.search(line))
    return Prompt(Asking.PASSWORD if secret else Asking.INPUT, line)


def _looks_like_question(glance: Glance, modes: Modes) -> bool:
    line = glance.rows[glance.row]
    if _PROMPT_END.search(line[: glance.column]) or _QUESTION.search(line):
        return True
    nearby = glance.rows[max(0, glance.row - 12) : glance.row + 12]
    return modes.cursor_hidden and any(_CHOICE.match(row) for row in nearby)
