"""An idle model is woken for news of what an ended terminal left running."""

import asyncio

from support.agent import GATE, open_gate, output_of

from bgterm.caller import Caller, Role
from bgterm.hosts.hooks import Conversation


def resting(agent):
    conversation = Conversation(agent.session)
    conversation.resting()
    return asyncio.create_task(conversation.until_due())


async def test_for_a_last_match_that_the_interval_holds_back(open_agent):
    agent = await open_agent(notify_interval_ms=1000)
    await agent.start_terminal(
        command=f"echo crash 1; ({GATE}; echo crash 2) &", notify="crash", until="exit"
    )
    woken = resting(agent)
    open_gate()
    assert await woken and output_of(await agent.pending()) == "crash 2"
    assert not await resting(agent)


async def test_for_the_persons_stop(agent):
    await agent.start_terminal(command="sleep 300 &", until="exit")
    woken = resting(agent)
    await agent.stop_terminal(Caller(Role.PERSON), ids=["term-1"])
    assert await woken and "The user has stopped" in await agent.pending()
    assert not await resting(agent)


async def test_but_not_for_half_a_line(agent):
    command = f"printf 'tests: 0'; ({GATE}; echo 7 failed) &"
    await agent.start_terminal(command=command, notify="tests: 0$", until="exit")
    assert agent.last.value.notified.count == 0
    open_gate()
    assert not await resting(agent)
