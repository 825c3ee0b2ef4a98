"""The MCP server, on the official SDK."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from itertools import count
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from bgterm import __version__
from bgterm.caller import Caller
from bgterm.errors import BadCall
from bgterm.hosts.control import Control
from bgterm.hosts.wire import Receipts
from bgterm.process.shell import default_shell
from bgterm.session import Session
from bgterm.settings import Settings
from bgterm.tools.answer import Reach
from bgterm.tools.calling import call
from bgterm.tools.definitions import TOOL_SETS, Tool

_PROGRESS_EVERY = 2.0

Context = ServerRequestContext[Any]


class McpHost:
    def __init__(self, settings: Settings, cleanup: AsyncExitStack) -> None:
        self._settings = settings
        self._cleanup = cleanup
        self._tools = TOOL_SETS[settings.tools]
        self._sessions: dict[str, Session] = {}
        self._receipts = Receipts()
        self.server: Server[Any] = Server(
            "bgterm",
            version=__version__,
            instructions=" ".join(self._tools.guidelines),
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self.server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, self._cancelled
        )

    async def _list_tools(self, _: Context, __: object) -> types.ListToolsResult:
        shell = os.path.basename(default_shell(self._settings.shell)[0])
        return types.ListToolsResult(tools=[_declare(tool, shell) for tool in self._tools.tools])

    async def _call_tool(
        self, context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult:
        caller = Caller(max_wait_ms=self._settings.mcp_max_wait_ms)
        reporting = asyncio.create_task(_report_progress(context.session.report_progress))
        try:
            tool = self._tools.find(request.name)
            session = await self._session_of(context)
            text = (await call(session, tool, request.arguments or {}, caller, Reach.RIDE)).text
        except BadCall as error:
            return _text(str(error), is_error=True)
        finally:
            reporting.cancel()
        self._receipts.keep(str(context.request_id), caller)
        return _text(text)

    async def _cancelled(self, _: Context, notification: types.CancelledNotificationParams) -> None:
        self._receipts.undo(str(notification.request_id))

    async def _session_of(self, context: Context) -> Session:
        """One server may serve several threads of its client, and each has its own terminals."""
        thread = str(dict(context.meta or {}).get("threadId", ""))
        if thread not in self._sessions:
            session = self._sessions[thread] = Session(self._settings)
            number = f"-{len(self._sessions)}" if len(self._sessions) > 1 else ""
            control = Control(session, f"mcp-{os.getpid()}{number}", "mcp", os.getcwd())
            self._cleanup.callback(control.close)
            # The tools work without the socket, as when the home folder is read-only.
            with suppress(OSError):
                await control.open()
        return self._sessions[thread]

    async def close(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))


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


async def serve(settings: Settings) -> None:
    async with AsyncExitStack() as cleanup:
        host = McpHost(settings, cleanup)
        cleanup.push_async_callback(host.close)
        async with stdio_server() as (incoming, outgoing):
            await host.server.run(incoming, outgoing, host.server.create_initialization_options())


def main() -> None:
    asyncio.run(serve(Settings.load()))
