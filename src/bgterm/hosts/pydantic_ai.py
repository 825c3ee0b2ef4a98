"""Background terminals for a pydantic-ai agent: `Agent(model, capabilities=[Terminals()])`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_ai import Agent, AgentRunResult, DeferredToolRequests, FunctionToolset, RunContext, Tool
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    NodeResult,
    WrapNodeRunHandler,
    WrapRunHandler,
)
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import DataCapabilityPart, ModelResponse, ToolResultSource
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.output import PendingModelResponse
from pydantic_ai.tools import ToolAnnotations
from pydantic_graph import End

from bgterm.caller import Caller
from bgterm.errors import BadCall
from bgterm.results import State
from bgterm.session.session import Session
from bgterm.tools import definitions, wording
from bgterm.tools.answer import Reach
from bgterm.tools.calling import call, deliver

__all__ = ["NoticePart", "Terminals", "UndeliveredWarning"]


@dataclass(kw_only=True)
class NoticePart(DataCapabilityPart[str], namespace="bgterm", tag="notice"):
    """Notices in the message history. The model gets them as data, with nobody's authority."""


class UndeliveredWarning(UserWarning):
    """A run ended, and its session with it, before the model had a result. The message has the result."""


@dataclass
class Terminals(AbstractCapability[Any]):
    """Supplies the tools, delivers notices before each model request, and holds the run open.

    With no session, each run has its own, which stops every terminal when the run ends. With one,
    terminals and undelivered notices carry over to the next run. Give each conversation its own.
    """

    session: Session | None = None

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        return _Run(self.session or Session(), owned=self.session is None)


class _Run(AbstractCapability[Any]):
    def __init__(self, session: Session, owned: bool) -> None:
        self._session = session
        self._owned = owned
        self._tools = definitions.TOOL_SETS[session.settings.tools]
        self._unread = Caller()
        """Holds all that was used up since the model last answered."""
        self._inside_step = False
        self._reach = Reach.PUSH

    def get_instructions(self) -> str:
        return " ".join(self._tools.guidelines)

    def get_toolset(self) -> FunctionToolset[Any]:
        shell = os.path.basename(self._session.shell[0])
        return FunctionToolset(
            [
                Tool.from_schema(
                    self._function(tool),
                    tool.name,
                    tool.description(shell),
                    tool.schema(),
                    annotations=ToolAnnotations(
                        read_only=tool.read_only, destructive=not tool.read_only, open_world=tool.runs_code
                    ),
                )
                for tool in self._tools.tools
            ]
        )

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
            if self._owned:
                await self._warn_of_losses()
            return result
        except BaseException:
            self._unread.undo()
            self._session.notices.release_holds()
            raise
        finally:
            if self._owned:
                await self._session.close()

    async def wrap_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], handler: WrapNodeRunHandler[Any]
    ) -> NodeResult[Any]:
        self._inside_step = True
        try:
            return await handler(node)
        finally:
            self._inside_step = False

    async def before_node_run(self, ctx: RunContext[Any], *, node: AgentNode[Any]) -> AgentNode[Any]:
        if not self._inside_step:
            # Only `run_stream` calls this outside the wrapper. Its output is final, so nothing can hold.
            self._reach = Reach.RIDE
        if Agent.is_model_request_node(node):
            await self._enqueue_notices(ctx)
        return node

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        self._unread = Caller()
        return response

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: AgentNode[Any], result: NodeResult[Any]
    ) -> NodeResult[Any]:
        if not isinstance(result, End) or self._reach is not Reach.PUSH:
            return result
        if not isinstance(result.data.output, DeferredToolRequests | PendingModelResponse):
            # A queued message turns the end into one more request.
            while await self._session.notices.hold() and not await self._enqueue_notices(ctx):
                pass
        return result

    def _function(self, tool: definitions.Tool) -> Callable[..., Any]:
        async def function(**arguments: Any) -> str:
            try:
                return (await call(self._session, tool, arguments, self._unread.branch(), self._reach)).text
            except BadCall as error:
                raise ToolFailed(str(error)) from None

        return function

    async def _enqueue_notices(self, ctx: RunContext[Any]) -> bool:
        if answer := await deliver(self._session, self._unread.branch(), self._reach):
            source = ToolResultSource(tool_name=self._tools.tools[0].name)
            ctx.enqueue(NoticePart(content=answer.text, source=source))
        return answer is not None

    async def _warn_of_losses(self) -> None:
        """`run_stream`, or a pause for approval, ends a run whatever is held or pending."""
        notices, losses = self._session.notices, []
        # A held job is let finish after `run_stream`, but keeps no approval waiting.
        while notices.ready or (self._reach is Reach.RIDE and await notices.hold()):
            if answer := await deliver(self._session, Caller(), self._reach):
                losses.append(answer.text)
        if held := [info for info in self._session.list() if info.hold and info.state is State.RUNNING]:
            losses.append(f"Stopped while held:\n{wording.listing(held)}")
        if losses:
            advice = "The run ended before the model had this. With Terminals(session), the next run gets it."
            warnings.warn("\n".join([advice, *losses]), UndeliveredWarning, stacklevel=1)
