"""The MCP server, on the official SDK."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from itertools import count
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from bgterm import __version__
from bgterm.caller import Caller
from bgterm.errors import BadCall
from bgterm.hosts.claude import hook as claude_hook
from bgterm.hosts.claude.server import Claude
from bgterm.hosts.codex.config import HOOK_TOOL
from bgterm.hosts.codex.threads import PLACE, Codex, Thread
from bgterm.hosts.control import Control
from bgterm.hosts.hooks import Conversation
from bgterm.hosts.wire import Receipts
from bgterm.process.shell import default_shell
from bgterm.process.standard_streams import take_standard_streams
from bgterm.session.session import Session
from bgterm.settings import Settings
from bgterm.tools.calling import call
from bgterm.tools.definitions import TOOL_SETS, BgStart, Start, Tool

_PROGRESS_EVERY = 2.0

Context = ServerRequestContext[Any]


class _Lease(types.RequestParams):
    lease_id: str


class _CodexServer(Server[Any]):
    def get_capabilities(self, *arguments: Any, **options: Any) -> types.ServerCapabilities:
        capabilities = super().get_capabilities(*arguments, **options)
        return capabilities.model_copy(update={"experimental": {PLACE: {}}})


class McpHost:
    """One server may serve several threads of its client, and each has its own terminals."""

    def __init__(self, host: str | None) -> None:
        codex = Codex() if host == "codex" else None
        if codex:
            os.environ.update(codex.own_settings() | dict(os.environ))
        self._bad_settings: BadCall | None = None
        try:
            settings = Settings.load()
        except BadCall as error:
            if not codex:
                raise
            # Codex does not start without this server, and would not show why it had failed.
            settings, self._bad_settings = Settings(), error
        self._settings = settings
        self._host = host or "mcp"
        self._codex = codex
        # `bgterm install` has raised a named host's timeout.
        self._max_wait_ms = settings.max_wait_ms if host else settings.mcp_max_wait_ms
        self._tools = TOOL_SETS[settings.tools]
        self._conversations: dict[str, Conversation] = {}
        self._controls: dict[str, Control] = {}
        self._numbers = count(1)
        self._receipts = Receipts()
        self.server: Server[Any] = (_CodexServer if codex else Server)(
            "bgterm",
            version=__version__,
            instructions=" ".join(self._tools.guidelines),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self.server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancelled
        )
        if codex:
            # Without leases, Codex would not say when one of the threads that share this server is gone.
            self.server.extensions["codex/connection-lease"] = {}
            self.server.add_request_handler("codex/connection/open", _Lease, self._lease_opened)
            self.server.add_request_handler("codex/connection/release", _Lease, self._lease_released)

    async def open(self) -> None:
        if self._host == "claude":
            claude = self._conversations[""] = Claude(Session(self._settings))
            await self._publish("", claude_hook.session_name())
            self._controls[""].handlers |= claude.handlers

    async def close(self) -> None:
        await asyncio.gather(*map(self._end, list(self._conversations)))

    async def _list_tools(self, _: Context, __: object) -> types.ListToolsResult:
        shell = os.path.basename(default_shell(self._settings.shell)[0])
        return types.ListToolsResult(tools=[_declare(tool, shell) for tool in self._tools.tools])

    async def _call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        meta = dict(context.meta or {})
        thread = str(meta.get("threadId", ""))
        conversation, arguments = self._conversation(thread), request.arguments or {}
        in_codex = conversation if isinstance(conversation, Thread) else None
        conversation.note_call(meta)
        caller = Caller(cwd=conversation.cwd, max_wait_ms=self._max_wait_ms)
        reporting = asyncio.create_task(_report_progress(context.session.report_progress))
        try:
            if in_codex and request.name == HOOK_TOOL:
                text = await in_codex.hook(arguments, caller)
            elif self._bad_settings:
                raise BadCall(f"{self._bad_settings}. The user has to correct that and restart Codex.")
            else:
                tool = self._tools.find(request.name)
                if in_codex and tool.parameters in (Start, BgStart):
                    caller.env = in_codex.codex.environment(conversation.cwd)
                await self._publish(thread)
                text = (await call(conversation.session, tool, arguments, caller, conversation.reach)).text
                conversation.note_answer(text, caller)
        except BadCall as error:
            return _text(str(error), is_error=True)
        finally:
            reporting.cancel()
        self._receipts.keep(str(context.request_id), caller)
        return _text(text)

    async def _cancelled(self, _: Context, notification: types.CancelledNotificationParams) -> None:
        self._receipts.undo(str(notification.request_id))

    async def _lease_opened(self, _: Context, __: _Lease) -> types.EmptyResult:
        return types.EmptyResult()

    async def _lease_released(self, _: Context, lease: _Lease) -> types.EmptyResult:
        threads = [
            id
            for id, each in self._conversations.items()
            if isinstance(each, Thread) and each.lease == lease.lease_id
        ]
        await asyncio.gather(*map(self._end, threads))
        return types.EmptyResult()

    def _conversation(self, thread: str) -> Conversation:
        if thread not in self._conversations:
            session = Session(self._settings)
            self._conversations[thread] = (
                Thread(session, thread, self._codex) if self._codex else Conversation(session)
            )
        return self._conversations[thread]

    async def _publish(self, thread: str, name: str | None = None) -> None:
        """Let `bgterm ps` and the shell commands find this thread's terminals."""
        if thread in self._controls:
            return
        conversation, number = self._conversation(thread), next(self._numbers)
        name = name or f"{self._host}-{os.getpid()}" + (f"-{number}" if number > 1 else "")
        control = Control(conversation.session, name, self._host, conversation.cwd or os.getcwd())
        self._controls[thread] = control
        await control.offer()

    async def _end(self, thread: str) -> None:
        control = self._controls.pop(thread, None)
        try:
            await self._conversations.pop(thread).session.close()
        finally:
            if control:
                control.close()


def _declare(tool: Tool, shell: str) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
    if not tool.read_only:
        hints = types.ToolAnnotations(
            read_only_hint=False, destructive_hint=True, open_world_hint=tool.runs_code
        )
    return types.Tool(
        name=tool.name, description=tool.description(shell), input_schema=tool.schema(), annotations=hints
    )


def _text(text: str, is_error: bool = False) -> types.CallToolResult:
    # Text only: given structured content too, Codex shows that instead.
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)


async def _report_progress(report: Callable[[float, None, str], Awaitable[None]]) -> None:
    for waited in count(_PROGRESS_EVERY, _PROGRESS_EVERY):
        await asyncio.sleep(_PROGRESS_EVERY)
        await report(waited, None, f"waiting, {waited:.0f}s")


class _Lines:
    """Standard streams for the SDK, whose own pass each line through three worker threads."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer
        writer.transport.set_write_buffer_limits(0)  # so that a flush leaves nothing behind

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()


async def serve(host: McpHost) -> None:
    try:
        await host.open()
        # An event loop cannot write to a file, and would leave a person's terminal non-blocking.
        piped = not (sys.stdout.seekable() or sys.stdin.isatty())
        lines: Any = _Lines(*await take_standard_streams(sys.maxsize)) if piped else None
        async with stdio_server(lines, lines) as (incoming, outgoing):
            await host.server.run(incoming, outgoing, host.server.create_initialization_options())
    finally:
        await host.close()


def main(host: str | None = None) -> None:
    # The SDK's reader thread would outlast a KeyboardInterrupt. The keepers clean up, as after any signal.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(serve(McpHost(host)))
