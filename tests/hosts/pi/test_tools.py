"""The tools and commands as Pi's model and user meet them."""

import json
import re
import shutil
import subprocess
import sys
import urllib.request

import pytest
from support.agent import GATE, eventually, open_gate
from support.pihost import call, calls, say
from support.pijobs import (
    answer,
    command,
    copies,
    docks,
    notices,
    release,
    run,
    start,
    wait_all_ended,
)
from support.toolchain import LAUNCHER, ROOT

from bgterm.hosts.pi.package import EXTENSION, tools_json

FIVE = {"start_terminal", "read_terminal", "write_terminal", "list_terminals", "stop_terminal"}
BUILT_IN = {"read", "bash", "edit", "write"}
CODEMODE = {"defaultTools": ["+codemode"]}


def test_the_generated_definitions_are_current():
    assert (EXTENSION / "tools.json").read_text() == tools_json(), "run python -m bgterm.hosts.pi.package"


def test_the_model_gets_five_tools_and_guidelines(pi):
    host = pi(say("hi"))
    host.run_print("go")
    (request,) = host.model.requests
    assert request.tools.keys() - BUILT_IN == FIVE
    (system,) = request.texts("system")
    assert [system.count(words) for words in ("Use start_terminal for", "Never poll", "by id")] == [1, 1, 1]


def test_a_server_is_started_fetched_read_and_stopped(pi):
    def fetch(request):
        address = answer(request).split("listening on ")[1].split()[0].rstrip(",")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/").close()
        return call("read_terminal", id="term-1", pattern="GET /")

    server = call("start_terminal", command="python -m http.server 0 --bind 127.0.0.1", until="port")
    host = pi(server, fetch, call("stop_terminal", ids=["term-1"]), call("list_terminals"), say("done"))
    assert host.run_print("go").stdout.strip() == "done"
    _, read, stopped, listed = host.model.requests[-1].texts("tool")
    assert '"GET / HTTP/1.1" 200' in read and read.splitlines()[-1].startswith("cursor ")
    assert "killed" in stopped and "killed" in listed


def test_a_repl_answers_and_a_cursor_gives_only_what_is_new(pi):
    def again(request):
        return call("read_terminal", id="term-1", cursor=int(answer(request).split()[-1]))

    host = pi(
        call("start_terminal", command="python -q", wait_ms=20_000),
        call("write_terminal", id="term-1", input="print(6 * 7, '\u2028')", press_enter=True),
        again,
        call("write_terminal", id="term-1", keys=["ctrl+d"], until="exit"),
    )
    host.run_print("go")
    started, written, read, ended = host.model.requests[-1].texts("tool")
    assert "waiting for input" in started and "42" in written and "42" not in read.rpartition("cursor")[0]
    assert "exit 0" in ended and notices(host.model.requests[-1]) == []


def test_bad_calls_are_tool_errors_and_the_session_goes_on(pi):
    bad = [call("start_terminal", command=" "), call("read_terminal", id="term-9"), call("read_terminal")]
    host = pi(calls(*bad), call("start_terminal", command="echo half \ud83d pair", until="exit"))
    rpc = host.rpc()
    run(rpc)
    assert [event["isError"] for event in rpc.events if event["type"] == "tool_execution_end"] == [
        *[True] * 3,
        False,
    ]
    empty, unknown, _, good = host.model.requests[-1].texts("tool")
    assert "command is empty" in empty and "Unknown terminal id" in unknown and "half \ufffd pair" in good


def test_parallel_starts_cannot_pass_the_limit(pi):
    host = pi(calls(*[start()] * 9))
    host.run_print("go")
    answers = host.model.requests[-1].texts("tool")
    assert sum("which is the limit" in text for text in answers) == 1


def test_a_command_gets_the_shell_prefix_and_environment_of_the_bash_tool(pi):
    report = 'echo "$0 $PWD $FROM_PREFIX" > {0}; env | grep -v PAGER= | sort >> {0}'
    host = pi(
        call("bash", command=report.format("bash.txt")),
        call("start_terminal", command=report.format("ours.txt"), pty=False, until="exit"),
        settings={"shellPath": "~/my-shell", "shellCommandPrefix": "FROM_PREFIX=yes"},
        env={"PI_MODEL": "stale", "MINE": "é b"},
    )
    (host.root / "home" / "my-shell").symlink_to(shutil.which("bash"))
    host.run_print("go")
    theirs, ours = ((host.cwd / name).read_text().splitlines() for name in ("bash.txt", "ours.txt"))
    assert theirs[0] == f"{host.root}/home/my-shell {host.cwd} yes" and "PI_MODEL=scripted-1" in theirs
    assert [line for line in ours if not line.startswith("BGTERM_")] == theirs


