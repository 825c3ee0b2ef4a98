"""The plugin, run as Claude Code's documentation says that it is run. Claude Code itself is not.

The stand-in starts the server and the hooks from the installed files, and gives the hooks inputs of
the documented shape.
"""

import json
import re
import subprocess
import sys
from contextlib import ExitStack

import psutil
import pytest
from support.agent import GATE, PATIENCE, eventually, open_gate, output_of
from support.shell import bgterm

from bgterm.hosts import client

JOB = f"{GATE}; echo result=$((6 * 7)); exit 3"
RESULT = "result=42"
TOOL_USE = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_use_id": "toolu_01"}
FIELDS = {
    "SessionStart": {"source": "compact"},
    "UserPromptSubmit": {"prompt": "go"},
    "PreToolUse": TOOL_USE | {"tool_name": "mcp__plugin_bgterm_bgterm__start_terminal"},
    "PostToolUse": TOOL_USE | {"tool_response": {"stdout": "half a pair: \ud83d", "stderr": ""}},
    "PostToolUseFailure": TOOL_USE | {"error": "Exit code 1", "is_interrupt": False},
    "Stop": {"stop_hook_active": False, "last_assistant_message": "Done."},
}


class StandIn:
    def __init__(self, plugin, cwd, stack):
        self.cwd, self._stack, self._id = cwd, stack, 0
        self._hooks = json.loads((plugin / "hooks" / "hooks.json").read_text())["hooks"]
        self._server = self.spawn(json.loads((plugin / ".mcp.json").read_text())["mcpServers"]["bgterm"])
        about = {"name": "claude-code", "version": "2"}
        self._request("initialize", protocolVersion="2025-11-25", capabilities={}, clientInfo=about)

    def spawn(self, entry):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen([entry["command"], *entry["args"]], cwd=self.cwd, text=True, **pipes)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return process

    def tool(self, name, use="toolu_01", **arguments):
        meta = {"claudecode/toolUseId": use}
        return self._request("tools/call", name=name, arguments=arguments, _meta=meta)["content"][0]["text"]

    def start(self, command=JOB, **more):
        self.verdict("PreToolUse")
        return self.tool("start_terminal", command=command, **{"wait_ms": 0} | more)

    def fire(self, event, **more):
        """Starts the event's hooks side by side."""
        common = {"session_id": "abc123", "transcript_path": "t.jsonl", "permission_mode": "default"}
        given = common | {"cwd": str(self.cwd), "hook_event_name": event} | FIELDS[event] | more
        (group,) = self._hooks[event]
        assert re.search(group.get("matcher", ""), given.get("tool_name") or given.get("source", ""))
        processes = [self.spawn(hook) for hook in group["hooks"]]
        for process in processes:
            with process.stdin:
                json.dump(given, process.stdin)
        return processes

    def verdict(self, event, **more):
        return verdict_of(self.fire(event, **more)[0])

    def context(self, event, **more):
        output = self.verdict(event, **more).get("hookSpecificOutput", {"hookEventName": event})
        assert output["hookEventName"] == event
        return output.get("additionalContext", "")

    def finish_job(self):
        open_gate(self.cwd)
        eventually(lambda: [about.running for about in client.live_sessions()] == [0])

    def _request(self, method, **params):
        self._id += 1
        message = {"jsonrpc": "2.0", "id": self._id, "method": method, "params": params}
        print(json.dumps(message), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())["result"]


def verdict_of(process):
    assert process.wait(PATIENCE) == 0, process.stderr.read()
    return json.load(process.stdout)


def still_waits(process):
    eventually(lambda: psutil.Process(process.pid).net_connections("unix"))
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1)


