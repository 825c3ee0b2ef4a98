"""The control center over the wire, for Pi's overlay and for `bgterm ps` alike.

    view   {"look": ..., "bindings": ...}   sends {"event": "frame", "data": [row, ...]} until it is left
    input  {"keys": [...], "look": ...}     goes to the view that this connection has open

A viewer that does not read holds up only its own frames, and is then sent the newest.
"""

from typing import TYPE_CHECKING

from bgterm.hosts.wire import Exchange, Handler, Peer
from bgterm.session.session import Session

if TYPE_CHECKING:
    from bgterm.hosts.viewing import Viewing


def handlers(session: Session) -> dict[str, Handler]:
    views: dict[Peer, Viewing] = {}

    async def view(exchange: Exchange) -> str:
        from bgterm.hosts.viewing import Viewing  # most sessions are never watched

        viewing = views[exchange.peer] = Viewing(session, exchange)
        try:
            return await viewing.show()
        finally:
            if views.get(exchange.peer) is viewing:
                del views[exchange.peer]

    async def give(exchange: Exchange) -> None:
        if viewing := views.get(exchange.peer):
            await viewing.take(exchange)

    return {"view": view, "input": give}
