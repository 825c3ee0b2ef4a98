"""Many jobs, many terminals, and much output. Times are reported, never asserted."""

import asyncio
import gc
import os
import random
import statistics
import time
from collections import Counter

import psutil
import pytest
from support.agent import GATE, alive, open_gate, output_of, python

from bgterm import State, Topic
from bgterm.settings import MIB

ENGINE = psutil.Process()


def footprint():
    gc.collect()
    return ENGINE.num_fds(), ENGINE.memory_info().rss


async def peak_growth(work):
    """The result of `work`, and the most that the engine's memory grew meanwhile."""
    before = peak = footprint()[1]
    task = asyncio.ensure_future(work)
    while not (await asyncio.wait([task], timeout=0.02))[0]:
        peak = max(peak, ENGINE.memory_info().rss)
    return task.result(), max(peak, ENGINE.memory_info().rss) - before


async def test_short_jobs_with_racing_waits_and_stops(agent, scale, record_property):
    session, chance, jobs = agent.session, random.Random(7), scale(400, 10_000)
    told, states = Counter(), Counter()
    earlier_children = set(ENGINE.children())

    def judge(info, text):
        number = int(info.title)
        states[info.state.value] += 1
        told[number] += 1
        if info.state is not State.KILLED:
            assert (info.exit_code, info.state) == (number % 3, State.FAILED if number % 3 else State.DONE)
            assert text in (f"job {number}", None) and info.output_bytes == len(f"job {number}")

    async def one(number):
        command = f"printf 'job {number}'; exit {number % 3}"
        result = await session.start(command, title=str(number), pty=chance.random() < 0.5, wait_ms=0)
        info, id = result.terminal, result.terminal.id
        if info.state is not State.RUNNING:
            return judge(info, result.text)
        terminal = session.roster.find(id).terminal
        match chance.choice(["wait", "stop", "cancel", "leave"]):
            case "wait":
                result = await session.read(id, cursor=0, until="exit")
                judge(result.terminal, result.text)
            case "stop":
                judge((await session.stop(id))[0].terminal, None)
            case "cancel":
                try:
                    async with asyncio.timeout(chance.random() * 0.01):
                        result = await session.read(id, cursor=0, until="exit")
                    judge(result.terminal, result.text)
                except TimeoutError:
                    pass
        while terminal.running:
            await asyncio.sleep(0.001)

    def hear(notices):
        for notice in notices:
            if notice.topic is Topic.ENDED:
                judge(notice.terminal, notice.output.text or None)

    async def worker(numbers):
        for number in numbers:
            await one(number)
            hear(await session.notices.take())

    async def batch(first, last):
        numbers = iter(range(first, last))
        await asyncio.gather(*(worker(numbers) for _ in range(8)))
        await session.stop(*(info.id for info in session.list()))
        return footprint()

    began = time.monotonic()
    early, late = await batch(0, jobs // 2), await batch(jobs // 2, jobs)
    assert told == Counter(range(jobs))
    assert late[0] <= early[0] and late[1] - early[1] < 4 * MIB
    await session.close()
    children = set(ENGINE.children()) - earlier_children
    assert not [child for child in children if child.status() == psutil.STATUS_ZOMBIE]
    record_property("endings", f"{dict(states)} in {time.monotonic() - began:.0f} s")
    record_property("second half", f"{late[0] - early[0]} descriptors, {(late[1] - early[1]) / MIB:+.1f} MiB")


async def test_many_terminals_at_once(open_agent, scale, record_property):
    count = scale(48, 256)
    session = (await open_agent(max_running=count, max_tracked=count)).session
    began = time.monotonic()
    starts = (session.start("read -p 'say? ' a; echo got $a; sleep 300", pattern="say") for _ in range(count))
    started = await asyncio.gather(*starts)
    writes = (session.write(f"term-{n}", f"{n}.\n", pattern=r"got \d+\.") for n in range(1, count + 1))
    assert [result.match for result in await asyncio.gather(*writes)] == [
        f"got {n + 1}." for n in range(count)
    ]
    stopped = await session.stop(*(result.terminal.id for result in started))
    assert {outcome.terminal.state for outcome in stopped} == {State.KILLED}
    assert not any(alive(result.terminal.pid) for result in started)
    record_property("start, ask and stop", f"{count} terminals in {time.monotonic() - began:.1f} s")


@pytest.mark.parametrize("pty", [True, False])
async def test_a_terminal_answers_while_eight_flood(open_agent, scale, record_property, pty):
    session = (await open_agent(max_running=9, session_log_bytes=64 * MIB)).session
    await session.start(python("while True: print('got', input('? '))"), pattern=r"\?")
    for _ in range(8):
        await session.start("yes 'a flood of ordinary log lines'", pty=pty, pattern="flood")
    before, times = [terminal.output.end for terminal in session.terminals()], []
    for number in range(scale(20, 500)):
        began = time.monotonic()
        answer = await session.write("term-1", f"{number}.\n", pattern=r"got \d+\.")
        # A write that beats the prompt leaves it on the answer's line.
        assert answer.match in (f"got {number}.", f"? got {number}.")
        times.append((time.monotonic() - began) * 1000)
    assert all(terminal.output.end > end for terminal, end in zip(session.terminals(), before, strict=True))
    slow = statistics.quantiles(times, n=100)[98]
    record_property("answer", f"median {statistics.median(times):.0f} ms, 99th percentile {slow:.0f} ms")


@pytest.mark.parametrize("kind", ["lines", "one line"])
async def test_huge_output_takes_flat_memory_and_capped_disk(open_agent, scale, record_property, kind):
    agent = await open_agent(**scale({"pipe_log_bytes": 32 * MIB}, {}))
    size = scale(128 * MIB, 2048 * MIB if kind == "lines" else 600_000_000)
    source = "yes 'worker restarting after 5 s'" if kind == "lines" else r"tr '\0' x < /dev/zero"
    await agent.start_terminal(
        command=f"{GATE}; {source} | head -c {size}; echo; echo FINAL", pty=False, wait_ms=0
    )

    async def run():
        open_gate()
        return [
            await agent.read_terminal(id="term-1", pattern="^never$", wait_ms=600_000),
            await agent.read_terminal(id="term-1", grep="^FINAL$"),
        ]

    (digest, found), growth = await peak_growth(run())
    (info,) = agent.session.list()
    disk = sum(map(os.path.getsize, info.logs))
    assert info.output_bytes == size + len("\nFINAL\n") and disk <= agent.session.settings.pipe_log_bytes
    assert output_of(digest).endswith("FINAL") and "not kept" in digest and ":FINAL" in found
    assert len(digest) < 24 * 1024 and growth < 48 * MIB
    record_property(f"{size:,} bytes", f"memory {growth / MIB:+.0f} MiB, disk {disk // MIB} MiB")
