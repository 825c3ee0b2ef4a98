"""A PTY's current screen. It is drawn from the log when someone looks."""

import re
from collections import Counter
from itertools import islice

from msgspec import Struct

from bgterm.output.emulator import PLAIN, Emulator, Run, Style
from bgterm.output.log import Log
from bgterm.output.masking import Masker
from bgterm.output.patterns import native
from bgterm.output.reader import CHUNK
from bgterm.output.transcript import CONTEXT, PIPE_SCREEN, VERTICAL
from bgterm.output.views import Glance

SCROLLBACK = 200
_MOST_HIGHLIGHTS = 5
_QUESTION = re.compile(r"^\? |\?(?: |$)|\b(?:select|choose|pick)\b", re.IGNORECASE)


class Frame(Struct, frozen=True):
    """A screen for a person, masked. The first `history` rows have scrolled off it."""

    rows: tuple[tuple[Run, ...], ...]
    history: int
    caret: tuple[int, int]
    """Row and column from 0, not counting the history."""


class Screen:
    def __init__(self, log: Log, size: tuple[int, int] | None, masker: Masker, scrollback: int = 0) -> None:
        self._log = log
        self._size = size or PIPE_SCREEN
        self._pipes = size is None
        self._masker = masker
        self._scrollback = scrollback
        self._emulator: Emulator | None = None
        self.cursor = 0
        """How far the log has been drawn."""

    def draw(self, cursor: int | None = None) -> Emulator:
        """Catch up. Of a flood, only the end can still be on the screen."""
        end = self._log.end if cursor is None else cursor
        switch, _, alternate = self._log.stretch(max(end - 1, 0))
        reach = CHUNK if self._scrollback and not self._scrolled_away(end) else CONTEXT
        # A full-screen program may draw a row once and never again, so none of it is skipped if it is near.
        start = max(switch - CONTEXT, end - 4 * CHUNK, 0) if alternate else max(end - reach, 0)
        skipped = start > self.cursor
        if self._emulator is None or skipped:
            self._emulator, self.cursor = Emulator(self._size, self._scrollback), start
            if start > switch and alternate:
                self._emulator.feed(b"\x1b[?1049h")
            elif self._log.stretch(start)[2] and not alternate:
                self.cursor = switch
        while self.cursor < end:
            data, self.cursor = self._log.raw(self.cursor, end - self.cursor)
            if skipped and not alternate:
                # The cut may lie inside a sequence or a secret.
                data, skipped = data[data.find(b"\n", 0, len(data) // 2) + 1 :], False
            self._emulator.feed(data.replace(b"\n", b"\r\n") if self._pipes else data)
        return self._emulator

    def _scrolled_away(self, end: int) -> bool:
        """Whether the newest output alone fills the screen, with rows to spare."""
        if end - self.cursor <= CONTEXT:
            return False
        newest, _ = self._log.raw(end - CONTEXT, CONTEXT)
        return newest.count(b"\n") > 2 * self._size[1] and not native(VERTICAL).search(newest)

    def resize(self, size: tuple[int, int]) -> None:
        self.draw().resize(size)
        self._size = size

    def release(self) -> None:
        """Free the emulator. The next look draws the screen again."""
        self._emulator, self.cursor = None, 0

    def caret_at(self, cursor: int) -> tuple[int, int]:
        row, column = self.draw(cursor).caret
        return row + 1, min(column + 1, self._size[0])

    def glance(self, cursor: int | None = None) -> Glance:
        """The rows without trailing spaces, except up to the caret. The column indexes its row's text."""
        emulator = self.draw(cursor)
        row, _ = emulator.caret
        rows = emulator.rows()
        rows[row : row + 1] = emulator.around_caret()
        rows = self._masker.hide_across(rows, row + 1)
        left = rows.pop(row)
        rows = [text.rstrip() for text in rows]
        rows[row] = left + rows[row]
        return Glance(tuple(rows), row, len(left))

    def frame(self, scrollback: int = 0) -> Frame:
        """The styled rows, after up to `scrollback` rows of history."""
        emulator = self.draw()
        rows = emulator.styled(scrollback)
        history = len(rows) - self._size[1]
        # A value that is still being written ends where the text of the caret's row does.
        current = rows[history + emulator.caret[0]]
        text = current[-1].text.rstrip()
        current[-1:] = Run(text, current[-1].style), Run(current[-1].text[len(text) :], current[-1].style)
        caret = sum(map(len, rows[: history + emulator.caret[0] + 1])) - 1
        texts = iter(self._masker.hide_across([run.text for row in rows for run in row], caret))
        masked = (zip(row, list(islice(texts, len(row))), strict=True) for row in rows)
        shown = tuple(tuple(Run(text, run.style) for run, text in row if text) for row in masked)
        return Frame(shown, history, emulator.caret)

    def highlighted(self, *, full_screen: bool) -> tuple[str, ...]:
        """The text that stands out: in inverse, on a rare background, or a menu's one row of its colour."""
        frame = self.frame()
        rows, asked = (list(frame.rows), True) if full_screen else _paragraph(frame)
        grounds = Counter[object]()
        for run in (run for row in rows for run in row):
            grounds[_ground(run.style)] += len(run.text)
        usual = grounds.most_common(1)[0][0] if grounds and full_screen else _ground(PLAIN)
        marked = ("".join(r.text if _ground(r.style) != usual else " " for r in row).split() for row in rows)
        found = [" ".join(words) for words in marked if words]
        if asked:
            return tuple((found or _odd_one_out(rows))[:_MOST_HIGHLIGHTS])
        # With no question above them, only one whole row among others is a choice; a badge is not.
        whole = len(found) == 1 < len(rows) and found[0].split() in [_text(row).split() for row in rows]
        return tuple(found) if whole else ()


def _ground(style: Style) -> object:
    return (True, style.foreground) if style.inverse else (False, style.background)


def _text(row: tuple[Run, ...]) -> str:
    return "".join(run.text for run in row).strip()


def _paragraph(frame: Frame) -> tuple[list[tuple[Run, ...]], bool]:
    """The last rows that have text, and whether a question stands above them."""
    rows: list[tuple[Run, ...]] = []
    apart = False
    for row in reversed(frame.rows):
        text = _text(row)
        if len(rows) > 1 and _QUESTION.search(text):
            return rows, True
        if text and apart:
            break
        if text:
            rows.insert(0, row)
        apart = len(rows) > 1 and not text
    return rows, False


def _odd_one_out(rows: list[tuple[Run, ...]]) -> list[str]:
    rows = [row for row in rows if _text(row)]
    styles = [max(row, key=lambda run: len(run.text.strip())).style for row in rows]
    usual = max(styles, key=lambda style: (styles.count(style), style == PLAIN or style.faint), default=PLAIN)
    odd = [_text(row) for row, s in zip(rows, styles, strict=True) if s not in (usual, PLAIN) and not s.faint]
    return odd if len(odd) == 1 else []
