"""Telling listeners that something changed, and sleeping until it does."""

import asyncio
from collections.abc import Callable
from typing import Self


class Pulse:
    def __init__(self) -> None:
        self._listeners: tuple[Callable[[], None], ...] = ()

    def subscribe(self, listener: Callable[[], None]) -> Callable[[], None]:
        """Returns the function that unsubscribes."""
        self._listeners += (listener,)

        def unsubscribe() -> None:
            self._listeners = tuple(other for other in self._listeners if other is not listener)

        return unsubscribe

    def fire(self) -> None:
        for listener in self._listeners:
            listener()


class Sleeper:
    """Sleeps until a pulse fires. One that fired since the last sleep is not missed."""

    def __init__(self, *pulses: Pulse) -> None:
        self._pulses = pulses
        self._woken = asyncio.Event()

    def __enter__(self) -> Self:
        self._subscriptions = [pulse.subscribe(self._woken.set) for pulse in self._pulses]
        return self

    def __exit__(self, *_: object) -> None:
        for unsubscribe in self._subscriptions:
            unsubscribe()

    async def sleep(self, seconds: float | None = None) -> None:
        timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self._woken.set)
        try:
            await self._woken.wait()
        finally:
            if timer:
                timer.cancel()
        self._woken.clear()
