"""`/term` and `/ps` as text: what the person typed in, one message out."""

from bgterm.caller import Caller, Role
from bgterm.errors import BadCall
from bgterm.session import Session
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
            # Stopping as the model does sends it no notice.
            outcomes = await session.stop(*rest.replace(",", " ").split(), caller=Caller(Role.MODEL))
            return "\n".join(map(wording.stopped, outcomes))
    raise BadCall(_USAGE)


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
