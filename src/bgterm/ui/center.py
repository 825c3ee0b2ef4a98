"""One person's control center on one session: which view is open, and what it watches."""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack

from bgterm.caller import Caller, Role
from bgterm.pulse import Pulse
from bgterm.results import Info
from bgterm.session.session import Session
from bgterm.terminal.terminal import Terminal
from bgterm.ui.alerts import advice
from bgterm.ui.attached import Attached
from bgterm.ui.bindings import Bindings, Key, Typing
from bgterm.ui.chrome import Size
from bgterm.ui.dashboard import Dashboard, Tab
from bgterm.ui.inspector import Inspector
from bgterm.ui.intent import Intent
from bgterm.ui.pager import Pager
from bgterm.ui.paint import Row


class Center:
    """It reads as a person does, so it uses up none of the model's notices. Call one method at a time."""

    def __init__(self, session: Session, bindings: Bindings, size: Size) -> None:
        self.stirred = Pulse()
        """Fires when the view may have changed, as when its terminal prints."""
        self._session = session
        self._bindings = bindings
        self._size = size
        self._dashboard = Dashboard(bindings, advice(session))
        self._inspector: Inspector | None = None
        self._detail: Attached | Pager | None = None
        self._typing = Typing()
        self._watching = ExitStack()
        self._attachment = ExitStack()
        self._stops: dict[str, asyncio.Task[object]] = {}

    @property
    def attached(self) -> bool:
        return isinstance(self._detail, Attached)

    def arrange(self, size: Size, tabs: Sequence[Tab]) -> None:
        self._size, self._dashboard.tabs = size, tabs
        if self._detail:
            self._detail.fit(size)

    async def press(self, key: Key) -> Intent | None:
        """Returns an intent that ends this control center, if the key has one."""
        self._catch_up()
        if not self._typing.counts(key):
            return None
        intent = await self._detail.press(key) if self._detail else self._dashboard.press(key)
        terminal = self._inspector.terminal if self._inspector else None
        if intent is Intent.BACK:
            self._show(None)
        elif intent is Intent.OPEN and self._inspector:
            self._open(self._inspector)
        elif intent is Intent.STOP and terminal:
            self._stop(terminal)
        else:
            return intent
        return None

    async def draw(self) -> list[Row]:
        infos = self._catch_up()
        if self._detail:
            (info,) = infos
            rows = await self._detail.draw(info, info.id in self._stops, self._size)
        else:
            rows = await self._dashboard.draw(infos, self._inspector, self._stops, self._size)
        return rows[: self._size[1]]

    def close(self) -> None:
        self._show(None)
        self._watching.close()

    def _catch_up(self) -> Sequence[Info]:
        """Follow what has ended or been pruned. Returns the terminals that the view shows."""
        if self._detail:
            terminal = self._detail.terminal
            if self._session.roster.get(terminal.id):
                if isinstance(self._detail, Attached) and not terminal.running:
                    self._typing.cut_off()
                    self._show(Pager(terminal, self._bindings, self._size))
                return [terminal.info()]
            self._show(None)
        infos = self._session.list()
        self._dashboard.reconcile(infos)
        if self._dashboard.selected != (self._inspector.terminal.id if self._inspector else None):
            self._watch(self._dashboard.selected)
        return infos

    def _watch(self, id: str | None) -> None:
        self._watching.close()
        self._inspector = None
        if id:
            terminal = self._session.roster.find(id).terminal
            self._watching.callback(terminal.printed.subscribe(self.stirred.fire))
            self._inspector = Inspector(terminal, self._watching.enter_context(terminal.output.screen()))

    def _open(self, inspector: Inspector) -> None:
        terminal = inspector.terminal
        if not (terminal.pty and terminal.running):
            self._show(Pager(terminal, self._bindings, self._size))
            return
        view = Attached(terminal, inspector.screen, self._bindings, self._session.settings.max_write_bytes)
        self._show(view)
        self._attachment.enter_context(terminal.attended())
        self._attachment.callback(terminal.fit, view, None)
        view.fit(self._size)

    def _show(self, detail: Attached | Pager | None) -> None:
        self._attachment.close()
        self._detail = detail

    def _stop(self, terminal: Terminal) -> None:
        def stopped(_: object) -> None:
            del self._stops[terminal.id]
            self.stirred.fire()

        if not terminal.empty and terminal.id not in self._stops:
            stop = self._session.stop(terminal.id, caller=Caller(Role.PERSON))
            self._stops[terminal.id] = asyncio.create_task(stop)
            self._stops[terminal.id].add_done_callback(stopped)
