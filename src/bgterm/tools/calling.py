"""From a tool's name and arguments to its answer, and from pending notices to a message."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict, replace

from bgterm.caller import Caller, Role
from bgterm.session.session import Session
from bgterm.tools import bg, wording
from bgterm.tools.answer import Answer, Reach
from bgterm.tools.definitions import (
    BgKill,
    BgList,
    BgStart,
    BgStatus,
    Parameters,
    Read,
    Start,
    Stop,
    Tool,
    Write,
)


async def call(
    session: Session, tool: Tool, arguments: Mapping[str, Any], caller: Caller, reach: Reach
) -> Answer:
    """Raises BadCall. If the answer does not reach the model after all, call `caller.undo()`."""
    with caller.undone_on_failure():
        answer = await _handle(session, tool.parse(arguments), caller, reach)
        if reach is Reach.PUSH or caller.role is not Role.MODEL:
            return answer
        riding = await deliver(session, caller, reach, 2 * session.settings.digest_bytes)
        if riding is None:
            return answer
        return replace(answer, text=_with_notices(answer.text, riding.text), notices=riding.notices)


async def deliver(
    session: Session, caller: Caller, reach: Reach, most_bytes: int | None = None
) -> Answer | None:
    """The pending notices as one message. If it does not reach the model, call `caller.undo()`."""
    with caller.undone_on_failure():
        notices = await session.notices.take(most_bytes=most_bytes, caller=caller)
        if not notices:
            return None
        if session.settings.tools == "bg":
            return await bg.results(session, notices, most_bytes)
        return Answer("\n\n".join(wording.notice(notice, reach) for notice in notices), notices=notices)


async def _handle(session: Session, asked: Parameters, caller: Caller, reach: Reach) -> Answer:
    match asked:
        case Start():
            result = await session.start(**asdict(asked), caller=caller)
            return Answer(wording.result(result, reach, wording.start_advice(result, reach)), result)
        case Read() | Write():
            method = session.read if isinstance(asked, Read) else session.write
            result = await method(**asdict(asked), caller=caller)
            return Answer(wording.result(result, reach), result)
        case Stop():
            outcomes = await session.stop(*asked.ids, grace_ms=asked.grace_ms, caller=caller)
            return Answer("\n".join(map(wording.stopped, outcomes)), outcomes)
        case BgStart():
            return await bg.start(session, asked, caller, reach)
        case BgStatus():
            return await bg.status(session, asked, caller)
        case BgKill():
            return await bg.kill(session, asked, caller)
        case BgList():
            return bg.listing(session)
        case _:
            terminals = session.list()
            return Answer(wording.listing(terminals), terminals)


def _with_notices(answer: str, notices: str) -> str:
    """The answer keeps its first line and, if it has one, its cursor as the last."""
    head, _, last = answer.rpartition("\n")
    if last.startswith("cursor "):
        return f"{head}\n\n{notices}\n\n{answer.split(maxsplit=1)[0]} {last}"
    return f"{answer}\n\n{notices}"
