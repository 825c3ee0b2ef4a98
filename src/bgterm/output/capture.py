"""One terminal's output: the hot path that takes it in, and every way to read it."""

import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from bgterm.output.digest import digest as make_digest
from bgterm.output.digest import left_out
from bgterm.output.follow import Follower
from bgterm.output.log import Disk, Log, Store
from bgterm.output.masking import Masker
from bgterm.output.passage import Source
from bgterm.output.patterns import Pattern, native
from bgterm.output.reader import CHUNK
from bgterm.output.scanner import Scanner
from bgterm.output.screen import SCROLLBACK, Screen
from bgterm.output.search import Resume, Search
from bgterm.output.sheet import MARK_BYTES, cost, less
from bgterm.output.text import strip
from bgterm.output.transcript import VERTICAL
from bgterm.output.views import Budget, Cut, Excerpt, Form, Glance, Line, Modes, Part, Stream
from bgterm.output.watch import Watch
from bgterm.settings import MIB, Settings

_EFFORT = 8 * MIB
"""The most that is rendered for one answer, when frames or repeats keep it from filling."""
_FOR_MARKS = Budget(2 * MARK_BYTES, 2)
_PAGE_CURSORS = 4096
_LATEST_BYTES = 1024


class Output:
    def __init__(
        self, name: str, size: tuple[int, int] | None, settings: Settings, disk: Disk, masker: Masker
    ) -> None:
        self.size = size
        self._masker = masker
        names = [f"{name}.log"] if size else [f"{name}.stdout.log", f"{name}.stderr.log"]
        cap = settings.pty_log_bytes if size else settings.pipe_log_bytes
        self._log = Log([Store(file, cap, settings.ring_bytes, disk) for file in names])
        self._screen = Screen(self._log, size, masker)
        self._watched: list[Screen] = []
        self._scanner = Scanner(size, self._screen.caret_at, self._log.switch_screen) if size else None
        self._pages: dict[int, int | None] = {}
        """The cursors that go on with pages, each with the stream whose giant line it is inside."""
        self._search: tuple[object, Resume] = None, Resume(0)
        """The call that would go on with the latest search, and from where."""
        self._finished = False

    def append(self, stream: int, data: memoryview) -> bytes:
        """Keep what the program wrote, and return the terminal's replies to its queries."""
        if self._finished or not data:
            return b""
        self._log.append(stream, data)
        if self._scanner is None:
            return b""
        replies = self._scanner.scan(bytes(data), self._log.end)
        if self._scanner.modes.alternate_screen and self._log.end - self._screen.cursor > CHUNK:
            self._screen.draw()
        return replies

    @property
    def end(self) -> int:
        return self._log.end

    @property
    def modes(self) -> Modes:
        return self._scanner.modes if self._scanner else Modes()

    def total(self, stream: Stream | None = None, *, since: int = 0) -> int:
        return Source(self._log, self.size, self._masker, self._index(stream)).between(since, self.end)

    def has_text(self, cursor: int, stream: Stream | None = None) -> bool:
        """Whether more than blanks and escape sequences came after the cursor."""
        data = self.raw(cursor, _LATEST_BYTES, stream)[0]
        return bool(strip(data).strip()) or self.total(stream, since=cursor) > _LATEST_BYTES

    def path(self, stream: Stream | None = None) -> str | None:
        """The one file that holds all of this output, if there is one."""
        stores = self._stores(stream)
        stores = [store for store in stores if store.total] or stores[:1]
        complete = len(stores) == 1 and not stores[0].problem and stores[0].exists
        return stores[0].path if complete else None

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(store.path for store in self._log.stores if store.exists)

    @property
    def problem(self) -> str | None:
        """Why the log files do not hold everything."""
        stores = self._log.stores
        deleted = None if all(store.exists for store in stores) else "the log was deleted"
        return next((store.problem for store in stores if store.problem), deleted)

    async def read(
        self,
        cursor: int,
        budget: Budget,
        digest: Budget,
        *,
        stream: Stream | None = None,
        succeeded: bool = False,
        terse: bool = False,
    ) -> Excerpt:
        """What came after `cursor`: all of it, a digest, the next page, or a full-screen program's screen."""
        source = self.source(stream)
        if cursor >= source.end:
            return Excerpt(Form.WHOLE, (), source.end)
        if cursor in self._pages:
            return await self._page(source, cursor, budget)
        if not self.modes.alternate_screen:
            highlighted = self._menu_choice(cursor)
            form, parts = await self._whole_or_digest(source, cursor, budget, digest, succeeded, terse)
            return Excerpt(form, parts, source.end, highlighted=highlighted)
        screen = self._full_screen(less(budget, _FOR_MARKS))
        source.end = self._log.stretch(source.end - 1)[0]
        if cursor >= source.end:
            return screen
        left = less(budget, cost(screen.parts))
        left = Budget(min(left.bytes, digest.bytes), min(left.lines, digest.lines))
        _, before = await self._whole_or_digest(source, cursor, left, left, succeeded, terse)
        return replace(screen, before=before)

    async def _whole_or_digest(
        self, source: Source, cursor: int, budget: Budget, digest: Budget, succeeded: bool, terse: bool
    ) -> tuple[Form, tuple[Part, ...]]:
        whole = await source.passage(cursor, source.end, budget, effort=_EFFORT)
        if whole.fits and whole.end == source.end:
            return Form.WHOLE, tuple(whole.parts)
        parts = await make_digest(source, cursor, digest, succeeded=succeeded, terse=terse)
        for index, part in enumerate(parts):
            if isinstance(part, Cut | Line) and part.cursor is not None:
                # A read starts with the line that its cursor is in, so one byte on is the same place.
                # The caller's own cursor thus keeps giving a digest.
                page = max(part.cursor, cursor + 1)
                parts[index] = replace(part, cursor=page)
                self._page_from(page)
        return Form.DIGEST, tuple(parts)

    async def _page(self, source: Source, cursor: int, budget: Budget) -> Excerpt:
        mid_line = self._pages[cursor]
        page = await source.first(cursor, source.end, budget, None, _EFFORT, mid_line=mid_line)
        if page.end == cursor:
            page = await source.piece(cursor, budget, mid_line)
        more = source.between(page.end, source.end)
        if more:
            self._page_from(page.end, mid_line=page.mid_line)
        return Excerpt(Form.PAGE, tuple(page.parts), page.end if more else source.end, more)

    def _page_from(self, cursor: int, *, mid_line: int | None = None) -> None:
        self._pages.pop(cursor, None)
        self._pages[cursor] = mid_line
        self._log.pin(cursor)
        if len(self._pages) > _PAGE_CURSORS:
            del self._pages[next(iter(self._pages))]

    def _full_screen(self, budget: Budget) -> Excerpt:
        glance = self._screen.glance()
        rows = [row.rstrip() for row in glance.rows]
        while rows and not rows[-1]:
            rows.pop()
        highlighted = self._screen.highlighted(full_screen=True)
        parts: list[Part] = [Line(row) for row in rows]
        # A screen that is too large loses rows from its middle: titles and prompts are at its ends.
        while (spent := cost(parts)).bytes > budget.bytes or spent.lines > budget.lines:
            if not parts:
                break
            del parts[len(parts) // 2]
        hidden = self.modes.cursor_hidden or len(parts) < len(rows)
        caret = None if hidden else self._screen.caret_at(self.end)
        return Excerpt(Form.SCREEN, tuple(parts), self.end, caret=caret, highlighted=highlighted)

    def _menu_choice(self, cursor: int) -> tuple[str, ...]:
        """A menu hides the caret, or moves it up to redraw, or asks for application keys."""
        if self.size is None or self._finished:
            return ()
        recent = self._log.stores[0].before(self.end, min(self.end - cursor, 4 * _LATEST_BYTES))
        if b"\x1b" in recent and (self.modes.cursor_hidden or native(VERTICAL).search(recent)):
            return self._screen.highlighted(full_screen=False)
        return ()

    async def tail(self, budget: Budget, *, stream: Stream | None = None) -> Excerpt:
        """The newest lines, after a cut if there are older ones."""
        if self.modes.alternate_screen:
            return self._full_screen(budget)
        source = self.source(stream)
        width, effort = max(budget.bytes - 5 * MARK_BYTES, budget.bytes // 4), max(4 * budget.bytes, CHUNK)
        last = await source.last(0, source.end, budget, width, effort)
        if marks := left_out(source, 0, last.start):
            last = await source.last(last.start, source.end, less(budget, cost(marks)), width, effort)
            marks = left_out(source, 0, last.start)
        return Excerpt(Form.DIGEST if marks else Form.WHOLE, (*marks, *last.parts), source.end)

    async def grep(
        self, pattern: Pattern, budget: Budget, *, cursor: int = 0, stream: Stream | None = None
    ) -> Excerpt:
        screen = self._screen.glance().rows if self.modes.alternate_screen else ()
        key, resume = self._search
        start = resume if key == (pattern.text, stream, cursor) else Resume(cursor)
        search = Search(self.source(stream), pattern, budget, start)
        found = await search.run(cursor, screen)
        if search.resume and isinstance(cut := found.parts[-1], Cut):
            self._search = (pattern.text, stream, cut.cursor), search.resume
        return found

    def watch(
        self,
        pattern: Pattern,
        cursor: int,
        *,
        echo: str = "",
        stream: Stream | None = None,
        whole_lines: bool = False,
    ) -> Watch:
        self._log.pin(cursor)
        return Watch(self.source(stream), self._screen, pattern, cursor, echo, whole_lines)

    def follow(self, stream: Stream | None = None) -> Follower:
        return Follower(self.source(stream))

    def glance(self) -> Glance:
        return self._screen.glance()

    def raw(self, cursor: int, most: int, stream: Stream | None = None) -> tuple[bytes, int]:
        """Up to `most` bytes as they were written, unmasked, and the cursor after them. A gap is skipped."""
        return self._log.raw(cursor, most, self._index(stream))

    def resize(self, columns: int, rows: int) -> None:
        if self._scanner:
            self.size = self._scanner.size = columns, rows
            for screen in (self._screen, *self._watched):
                screen.resize(self.size)

    @contextlib.contextmanager
    def screen(self) -> Iterator[Screen]:
        """A screen with scrollback, for as long as a person watches. Its `frame()` is always current."""
        screen = Screen(self._log, self.size, self._masker, SCROLLBACK)
        self._watched.append(screen)
        try:
            yield screen
        finally:
            self._watched.remove(screen)

    def finish(self) -> None:
        """No more output will come."""
        self._finished = True
        if not self.modes.alternate_screen:
            self._screen.release()
        for store in self._log.stores:
            store.finish()

    def close(self) -> None:
        """Delete the log. A read that is under way finds a gap."""
        self.finish()
        for store in self._log.stores:
            store.close()

    def _index(self, stream: Stream | None) -> int | None:
        return None if stream is None or self.size else int(stream == "stderr")

    def _stores(self, stream: Stream | None) -> list[Store]:
        index = self._index(stream)
        return self._log.stores if index is None else [self._log.stores[index]]

    def source(self, stream: Stream | None) -> Source:
        self._log.pin(self.end)
        return Source(self._log, self.size, self._masker, self._index(stream))
