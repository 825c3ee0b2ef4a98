"""A pydantic-ai agent that starts a job, ends its turn, and is given the result.

The model is scripted, so that this runs with no key. Put a model's name in its place.
"""

from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from bgterm.hosts.pydantic_ai import Terminals


def scripted(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    if len(messages) == 1:
        job = {"command": "sleep 0.5; echo $((6 * 7)) passed", "hold": True, "wait_ms": 0}
        return ModelResponse([ToolCallPart("start_terminal", job)])
    passed = "42 passed" in str(messages[-1])
    return ModelResponse([TextPart("All 42 tests passed." if passed else "The tests are running.")])


agent = Agent(FunctionModel(scripted), capabilities=[Terminals()])
print(agent.run_sync("Run the tests.").output)
