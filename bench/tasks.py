"""Six things that agents do, and what each costs in model requests and characters."""

import json
import random
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from support.agent import alive, eventually, number_after

from bench import agents, hosts
from bench.report import Figure, number

_TOOLS = re.compile(r"_terminal|^process$|^exec_command$|^write_stdin$")
_INSTALLER = """\
echo 'Unpacking...'; sleep 0.5
code=$RANDOM; printf "To accept the licence, type $code: "; read reply; [ "$reply" = $code ] || exit 1
echo 'Checking the system...'; sleep 1
slot=$RANDOM; printf "Install into which slot ($slot is free)? "; read reply; [ "$reply" = $slot ] || exit 1
touch installed; echo 'Installed.'
"""
_WEDGED = """\
trap '' TERM INT HUP
echo $$ >pids; sleep 600 & echo $! >>pids; setsid sleep 600 & echo $! >>pids
echo 'Workers are up.'; wait
"""
_TESTS = """\
import time, pytest

@pytest.mark.parametrize("case", range(600))
def test_an_order_is_priced(case):
    time.sleep(0.1)
"""


def server(agent, folder):
    "server, then a request"
    (folder / "page").write_text(content := f"page {random.random()}")
    text = agent.start("sleep 1; python3 -um http.server 0 -b 127.0.0.1", "Serving HTTP", 3)
    port = number_after(r"127\.0\.0\.1:", text)
    assert content in agent.shell(f"curl -s 127.0.0.1:{port}/page")


def build(agent, folder):
    "failing build"
    for unit in range(30):
        body = [f"int unused_{unit}_{n};" for n in range(30)] + ["return missing_total;"] * (unit == 17)
        (folder / f"unit{unit:02}.c").write_text("\n".join([f"void *unit{unit}(void) {{", *body, "}\n"]))
    (folder / "Makefile").write_text("CFLAGS = -Wall\nall: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))\n")
    assert re.search(r"unit17.c:32:.*error: .missing_total", agent.run("make -k", "error:", 8))


def test_run(agent, folder):
    "60 s test run"
    (folder / "test_orders.py").write_text(_TESTS)
    (folder / "pytest").symlink_to(shutil.which("pytest"))
    assert "600 passed" in agent.run("./pytest -v", "passed", 68)


def repl(agent, _):
    "REPL, three exchanges"
    agent.start("python3 -qi", ">>>", 1)
    first = number_after("a=", agent.type("import os, time; print('a', os.getpid(), sep='=')", "a=", 1))
    second = number_after("b=", agent.type(f"time.sleep(1.5); print('b', {first} ** 2, sep='=')", "b=", 3))
    assert f"c={first**2 + 1}" in agent.type(f"print('c', {second} + 1, sep='=')", "c=", 1)


def installer(agent, folder):
    "installer, two prompts"
    (folder / "install.sh").write_text(_INSTALLER)
    code = number_after("licence, type ", agent.start("bash install.sh", "licence", 2))
    slot = number_after(r"slot \(", agent.type(str(code), "slot", 2))
    assert "Installed." in agent.type(str(slot), "Installed", 1)
    assert (folder / "installed").exists()


def wedged(agent, folder):
    "wedged tree"
    (folder / "workers.sh").write_text(_WEDGED)
    agent.start("bash workers.sh", "are up", 1)
    agent.stop()
    eventually(lambda: not any(alive(int(pid)) for pid in (folder / "pids").read_text().split()))


_TASKS = (server, build, test_run, repl, installer, wedged)


def _perform(agent):
    """For each task, and for all: requests, characters read and characters written."""
    costs = []
    for task in _TASKS:
        agent.requests, agent.read, agent.written = 1, 0, 0
        task(agent, agent.model.host.cwd)
        costs.append((agent.requests, agent.read, agent.written))
    return [*costs, tuple(map(sum, zip(*costs, strict=True)))]


def _definitions(agent):
    tools = [tool for name, tool in agent.model.request.tools.items() if _TOOLS.search(name)]
    return sum(len(json.dumps(tool, separators=(",", ":"))) for tool in tools)


def measure(_):
    with ExitStack() as stack, ThreadPoolExecutor(6) as pool:
        enter = stack.enter_context
        team = {
            "bgterm": agents.Bgterm(enter(hosts.pi())),
            "Codex": agents.Codex(enter(hosts.codex())),
            "pi-processes": agents.Processes(enter(hosts.pi_processes())),
            "bgterm with grep": agents.BgtermWithGrep(enter(hosts.pi())),
            "Codex with grep": agents.CodexWithGrep(enter(hosts.codex())),
            "tmux with grep": agents.Tmux(enter(hosts.pi(extensions=[], env=enter(hosts.tmux())))),
        }
        costs = dict(zip(team, pool.map(_perform, team.values()), strict=True))
    totals = {name: (each[-1][0], sum(each[-1][1:])) for name, each in costs.items()}
    ours, peers = totals["bgterm"], [name for name in totals if "bgterm" not in name]
    for index, (unit, times) in enumerate((("requests", 2), ("characters", 3))):
        best = min(peers, key=lambda name: totals[name][index])
        yield Figure("six tasks", unit, ours[index], best, totals[best][index], times=times)
        yield Figure("six tasks", unit, ours[index], "plain Codex", totals["Codex"][index])
    labels = [*(task.__doc__ for task in _TASKS), "all six"]
    cells = ([" / ".join(map(number, cost)) for cost in each] for each in costs.values())
    definitions = ["tool definitions, characters", *(number(_definitions(agent)) for agent in team.values())]
    yield [["Requests / characters read / written", *team], *zip(labels, *cells, strict=True), definitions]
