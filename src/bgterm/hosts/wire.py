"""Requests as JSON lines, for the control socket and the Pi bridge.

    in   {"id": 1, "op": "call", "body": {...}}      {"id": 1, "op": "cancel"}
    out  {"id": 1, "result": ...}                    {"id": 1, "error": "..."}      {"id": 1, "event": ...}

Requests run side by side. A cancelled request gets no answer; if it was already answered, what that
answer used up is given back.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from bgterm.caller import Caller
from bgterm.errors import BadCall

LINE_LIMIT = 16 << 20
"""For the stream reader: room for the largest write, with every byte escaped."""

_RECEIPTS = 64

Body = TypeVar("Body")


class Receipts:
    """The callers of recent requests, kept because a cancellation can cross its answer on the way."""

    def __init__(self) -> None:
        self._callers: dict[Hashable, Caller] = {}

    def keep(self, request: Hashable, caller: Caller) -> None:
        self._callers[request] = caller
        if len(self._callers) > _RECEIPTS:
            del self._callers[next(iter(self._callers))]

    def undo(self, request: Hashable) -> None:
        if caller := self._callers.pop(request, None):
            caller.undo()


class _Request(msgspec.Struct):
    id: int
    op: str
    body: msgspec.Raw = msgspec.Raw(b"{}")


@dataclass
class Exchange:
    """One request, as its handler sees it."""

    peer: "Peer"
    id: int
    raw: msgspec.Raw
    caller: Caller | None = None
    """Set it, and it is undone if the request is cancelled."""

    def body(self, kind: type[Body]) -> Body:
        try:
            return msgspec.json.decode(self.raw, type=kind)
        except (ValueError, RecursionError) as error:
            raise BadCall(f"Malformed request: {error}") from None

    async def emit(self, event: object) -> None:
        """Send something ahead of the result. Waits while the other side is not reading."""
        self.peer.send({"id": self.id, "event": event})
        await self.peer.writer.drain()


Handler = Callable[[Exchange], Awaitable[object]]


class Peer:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.writer = writer
        self._reader = reader
        self._running: dict[int, asyncio.Task[None]] = {}
        self._receipts = Receipts()

    def send(self, message: Mapping[str, Any]) -> None:
        if not self.writer.is_closing():
            self.writer.write(msgspec.json.encode(message) + b"\n")

    async def serve(self, handlers: Mapping[str, Handler]) -> None:
        """Until the other side hangs up, which cancels what it was waiting for."""
        try:
            while line := await self._reader.readline():
                self._accept(line, handlers)
        except ValueError:
            self.send({"id": None, "error": f"A request is longer than {LINE_LIMIT:,} bytes."})
        except ConnectionError:
            pass
        finally:
            running = list(self._running.values())
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)

    def _accept(self, line: bytes, handlers: Mapping[str, Handler]) -> None:
        try:
            request = msgspec.json.decode(line, type=_Request)
        except (ValueError, RecursionError) as error:
            self.send({"id": None, "error": f"Malformed request: {error}"})
            return
        if request.op == "cancel":
            if task := self._running.get(request.id):
                task.cancel()
            self._receipts.undo(request.id)
        elif request.op not in handlers or request.id in self._running:
            self.send({"id": request.id, "error": f"Unknown operation {request.op[:40]!r}, or an id in use."})
        else:
            task = asyncio.create_task(
                self._answer(handlers[request.op], Exchange(self, request.id, request.body))
            )
            self._running[request.id] = task
            task.add_done_callback(lambda _: self._running.pop(request.id))

    async def _answer(self, handler: Handler, exchange: Exchange) -> None:
        try:
            self.send({"id": exchange.id, "result": await handler(exchange)})
        except BaseException as error:
            if exchange.caller:
                exchange.caller.undo()
            if not isinstance(error, Exception):
                raise
            if not isinstance(error, BadCall | ConnectionError):
                logging.getLogger(__name__).exception("request failed")
            cause = str(error) if isinstance(error, BadCall) else f"bgterm failed: {error!r}"
            self.send({"id": exchange.id, "error": cause.encode(errors="replace").decode()})
        else:
            if exchange.caller:
                self._receipts.keep(exchange.id, exchange.caller)
