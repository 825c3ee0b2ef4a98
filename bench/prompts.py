"""Misses, false alarms and delays of prompt detection on the tests' corpus, and the cost of looking.

Usage: python bench/prompts.py [-v] [native|portable|GROUP|CASE|cost ...]
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from prompts import trial

from bgterm import Session, Settings

BACKENDS = ("native", "portable")
PYTHON = f"'{sys.executable}'"
LOADS = {
    "a flood": "yes",
    "200 lines a second": f"{PYTHON} -c 'import time\nwhile True: print(1); time.sleep(0.005)'",
    "20 lines a second": f"{PYTHON} -c 'import time\nwhile True: print(1); time.sleep(0.05)'",
    "silence": "sleep 300",
}


def spread(seconds):
    ms = sorted(1000 * each for each in seconds)
    if not ms:
        return "none"
    return f"median {statistics.median(ms):.1f} ms, p90 {ms[len(ms) * 9 // 10]:.1f}, worst {ms[-1]:.1f}"


async def corpus(backend, group, cases, verbose):
    outcomes = {}
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            if (env := trial.prepare(case, Path(folder))) is None:
                print(f"  skipped {case.name}: `{case.needs}` fails here")
                continue
            outcome = outcomes[case.name] = await trial.run(case, Path(folder), env, backend, patience=8)
        if verbose:
            print(" ", case.name, [round(1000 * delay) for delay in outcome.delays], *outcome.faults[:3])
    delays = [delay for outcome in outcomes.values() for delay in outcome.delays]
    print(f"{backend}, {group}: {len(outcomes)} programs, {len(delays)} questions found; {spread(delays)}")
    for fault in ("misses", "false_alarms", "wrong_kinds"):
        names = [name for name, outcome in outcomes.items() if getattr(outcome, fault)]
        print(f"  {fault.replace('_', ' ')}: {len(names)}", *names, sep="; ", flush=True)


async def exchange(backend, command, rounds):
    async with Session(Settings(backend=backend)) as session:
        id, times = (await session.start(command, wait_ms=10_000)).terminal.id, []
        for number in range(rounds):
            began = time.monotonic()
            result = await session.write(id, f"{number} + 1000", press_enter=True)
            times.append(time.monotonic() - began)
            assert str(number + 1000) in result.text, result
    return spread(times)


async def share(backend, commands, seconds, *, attended):
    """The part of a core that the engine spends in all, and on looks."""
    async with Session(Settings(backend=backend, grace_ms=0)) as session:
        looks = 0.0

        def timed(look):
            def timed_look():
                nonlocal looks
                began = time.thread_time()
                look()
                looks += time.thread_time() - began

            return timed_look

        for command in commands:
            await session.start(command, wait_ms=0)
        for terminal in session.terminals():
            terminal._lookout.look = timed(terminal._lookout.look)
        rest = asyncio.create_task(session.wait("term-1") if attended else asyncio.sleep(300))
        await asyncio.sleep(seconds)
        looks, began = 0.0, time.process_time()
        await asyncio.sleep(seconds)
        spent = time.process_time() - began
        rest.cancel()
        return f"{spent / seconds:.2%} of a core, of which looks {looks / seconds:.2%}"


async def costs(backend):
    for name, command in (("python", f"{PYTHON} -q"), ("node", "node")):
        print(
            f"{backend}, {name} exchange:",
            await exchange(backend, command, 200 if backend == "native" else 5),
        )
    idle = [f"{PYTHON} -q", "node", "sleep 300", f"{PYTHON} -m http.server -b 127.0.0.1 0"] * 2
    print(f"{backend}, eight idle terminals:", await share(backend, idle, 30, attended=False))
    for name, command in LOADS.items():
        print(f"{backend}, a wait on {name}:", await share(backend, [command], 3, attended=True), flush=True)


async def main(words):
    chosen = words - {"-v", *BACKENDS}
    for backend in [backend for backend in BACKENDS if backend in words] or BACKENDS:
        for group in trial.GROUPS:
            if cases := [case for case in trial.load(group) if not chosen or {group, case.name} & chosen]:
                await corpus(backend, group, cases, "-v" in words)
        if not chosen or "cost" in chosen:
            await costs(backend)


if __name__ == "__main__":
    asyncio.run(main(set(sys.argv[1:])))
