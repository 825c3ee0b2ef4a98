"""The capability in the real pydantic-ai, with a scripted FunctionModel."""

import asyncio
import inspect
import json
import warnings

import pytest
from pydantic_ai import Agent, DeferredToolRequests
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from support.agent import GATE, alive, number_after, open_gate, soon

from bgterm import Session
from bgterm.hosts.pydantic_ai import NoticePart, Terminals, UndeliveredWarning

JOB = f"{GATE}; echo result=$((6 * 7)); exit 3"
RESULT = "result=42"


class Model:
    """Each step is a part, or a function that returns one. `seen` has the text of every request."""

    def __init__(self, *steps):
        self.steps, self.seen = iter(steps), []

    def agent(self, session=None, **options):
        model = FunctionModel(self.respond, stream_function=self.stream)
        return Agent(model, capabilities=[Terminals(session)], **options)

    async def respond(self, messages, info):
        self.info = info
        self.seen.append("\n".join(str(getattr(part, "content", "")) for m in messages for part in m.parts))
        step = next(self.steps, TextPart("done"))
        step = step() if callable(step) else step
        return ModelResponse(parts=[await step if inspect.isawaitable(step) else step])

    async def stream(self, messages, info):
        (part,) = (await self.respond(messages, info)).parts
        is_text = isinstance(part, TextPart)
        yield part.content if is_text else {0: DeltaToolCall(part.tool_name, json.dumps(part.args))}

    @property
    def counts(self):
        return [text.count(RESULT) for text in self.seen]


def start(command=JOB, **more):
    return ToolCallPart("start_terminal", {"command": command, "wait_ms": 0} | more)


def then_open_gate():
    asyncio.get_running_loop().call_later(0.2, open_gate)
    return TextPart("waiting")


async def finish_job(session, part=None):
    open_gate()
    await session.notices.wait()
    return part


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        warnings.simplefilter("error", UndeliveredWarning)
        yield


@pytest.fixture
async def session():
    async with Session() as session:
        yield session


async def by_run(agent):
    await agent.run("go")


async def by_handler(agent):
    async def drain(_, events):
        async for _ in events:
            pass

    await agent.run("go", event_stream_handler=drain)


async def by_events(agent):
    async with agent.run_stream_events("go") as events:
        async for _ in events:
            pass


async def by_iter(agent):
    async with agent.iter("go") as run:
        async for _ in run:
            pass


async def by_stream(agent):
    async with agent.run_stream("go") as result:
        return await result.get_output()


@pytest.mark.parametrize("drive", [by_run, by_handler, by_events, by_iter])
async def test_a_held_job_keeps_the_run_open(drive):
    model = Model(start(hold=True), then_open_gate)
    await drive(model.agent())
    assert model.counts == [0, 0, 1] and "cannot hold" not in model.seen[1]


async def test_a_hold_puts_off_a_structured_output():
    early, final = (ToolCallPart("final_result", {"response": number}) for number in (0, 42))
    model = Model(start(hold=True), lambda: then_open_gate() and early, final)
    assert (await model.agent(output_type=int).run("go")).output == 42
    assert model.counts == [0, 0, 1]


@pytest.mark.parametrize("drive", [by_run, by_stream])
async def test_a_notice_arrives_mid_run_after_the_application_s_own_tool(session, drive):
    model = Model(start(), lambda: finish_job(session, ToolCallPart("other", {})), ToolCallPart("other", {}))
    agent = model.agent(session)
    agent.tool_plain(lambda: "fine", name="other")
    await drive(agent)
    assert model.counts == [0, 0, 1, 1]


async def test_an_idle_application_is_woken_and_the_next_run_has_the_result(session):
    model = Model(start())
    agent = model.agent(session)
    first = await agent.run("go")
    await finish_job(session)
    second = await agent.run("news", message_history=first.all_messages())
    await agent.run("again", message_history=second.all_messages())
    assert model.counts == [0, 0, 1, 1]
    assert any(isinstance(part, NoticePart) for message in second.new_messages() for part in message.parts)


async def test_cancelling_a_held_run_ends_the_hold_and_loses_nothing(session):
    model = Model(start(hold=True))
    agent = model.agent(session)
    run = asyncio.create_task(agent.run("go"))
    await soon(lambda: len(model.seen) == 2)
    run.cancel()
    await asyncio.wait([run])
    await agent.run("not held")
    await finish_job(session)
    await agent.run("news")
    assert model.counts == [0, 0, 0, 1]


async def test_a_result_that_a_failed_request_carried_is_delivered_again(session):
    def outage():
        raise ConnectionError

    model = Model(start("echo result=$((6 * 7))", until="exit", wait_ms=30_000), outage)
    agent = model.agent(session)
    with pytest.raises(ConnectionError):
        await agent.run("go")
    await agent.run("retry")
    await agent.run("later")
    assert model.counts[2:] == [1, 0]


async def test_run_stream_tells_the_model_to_wait_and_warns_if_it_does_not():
    model = Model(start(hold=True), then_open_gate)
    with pytest.warns(UndeliveredWarning, match=RESULT):
        assert await by_stream(model.agent()) == "waiting"
    assert "cannot hold" in model.seen[1]


async def test_run_stream_leaves_a_result_for_the_session_s_next_run(session):
    model = Model(start(hold=True), lambda: finish_job(session, TextPart("too early")))
    agent = model.agent(session)
    for _ in range(3):
        await by_stream(agent)
    assert model.counts == [0, 0, 1, 0]


async def test_a_pause_for_approval_is_not_held_and_warns_of_what_it_stops():
    model = Model(start(hold=True), ToolCallPart("risky", {}))
    agent = model.agent(output_type=[str, DeferredToolRequests])
    agent.tool_plain(lambda: "fine", name="risky", requires_approval=True)
    with pytest.warns(UndeliveredWarning, match="Stopped while held:\nterm-1"):
        assert isinstance((await agent.run("go")).output, DeferredToolRequests)


async def test_a_run_s_own_terminals_stop_with_it():
    model = Model(start("echo pid=$$.; sleep 300", pattern=r"pid=\d+\.", wait_ms=30_000))
    await model.agent().run("go")
    assert not alive(number_after("pid=", model.seen[1]))
    assert len(model.info.function_tools) == 5 and "Never poll" in model.info.instructions


async def test_bad_calls_are_answered_and_use_up_no_retries():
    model = Model(*[ToolCallPart("read_terminal", {"id": "term-9"})] * 4, start(command=5))
    await model.agent().run("go")
    assert model.seen[-1].count("Unknown terminal id") == 4 and "Expected `str`" in model.seen[-1]
