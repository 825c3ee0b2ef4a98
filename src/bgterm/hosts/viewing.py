"""One open control center: keys go in as they come, and frames go out at their own pace."""

import asyncio
from time import monotonic
from typing import Annotated

from msgspec import Meta, Struct

from bgterm.hosts.wire import Exchange
from bgterm.pulse import Pulse, Sleeper
from bgterm.session.session import Session
from bgterm.ui.bindings import Bindings, Key
from bgterm.ui.center import Center
from bgterm.ui.dashboard import Tab
from bgterm.ui.intent import Intent
from bgterm.ui.pace import Pace
from bgterm.ui.paint import Palette, paint

_TICK = 1.0
_ECHO_SECONDS = 0.01

Cells = Annotated[int, Meta(ge=1, le=2000)]


class Look(Struct, frozen=True):
    size: tuple[Cells, Cells]
    palette: Palette = Palette()
    tabs: tuple[Tab, ...] = ()


class _View(Struct):
    look: Look
    bindings: Bindings = Bindings()


class _Input(Struct):
    keys: tuple[Key, ...] = ()
    look: Look | None = None


class Viewing:
    def __init__(self, session: Session, exchange: Exchange) -> None:
        asked = exchange.body(_View)
        self._peer = exchange.peer
        self._session = session
        self._look = asked.look
        self._center = Center(session, asked.bindings, asked.look.size)
        self._center.arrange(asked.look.size, asked.look.tabs)
        self._pace = Pace()
        self._turn = asyncio.Lock()
        self._touched = Pulse()
        self._left: Intent | None = None

    async def take(self, exchange: Exchange) -> None:
        given = exchange.body(_Input)
        async with self._turn:
            if given.look and not self._left:
                self._look = given.look
                self._center.arrange(given.look.size, given.look.tabs)
            for key in given.keys:
                self._left = self._left or await self._center.press(key)
        self._pace.hurry(monotonic())
        self._touched.fire()
        # Drawing before a program has echoed the key would only hold up the frame that shows it.
        wait = _ECHO_SECONDS if given.keys and self._center.attached else 0
        asyncio.get_running_loop().call_later(wait, self._center.stirred.fire)

    async def show(self) -> Intent:
        shown: list[str] = []
        opened = monotonic()
        news = Sleeper(self._session.changed, self._center.stirred)
        try:
            with news, Sleeper(self._touched) as keys:
                while not self._left:
                    if delay := self._pace.delay(monotonic()):
                        await keys.sleep(delay)
                        continue
                    async with self._turn:
                        rows, look = await self._center.draw(), self._look
                    frame = [paint(row, look.size[0], look.palette) for row in rows]
                    self._pace.drew(monotonic(), changed=frame != shown)
                    if frame != shown:
                        shown = frame
                        self._peer.send({"event": "frame", "data": frame})
                        await self._peer.writer.drain()
                    await news.sleep(_TICK - (monotonic() - opened) % _TICK)
            return self._left
        finally:
            self._left = Intent.CLOSE
            self._center.close()
