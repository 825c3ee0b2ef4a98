"""Starts, reads, writes, stops, cancellations, pruning and shutdown in any order, on real processes."""

import asyncio
import os
from collections import Counter
from contextlib import suppress

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from msgspec.structs import replace
from support.agent import alive

from bgterm import BadCall, Result, Session, Settings, State, Topic
from bgterm.caller import Caller, Role

RUNNING, TRACKED = 3, 4

COMMANDS = st.sampled_from(["true", "exit 3", "sleep 0.01", "read a", "sleep 300", "sleep 300 & exit 4"])
ROLES = st.sampled_from([Role.MODEL, Role.MODEL, Role.SCRIPT, Role.PERSON])
WAITS = st.sampled_from([0, 5, 30])
PICKS = st.integers(0, 5)
FATES = st.sampled_from(["arrives", "arrives", "cancelled", "cancelled late"])


class AnyOrder(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.runner = asyncio.Runner()
        self.session = Session(
            replace(Settings.load(), max_running=RUNNING, max_tracked=TRACKED, grace_ms=50)
        )
        self.calls = []
        self.pids = {}
        self.answered = set()
        self.noticed = Counter()
        self.closed = False

    def call(self, method, role, fate, *arguments, **options):
        """The call runs on while later rules do."""
        caller = Caller(role)

        async def calling():
            with suppress(BadCall):
                outcome = await method(*arguments, caller=caller, **options)
                if fate == "cancelled late":
                    caller.undo()
                elif role is Role.MODEL and not options.get("grep"):
                    for each in [outcome] if isinstance(outcome, Result) else outcome:
                        if each.terminal.state is not State.RUNNING:
                            self.answered.add(each.terminal.id)

        task = self.runner.get_loop().create_task(calling())
        self.calls.append(task)
        self.runner.run(asyncio.sleep(0))
        if fate == "cancelled":
            task.cancel()

    def id(self, pick):
        return f"term-{self.session.roster.next_number - 1 - pick}"

    @rule(command=COMMANDS, pty=st.booleans(), wait_ms=WAITS, fate=FATES)
    def start(self, command, pty, wait_ms, fate):
        self.call(self.session.start, Role.MODEL, fate, command, pty=pty, until="exit", wait_ms=wait_ms)

    @rule(pick=PICKS, role=ROLES, wait_ms=WAITS, grep=st.sampled_from([None, None, "a"]), fate=FATES)
    def read(self, pick, role, wait_ms, grep, fate):
        self.call(self.session.read, role, fate, self.id(pick), until="exit", wait_ms=wait_ms, grep=grep)

    @rule(pick=PICKS, role=ROLES, wait_ms=WAITS, key=st.sampled_from(["enter", "ctrl+c"]), fate=FATES)
    def write(self, pick, role, wait_ms, key, fate):
        self.call(self.session.write, role, fate, self.id(pick), keys=[key], wait_ms=wait_ms)

    @rule(pick=PICKS, role=ROLES, fate=FATES)
    def stop(self, pick, role, fate):
        self.call(self.session.stop, role, fate, self.id(pick))

    @rule(seconds=st.sampled_from([0.001, 0.02]))
    def time_passes(self, seconds):
        self.runner.run(asyncio.sleep(seconds))

    @rule(arrives=st.booleans())
    def deliver(self, arrives):
        async def delivering():
            caller, answered = Caller(), set(self.answered)
            notices = await self.session.notices.take(caller=caller)
            if not arrives:
                return caller.undo()
            ended = [notice.terminal.id for notice in notices if notice.topic is Topic.ENDED]
            assert not answered.intersection(ended), "a notice repeated an answer"
            self.noticed.update(ended)

        self.runner.run(delivering())

    @precondition(lambda self: len(self.calls) > 15)
    @rule()
    def shutdown(self):
        self.runner.run(self.session.close())
        self.closed = True

    @invariant()
    def no_limit_is_passed_and_no_ending_doubled(self):
        terminals = self.session.list()
        self.pids |= {info.id: info.pid for info in terminals if info.pid}
        assert len(terminals) <= TRACKED
        assert sum(info.state is State.RUNNING for info in terminals) <= RUNNING
        assert set(self.noticed.values()) <= {1}

    async def settle(self):
        for outcome in await asyncio.gather(*self.calls, return_exceptions=True):
            assert outcome is None or isinstance(outcome, asyncio.CancelledError), outcome
        if ids := [info.id for info in self.session.list()]:
            await self.session.stop(*ids, caller=Caller(Role.PERSON))

    def teardown(self):
        with self.runner:
            try:
                self.runner.run(self.settle())
                self.deliver(arrives=True)
            finally:
                self.runner.run(self.session.close())
        self.no_limit_is_passed_and_no_ending_doubled()
        assert not any(map(alive, self.pids.values()))
        if not self.closed:
            started = {f"term-{number}" for number in range(1, self.session.roster.next_number)}
            assert self.answered | self.noticed.keys() == started


def test_every_ending_is_seen_once_and_no_limit_is_passed(scale, temporary):
    run_state_machine_as_test(
        AnyOrder,
        settings=settings(max_examples=scale(15, 500), stateful_step_count=40, phases=[Phase.generate]),
    )
    assert not os.listdir(temporary)
