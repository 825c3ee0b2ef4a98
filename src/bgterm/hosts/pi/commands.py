"""`/term` and `/ps` as text: what the person typed in, one message out."""

import asyncio

from msgspec.structs import replace

from bgterm.caller import Caller, Role
from bgterm.errors import BadCall
from bgterm.results import State
from bgterm.session.session import Session
from bgterm.tools import bg, wording

SUBCOMMANDS = {
    "list": "Show the terminals",
    "start": "Run a command in a terminal of your own",
    "stop": "Stop terminals by id",
}
_USAGE = "Use /term list, /term start <command> or /term stop <id> [id...]."


async def run(session: Session, line: str, caller: Caller) -> str:
    verb, rest = [*line.split(maxsplit=1), "", ""][:2]
    match verb.lower(), bool(rest):
        case "" | "list", False:
            if session.settings.tools == "bg" or not session.terminals():
                return bg.listing(session).text
            return wording.listing(session.list())
        case "start", True:
            info = (await session.start(rest, wait_ms=0, caller=caller)).terminal
            if info.error:
                raise BadCall(f"{info.id} {wording.state(info)}")
            return f"Started {info.id} {wording.quoted(info.title)} (pid {info.pid}). /ps shows it."
        case "stop", True:
            named = (session.roster.recall(id).terminal.id for id in rest.replace(",", " ").split())
            if ids := dict.fromkeys(named):
                return "\n".join(await asyncio.gather(*(_stop(session, id) for id in ids)))
    raise BadCall(_USAGE)


async def _stop(session: Session, id: str) -> str:
    """Stopping as the model does sends it no notice. An ending that came by itself is still owed."""
    as_model = Caller(Role.MODEL)
    (outcome,) = await session.stop(id, caller=as_model)
    if not (outcome.was_running and outcome.terminal.state is State.KILLED):
        as_model.undo()
    return wording.stopped(replace(outcome, output=None))


def complete(session: Session, line: str) -> list[dict[str, str]]:
    """Pi's completion items for the ids of `stop`. Each value replaces the whole line."""
    head, _, begun = line.rpartition(" ")
    words = head.lower().split()
    if words[:1] != ["stop"]:
        return []
    return [
        {"value": f"{head} {info.id}", "label": info.id, "description": info.title}
        for info in (terminal.info() for terminal in session.terminals() if not terminal.empty)
        if info.id.startswith(begun) and info.id != begun and info.id not in words
    ]