@pytest.fixture
def open_claude(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude config"))
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    monkeypatch.delenv("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", raising=False)
    assert bgterm("install", "claude").returncode == 0
    with ExitStack() as stack:
        yield lambda: StandIn(tmp_path / "claude config" / "skills" / "bgterm", tmp_path, stack)


@pytest.fixture
def claude(open_claude):
    return open_claude()


def test_a_held_job_blocks_the_stop_once(claude):
    assert "cannot hold" not in claude.start(hold=True)
    hold, wake = claude.fire("Stop")
    still_waits(hold)
    open_gate(claude.cwd)
    verdict = verdict_of(hold)
    assert verdict["decision"] == "block" and verdict["reason"].count(RESULT) == 1
    assert wake.wait(PATIENCE) == 0 and wake.stderr.read() == ""
    assert claude.verdict("Stop", stop_hook_active=True) == {}


@pytest.mark.parametrize("event", ["PostToolUse", "PostToolUseFailure", "UserPromptSubmit"])
def test_a_notice_arrives_with_the_next_event_once(claude, event):
    claude.start()
    claude.finish_job()
    assert claude.context(event, agent_id="a-subagent") == ""
    assert claude.context("PostToolUseFailure", is_interrupt=True) == ""
    assert claude.context(event).count(RESULT) == 1
    assert claude.verdict(event) == {}


def test_an_idle_claude_is_woken_by_the_newest_waiter_alone(claude):
    claude.start()
    hold, older = claude.fire("Stop")
    assert verdict_of(hold) == {}
    still_waits(older)
    claude.verdict("UserPromptSubmit")
    hold, newer = claude.fire("Stop")
    assert verdict_of(hold) == {} and older.wait(PATIENCE) == 0
    open_gate(claude.cwd)
    assert newer.wait(PATIENCE) == 2 and newer.stderr.read().count(RESULT) == 1
    assert claude.verdict("PostToolUse") == {}


def test_escape_ends_the_hold_and_loses_nothing(claude):
    claude.start(hold=True)
    hold, wake = claude.fire("Stop")
    wake.kill()
    still_waits(hold)
    hold.kill()
    eventually(lambda: "held" not in claude.tool("list_terminals"))
    claude.finish_job()
    assert claude.context("UserPromptSubmit").count(RESULT) == 1


def test_a_block_that_claude_would_drop_is_sent_as_a_wake_up(open_claude, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "1")
    claude = open_claude()
    claude.start()
    hold, wake = claude.fire("Stop")  # Another hook blocks this stop.
    wake.kill()
    assert verdict_of(hold) == {}
    claude.finish_job()
    hold, wake = claude.fire("Stop", stop_hook_active=True)
    assert verdict_of(hold) == {} and wake.wait(PATIENCE) == 2 and RESULT in wake.stderr.read()


@pytest.mark.parametrize(("cap", "between"), [("1", "PostToolUse"), ("0", "SessionStart")])
def test_holds_go_on_after_a_tool_call_or_with_no_cap(open_claude, monkeypatch, cap, between):
    monkeypatch.setenv("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", cap)
    claude = open_claude()
    assert [process.wait(PATIENCE) for process in claude.fire("Stop")] == [0, 0]
    assert "cannot hold" not in claude.start(hold=True)
    claude.verdict(between)
    claude.finish_job()
    assert RESULT in claude.verdict("Stop", stop_hook_active=True)["reason"]


def test_a_claude_that_went_back_to_work_is_not_woken(claude):
    claude.start("sleep 300")
    hold, wake = claude.fire("Stop")  # Another hook blocks this stop, so no prompt comes before the start.
    assert verdict_of(hold) == {}
    claude.start()
    open_gate(claude.cwd)
    still_waits(wake)
    eventually(lambda: RESULT in claude.context("PostToolUse"))


def test_a_subagent_s_terminal_starts_in_its_own_worktree(claude):
    (worktree := claude.cwd / "worktree").mkdir()
    claude.verdict("PreToolUse", agent_id="a-subagent", cwd=str(worktree), tool_use_id="theirs")
    assert output_of(claude.start("pwd", until="exit", wait_ms=30_000)) == str(claude.cwd)
    assert output_of(claude.tool("start_terminal", "theirs", command="pwd", until="exit")) == str(worktree)


def test_print_mode_is_not_kept_waiting_by_a_server(claude, monkeypatch):
    claude.start()
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "sdk-cli")
    assert [process.wait(PATIENCE) for process in claude.fire("Stop")] == [0, 0]


def test_with_hooks_off_notices_ride_on_answers(claude):
    assert "cannot hold" in claude.tool("start_terminal", command=JOB, wait_ms=0, hold=True)
    claude.finish_job()
    assert claude.tool("list_terminals").count(RESULT) == 1


def test_after_compaction_the_model_is_reminded_of_what_runs(claude):
    assert claude.verdict("SessionStart") == {}
    claude.start(title="the build")
    assert 'term-1 running "the build"' in claude.context("SessionStart")


def test_a_claude_started_inside_this_one_takes_none_of_its_notices(claude):
    claude.start()
    claude.finish_job()
    inner = "import subprocess, sys; subprocess.run([sys.executable, '-m', 'bgterm', 'hook'])"
    event = json.dumps({"hook_event_name": "PostToolUse"})
    assert subprocess.check_output([sys.executable, "-c", inner], input=event, text=True) == "{}\n"
    assert RESULT in claude.context("PostToolUse")


@pytest.mark.parametrize("given", ["", "[]", "{", "{}"])
def test_bad_input_is_an_error_that_blocks_nothing(claude, given):
    ran = bgterm("hook", input=given)
    assert ran.returncode == 1 and ran.stdout == "" and ran.stderr.count("\n") == 1
