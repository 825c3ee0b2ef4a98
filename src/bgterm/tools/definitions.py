"""The tools as a model sees them. Every host derives its own from here; nothing here needs the engine."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from bgterm.errors import BadCall

NO_TERMINALS = "No terminals."

Id = Annotated[str, Meta(description="Terminal id.")]
Cursor = Annotated[int, Meta(description="Show only what follows this cursor from an earlier answer.")]
WorkingDir = Annotated[str, Meta(description="Folder to run in. Default: the current one.")]
Until = Annotated[
    Literal["exit", "port", "quiet"],
    Meta(description="Wait until it exits, listens on a TCP port, or its output pauses."),
]
Pattern = Annotated[str, Meta(description="Wait until new output matches this regex (RE2).")]


class Parameters(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Start(Parameters, frozen=True):
    command: Annotated[str, Meta(description="Shell command. Needs no trailing & or nohup.")]
    title: Annotated[str, Meta(description="Short label for the user.")] | None = None
    working_dir: WorkingDir | None = None
    env: Annotated[dict[str, str], Meta(description="Extra environment variables.")] | None = None
    pty: Annotated[bool, Meta(description="False: pipes, no input, stdout and stderr apart.")] = True
    hold: Annotated[
        bool, Meta(description="Keep the run open until it ends. For finite jobs, never servers.")
    ] = False
    notify: Annotated[str, Meta(description="Send a notice when a line matches this regex.")] | None = None
    wait_ms: (
        Annotated[int, Meta(description="Longest wait. Default 1000, or 55000 with until or pattern.")] | None
    ) = None
    until: Until | None = None
    pattern: Pattern | None = None


class Read(Parameters, frozen=True):
    id: Id
    cursor: Cursor | None = None
    grep: Annotated[str, Meta(description="Search all kept output for this regex.")] | None = None
    stream: (
        Annotated[Literal["stdout", "stderr"], Meta(description="One stream of a pipe terminal.")] | None
    ) = None
    wait_ms: (
        Annotated[int, Meta(description="Longest wait. Default 0, or 55000 with until or pattern.")] | None
    ) = None
    until: Until | None = None
    pattern: Pattern | None = None


class Write(Parameters, frozen=True):
    id: Id
    input: Annotated[str, Meta(description="Text, typed literally.")] = ""
    press_enter: Annotated[bool, Meta(description="Press Enter after input.")] = False
    keys: Annotated[
        tuple[str, ...], Meta(description="Keys pressed after input, such as down, enter, escape, ctrl+c.")
    ] = ()
    cursor: Cursor | None = None
    wait_ms: (
        Annotated[int, Meta(description="Longest wait. Default 5000, or 55000 with until or pattern.")] | None
    ) = None
    until: Until | None = None
    pattern: Pattern | None = None


class List(Parameters, frozen=True):
    pass


class Stop(Parameters, frozen=True):
    ids: Annotated[tuple[str, ...], Meta(description="Terminal ids.")]
    grace_ms: Annotated[int, Meta(description="Time from SIGTERM to SIGKILL. Default 2000.")] | None = None


class BgStart(Parameters, frozen=True):
    command: Annotated[str, Meta(description="Shell command. It gets no input.")]
    title: Annotated[str, Meta(description="Short label for the user.")]
    working_dir: WorkingDir | None = None


class BgStatus(Parameters, frozen=True):
    id: Id


class BgList(Parameters, frozen=True):
    pass


class BgKill(Parameters, frozen=True):
    ids: Annotated[tuple[str, ...], Meta(description="Terminal ids.")]


class Tool(Struct, frozen=True):
    name: str
    parameters: type[Parameters]
    summary: str
    details: str = ""
    read_only: bool = False
    runs_code: bool = False
    """It hands the model a shell, so it is off where the host's own shell tool is, and never pre-approved."""

    def description(self, shell: str = "bash") -> str:
        return f"{self.summary} {self.details}".strip().format(shell=shell)

    def schema(self) -> dict[str, Any]:
        """A flat JSON Schema: the form that every provider accepts, in few characters."""
        (whole,) = msgspec.json.schema(self.parameters)["$defs"].values()
        schema = {
            "type": "object",
            "properties": {name: _flat(of) for name, of in whole["properties"].items()},
        }
        return schema | {"required": whole["required"]} if whole.get("required") else schema

    def parse(self, arguments: Mapping[str, Any]) -> Parameters:
        # Some models send null for what they mean to leave out.
        given = {name: value for name, value in arguments.items() if value is not None}
        for choice in given.keys() & {"until", "stream"}:
            given[choice] = str(given[choice]).strip().lower()
        try:
            return msgspec.convert(given, self.parameters, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            cause = str(error).replace("`$.", "`").replace(" | null`", "`")[:300]
            takes = ", ".join(_signature(name, of) for name, of in self.schema()["properties"].items())
            raise BadCall(f"{cause}. {self.name} takes {takes or 'no parameters'}.") from None


def _flat(schema: dict[str, Any]) -> dict[str, Any]:
    flat = {key: value for key, value in schema.items() if key != "anyOf" and (key != "default" or value)}
    flat |= next((option for option in schema.get("anyOf", ()) if option != {"type": "null"}), {})
    return {"type": "string"} | flat


def _signature(name: str, schema: dict[str, Any]) -> str:
    return f"{name} ({'|'.join(schema.get('enum', [schema['type']]))})"


class ToolSet(Struct, frozen=True):
    tools: tuple[Tool, ...]
    guidelines: tuple[str, ...]
    message_type: str
    """The name under which a host shows this set's notices."""

    def find(self, name: str) -> Tool:
        for tool in self.tools:
            if tool.name == name:
                return tool
        raise BadCall(
            f"Unknown tool {name[:40]!r}. The tools are {', '.join(tool.name for tool in self.tools)}."
        )


TERMINAL_TOOLS = ToolSet(
    (
        Tool(
            "start_terminal",
            Start,
            "Run a long or interactive {shell} command in a background terminal.",
            "Returns when it exits, asks for input or listens on a port, or as until or pattern say. "
            "Its ending is reported once, so do not poll. "
            "For containers and remote processes, wait with pattern.",
            runs_code=True,
        ),
        Tool(
            "read_terminal",
            Read,
            "Read, search or wait on a terminal.",
            "Long output comes as a digest with its first errors. A read that waits shows only what is new, "
            "and also returns at exit or at a prompt.",
            read_only=True,
        ),
        Tool(
            "write_terminal",
            Write,
            "Type into a terminal and get the response.",
            "Returns when the program asks again or exits.",
            runs_code=True,
        ),
        Tool("list_terminals", List, "List terminals and their state.", read_only=True),
        Tool("stop_terminal", Stop, "Stop terminals and every process they started."),
    ),
    (
        "Use start_terminal for servers, watchers, REPLs, prompts and long builds or tests; run quick "
        "commands in the ordinary shell.",
        "Never poll or sleep for a terminal: wait with until or pattern, or go on: its ending is reported.",
        "Stop terminals by id with stop_terminal, never with kill or pkill.",
    ),
    "terminal-notice",
)

BG_TOOLS = ToolSet(
    (
        Tool(
            "bg_start",
            BgStart,
            "Start a long-lived {shell} command in the background.",
            "Returns at once. The command gets no input. Its result is delivered once when it ends.",
            runs_code=True,
        ),
        Tool(
            "bg_status",
            BgStatus,
            "Show a background terminal's state and the tail of its stdout and stderr.",
            "Does not wait.",
            read_only=True,
        ),
        Tool("bg_list", BgList, "List background terminals, running and ended.", read_only=True),
        Tool("bg_kill", BgKill, "Stop background terminals and every process they started."),
    ),
    (
        "Use bg_start for servers, watchers and long jobs that need no input; run quick commands in the "
        "ordinary shell.",
        "Do not poll bg_status: a terminal's result arrives by itself when it ends.",
        "Stop terminals by id with bg_kill, never with kill or pkill.",
    ),
    "background-terminal-result",
)

TOOL_SETS = {"terminal": TERMINAL_TOOLS, "bg": BG_TOOLS}