@pytest.mark.parametrize("flags", [["--exclude-tools", "bash"], ["--no-builtin-tools"]], ids=" ".join)
def test_nothing_runs_commands_when_bash_is_off(pi, flags):
    host = pi(call("start_terminal", command="touch ran"))
    host.run_print("go", *flags)
    assert host.model.requests[0].tools.keys() & FIVE == FIVE - {"start_terminal", "write_terminal"}
    assert not (host.cwd / "ran").exists()


def test_the_start_tool_follows_bash_when_another_extension_switches_it(pi, extension):
    planner = extension("""pi.registerCommand("bash", { handler: async (on) => {
      const others = pi.getActiveTools().filter((name) => name !== "bash");
      pi.setActiveTools(on ? [...others, "bash"] : others);
    } });""")
    host = pi(extensions=[ROOT, planner])
    rpc = host.rpc()
    for line in ("/bash", "/bash on"):
        rpc.prompt(line)
        run(rpc)
    assert ["start_terminal" in request.tools for request in host.model.requests] == [False, True]


def test_a_script_filters_a_long_log_and_uses_up_no_notice(pi):
    script = """
      const read = await tools.read_terminal({ id: "term-1", until: "exit" });
      const { terminals } = await tools.list_terminals({});
      const kept = read.output.split("\\n").filter((line) => line.endsWith("7777"));
      return JSON.stringify([kept, read.complete, read.exit_code, terminals[0].state, Object.keys(tools)]);"""
    job = call("start_terminal", command=f"{GATE}; seq 30000; exit 2", wait_ms=0)

    def run_script(_request):
        open_gate(host.cwd)
        return call("codemode", code=script)

    host = pi(job, run_script, say("ok"), say("ok"), settings=CODEMODE)
    host.run_print("go")
    last = host.model.requests[-1]
    *facts, callable_tools = json.loads(answer(last)[answer(last).index("[[") :])
    assert facts == [["7777", "17777", "27777"], True, 2, "failed"]
    assert FIVE & set(callable_tools) == {"read_terminal", "list_terminals"}
    assert len(notices(last)) == 1


def test_term_starts_lists_and_stops_and_the_model_hears_nothing(pi):
    host = pi(say("ok"))
    rpc = host.rpc()
    assert command(rpc, "/ps") == "No background terminals."
    assert "Started term-1" in command(rpc, "/term start echo  'a  b' > out; sleep 600")
    assert "Started term-2" in command(rpc, "/term start exit 3")
    eventually(lambda: "term-2 failed, exit 3" in command(rpc, "/ps"))
    for line in ("/term", "/term LIST"):
        assert command(rpc, line).startswith("term-1 running")
    assert "Known ids: term-1, term-2" in command(rpc, "/term stop term-1 term-7")
    assert "/term start <command>" in command(rpc, "/term start")
    eventually(lambda: (host.cwd / "out").exists() and (host.cwd / "out").read_text() == "a  b\n")
    first, second = command(rpc, "/term stop term-1 term-2").splitlines()
    assert "killed" in first and "already ended" in second
    run(rpc)
    assert [request.texts("user") for request in host.model.requests] == [["go"]]


def test_the_dock_shows_time_and_the_latest_line_and_ignores_a_flood(pi):
    flood = "until [ -e a ]; do echo line-$((n += 1)); done"
    host = pi(call("start_terminal", command=flood, title="chatty", wait_ms=0))
    rpc = host.rpc()
    run(rpc)
    seen = eventually(lambda: (seen := docks(rpc)) and re.search(r" ([2-9]|\d\d)s ", seen[-1][1]) and seen)
    heading, row = seen[-1]
    assert len(seen) <= 4 + int(re.search(r" (\d+)s ", row)[1])
    assert "Active work" in heading and "term-1 chatty" in row and "line-" in row
    release(host)
    wait_all_ended(rpc)


def test_the_shell_commands_reach_pis_session_and_use_up_no_notice(pi):
    def look(_request):
        release(host)
        read = [sys.executable, LAUNCHER, "read", "term-1", "--until", "exit", "--session", session()]
        assert "result-a" in subprocess.run(read, env=host.env, capture_output=True, text=True).stdout
        return say("ok")

    def session():
        return next(host.root.glob("home/**/pi-*.sock")).stem

    host = pi(start(), look)
    host.run_print("go")
    assert copies(host.model.requests[2]) == 1


def test_a_bad_setting_is_named_by_the_first_call(pi):
    host = pi(start(), env={"BGTERM_MAX_RUNNING": "many"})
    host.run_print("go")
    assert answer(host.model.requests[1]).startswith("Bad setting in BGTERM_MAX_RUNNING")
