"""A control center on a real session, read as text."""

import asyncio
import re

from bgterm.ui.bindings import PASTE, Bindings, Key
from bgterm.ui.center import Center
from bgterm.ui.paint import Palette, paint
from support.agent import PATIENCE

STYLE = re.compile(r"\x1b\[[0-9;]*m")


class Person:
    def __init__(self, session, size=(100, 30), **bindings):
        self.center = Center(session, Bindings(**bindings), size)
        self.size = size

    def resize(self, *size):
        self.size = size
        self.center.arrange(size, ())

    async def press(self, *names):
        for name in names:
            intent = await self.center.press(Key(name, name if len(name) == 1 else ""))
        return intent

    async def type(self, text):
        for character in text:
            await self.center.press(Key({"\r": "enter"}.get(character, character), character))

    async def paste(self, text):
        await self.center.press(Key(PASTE, text))

    async def painted(self, depth="256"):
        return [paint(row, self.size[0], Palette(depth)) for row in await self.center.draw()]

    async def screen(self):
        return "\n".join(STYLE.sub("", row).rstrip() for row in await self.painted())

    async def sees(self, text, gone=False):
        for _ in range(PATIENCE * 50):
            if (text in (screen := await self.screen())) != gone:
                return screen
            await asyncio.sleep(0.02)
        raise AssertionError(f"waited for {text!r} (gone={gone}) on:\n{screen}")

    async def opens(self, text=""):
        await self.press("enter")
        return await self.sees(text)
