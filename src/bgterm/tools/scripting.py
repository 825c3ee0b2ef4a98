"""The read-only tools' answers as data, for a script that the model writes."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from bgterm.results import Info, Result, State
from bgterm.tools.answer import Answer
from bgterm.tools.definitions import List, Read, Tool


class Summary(Struct, frozen=True):
    id: str
    title: str
    command: str
    state: Annotated[str, Meta(extra_json_schema={"enum": [state.value for state in State]})]
    exit_code: int | None
    signal: str | None
    waiting: Annotated[bool, Meta(description="It waits for input.")]
    seconds: float


class Reading(Summary, frozen=True):
    output: str
    complete: Annotated[bool, Meta(description="False if output marks a cut, or more follows the cursor.")]
    cursor: int


class Listing(Struct, frozen=True):
    terminals: tuple[Summary, ...]


def schema(tool: Tool) -> dict[str, Any] | None:
    """None for a tool that scripts cannot call."""
    kinds: dict[type, type] = {Read: Reading, List: Listing}
    if not (kind := kinds.get(tool.parameters)):
        return None
    whole: dict[str, Any] = msgspec.json.schema(kind)["$defs"]
    if kind is Listing:
        whole["Listing"]["properties"]["terminals"]["items"] = whole["Summary"]
    return dict(whole[kind.__name__])


def data(tool: Tool, answer: Answer) -> Reading | Listing | None:
    if isinstance(result := answer.value, Result):
        output = result.output
        summary = msgspec.structs.asdict(_summary(result.terminal))
        return Reading(**summary, output=output.text, complete=output.complete, cursor=output.cursor)
    if tool.parameters is List:
        return Listing(tuple(_summary(info) for info in result or () if isinstance(info, Info)))
    return None


def _summary(info: Info) -> Summary:
    state, waiting = info.state.value, info.prompt is not None
    return Summary(
        info.id, info.title, info.command, state, info.exit_code, info.signal, waiting, info.seconds
    )
