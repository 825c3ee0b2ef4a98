"""Whether a terminal asks a question: the kernel's facts and the screen in, a verdict out."""

# Prompts are drawn with marks that resemble ASCII ones.
# ruff: noqa: RUF001

import re
from collections.abc import Callable
from enum import Enum, auto

from msgspec import Struct

from bgterm.output.views import Glance, Modes
from bgterm.process.job import InputState, Reading
from bgterm.results import Asking, Prompt

QUIET = 0.5
"""A pause this long makes output quiet, and a prompt-like screen a probable prompt."""
_ALMOST_QUIET = QUIET - 0.05
"""So that an answer which ends for quiet already names the probable prompt."""
_REDRAW = 0.008
"""An event loop may rest between two parts of one frame."""
_REACTION = 0.15
"""How long an event loop may take to draw a key's effect, before the key is taken to have none."""
_TYPED_CHARS = 256

_YES_NO = r"[\[(]\s*y(?:es)?\s*[/,|]\s*no?\b[^\])]*[\])]"
_PROMPT = re.compile(
    r"(?:[:?？：$›»❯λ]|(?<![=-]{2})>|(?<!#)#|(?<!\d)%)\s*$"  # but not the tip of a bar, or a percentage
    r"|[:?] [\[(].*[\])] $"  # a default in brackets
    r"|^(?:\([a-z]\S*\)|\.\.\.|\|) +$"  # a debugger, or a continued line
    r"|^(?:-- ?More ?--|\(END\))"  # a pager
    rf"|^\s*\? |\w\? |{_YES_NO}",
    re.IGNORECASE,
)
_UNFINISHED = re.compile(r"[^\s.…] $|[:>$#] \S+$")
_REQUEST = re.compile(
    rf"(?:\?|{_YES_NO}:?)\s*$|\b(?:press|hit) (?:any key|\W?(?:enter|return)\b)(?!.* to (?:stop|quit|exit))",
    re.IGNORECASE,
)
_SPINNER = re.compile(r"^\s*[⠁-⣿◐-◓◴-◷]")
_PROGRESS = re.compile(r"\d ?%|\d/\d|[#=█]{3}")
_HEADING = re.compile(r"^\s*[?◆] |\w\?(?: |$)|:$|\b(?:select|choose|pick)\b", re.IGNORECASE)
_CHOICE = re.compile(r"^[\s│┃]*[❯›>»●◉▸▶→]\s*[^\s>]")
_ANSWERED = re.compile(r"[✔√◇] ")
_PASSWORD = re.compile(
    r"\b(?:pass(?:word|phrase|code)|pass phrase|pin|input is (?:masked|hidden)"
    r"|(?:token|secret|api key)(?= ?[:?›]))\b"
    r"(?![-/]| file)(?:[^:?]*|.*\bfor\b.*)[:?›]?[\s*•▪_█]*$",
    re.IGNORECASE,
)
_NO_FIELD = re.compile(rf"{_YES_NO}|[$#%]$", re.IGNORECASE)


class Shape(Enum):
    """What the screen looks like to a person."""

    NOTHING = auto()
    HINT = auto()
    """It may be a question, or the start of a line of progress."""
    QUESTION = auto()
    FULL_SCREEN = auto()


class Typed(Struct, frozen=True):
    """The end of the latest line of input."""

    text: str = ""
    prompt: str = ""
    """What stood left of the caret when that line began."""
    at: Glance | None = None
    """The screen on which the program last asked."""

    @property
    def entered(self) -> bool:
        return self.text.endswith(("\r", "\n", "\x03", "\x04"))

    def then(self, text: str, asked_on: Glance | None) -> "Typed":
        fresh = self.entered or not self.text
        prompt = ("" if fresh else self.prompt) or (_left(asked_on) if asked_on else "")
        return Typed((text if fresh else self.text + text)[-_TYPED_CHARS:], prompt, asked_on or self.at)


class Verdict(Struct, frozen=True):
    prompt: Prompt
    settle: float = 0.0
    """It holds only once it has stood for this long, with no output."""
    full_screen: bool = False


def judge(
    state: InputState, glance: Glance, modes: Modes, typed: Typed, serving: Callable[[], bool]
) -> Verdict | None:
    if state.reading is Reading.SUSPENDED:
        return Verdict(Prompt(Asking.SUSPENDED, ""))
    shape, line = _shape(glance, modes, typed)
    full = shape is Shape.FULL_SCREEN
    hidden = state.canonical and not state.echo
    secret = hidden or (not state.canonical and not full and asks_for_password(line, typed))
    sure = Prompt(Asking.PASSWORD if secret else Asking.INPUT, line)
    probable = Verdict(Prompt(Asking.PASSWORD if secret else Asking.PROBABLY, line), _ALMOST_QUIET, full)

    if state.reading is Reading.BLOCKED:
        # Beside a server or a computation, a reader that shows no question only takes shortcut keys.
        idle = shape is not Shape.NOTHING or not (state.working or serving())
        # A program that has only just started may be about to do one of those, or to draw its question.
        starting = shape is Shape.NOTHING and not typed.text
        return Verdict(sure, _REDRAW * starting, full) if idle else None
    if shape in (Shape.NOTHING, Shape.HINT) and not state.working:
        if state.reading is Reading.IDLING or (state.reading is Reading.DOZING and shape is Shape.HINT):
            return Verdict(sure, _REDRAW) if not _is_echo(glance, typed) else probable
        if state.reading is Reading.DOZING and state.canonical:
            return probable
    if state.reading is Reading.BUSY or shape is Shape.NOTHING:
        return None
    if state.reading is Reading.PEEKING and (full or not modes.bracketed_paste):
        # A loop that looks for keys between its other work, or a REPL that keeps a window alive.
        repl = shape is Shape.QUESTION and not state.canonical and not line.endswith(":")
        return probable if full or repl else None
    if state.reading is Reading.UNKNOWN:
        if state.working and not full:
            return None
        return Verdict(sure) if secret and shape is Shape.QUESTION else probable
    if shape is Shape.HINT:
        return None if state.working else probable
    if (
        (state.working and not modes.bracketed_paste)
        or _is_monitor(shape, modes, serving)
        or _is_echo(glance, typed)
    ):
        return probable
    if glance == typed.at:
        return Verdict(sure, _REACTION, full)
    return Verdict(sure, 0 if not full and _is_familiar(glance, typed) else _REDRAW, full)


def _is_monitor(shape: Shape, modes: Modes, serving: Callable[[], bool]) -> bool:
    """A full screen that shows something going on, rather than an editor or a pager."""
    return shape is Shape.FULL_SCREEN and (not modes.alternate_screen or serving())


def asks_for_password(line: str, typed: Typed) -> bool:
    """The word may also be part of what was typed, completed or recalled at a REPL."""
    found = None if _NO_FIELD.search(line) else _PASSWORD.search(line)
    unfinished = re.split("[\r\n\x03]", typed.text)[-1]
    begun = typed.prompt.rstrip() if unfinished else ""
    edited = begun and line.startswith(begun) and not _PASSWORD.search(begun)
    return bool(found and not edited and found[0].rstrip() not in unfinished)


def _shape(glance: Glance, modes: Modes, typed: Typed) -> tuple[Shape, str]:
    """The shape, and the line that carries the question."""
    line, left = glance.rows[glance.row].rstrip(), _left(glance)
    if modes.alternate_screen:
        return Shape.FULL_SCREEN if any(row.strip() for row in glance.rows) else Shape.NOTHING, line
    written = [row for row in glance.rows if row.strip()]
    if not written or _SPINNER.match(line or written[-1]):
        return Shape.NOTHING, line
    if (modes.cursor_hidden or not left) and (heading := _form_heading(written, modes)):
        return Shape.QUESTION, heading
    if modes.cursor_hidden:
        if _REQUEST.search(line) or line.lstrip().startswith("? "):
            return Shape.QUESTION, line
        return Shape.FULL_SCREEN if modes.application_cursor else Shape.NOTHING, line
    if not left.strip():
        above = glance.rows[glance.row - 1] if glance.row else ""
        answered = bool(typed.text.strip()) and above.endswith(typed.text.strip())
        return (Shape.HINT, above) if _REQUEST.search(above) and not answered else (Shape.NOTHING, line)
    # Only a line editor asks for pastes to be bracketed.
    if _PROMPT.search(left) or _REQUEST.search(left) or modes.bracketed_paste or _is_editing(left, typed):
        return Shape.QUESTION, line
    return Shape.HINT if _UNFINISHED.search(left) and not _PROGRESS.search(left) else Shape.NOTHING, line


def _form_heading(written: list[str], modes: Modes) -> str | None:
    """The heading of a menu or a boxed field, if one is the last thing on the screen."""
    inside = modes.cursor_hidden and written[-1].startswith("└")
    for row in reversed(written):
        if _ANSWERED.match(row):
            break
        if row.startswith(("? ", "◆ ")) and (inside or (modes.cursor_hidden and row[0] == "?")):
            return row.rstrip()
        if _CHOICE.match(row):
            inside = modes.cursor_hidden
        elif inside and row[0] not in " │┃└" and _HEADING.search(row):
            return row.rstrip()
    return None


def _left(glance: Glance) -> str:
    return glance.rows[glance.row][: glance.column]


def _is_editing(left: str, typed: Typed) -> bool:
    """The caret is in the answer to a prompt that was seen before."""
    if not typed.at or typed.entered:
        return False
    return (bool(typed.prompt.strip()) and left.startswith(typed.prompt)) or left[-8:] == typed.text[-8:]


def _is_echo(glance: Glance, typed: Typed) -> bool:
    """An answer was entered, and the program has drawn nothing but that answer since."""
    answer = typed.text.rstrip("\r\n")
    if answer == typed.text or not answer.strip() or any(glance.rows[glance.row + 1 :]):
        return False
    return _left(glance).endswith(answer.splitlines()[-1]) and not _is_familiar(glance, typed)


def _is_familiar(glance: Glance, typed: Typed) -> bool:
    """The same prompt as last time, on a new last line."""
    return typed.entered and _left(glance) == typed.prompt != "" and not any(glance.rows[glance.row + 1 :])
