"""A model that uses each system in the fewest calls it allows.

Each step returns what the model read. A peer is told what to wait or search for (`sign`) and how long
that takes (`seconds`), as if it had always guessed right. Plain bgterm uses neither.
"""

import json
import re
import shlex
from itertools import count

from support.agent import number_after
from support.pihost import call


class Agent:
    def __init__(self, model):
        self.model = model
        self.requests = self.read = self.written = 0
        self._id = None
        self._names = (f"job{number}" for number in count())

    def ask(self, *replies):
        text = self.model.ask(*replies)
        self.requests += 1
        self.read += len(text)
        arguments = [arguments for reply in replies for _, arguments in reply.calls]
        self.written += sum(len(json.dumps(each, separators=(",", ":"))) for each in arguments)
        return text

    def shell(self, command):
        return self.ask(call("bash", command=command))

    def stop(self):
        return self.shell("kill -9 $(cat pids)")

    def _until(self, sign, text, retry):
        for _ in range(20):
            if re.search(sign, text):
                return text
            text += retry()
        raise AssertionError(f"no {sign!r} in: {text}")


class Bgterm(Agent):
    def run(self, command, sign, seconds):
        return self.ask(call("start_terminal", command=command, until="exit", wait_ms=600_000))

    def start(self, command, sign, seconds):
        text = self.ask(call("start_terminal", command=command, wait_ms=30_000))
        self._id = text.split()[0]
        return text

    def type(self, line, sign, seconds):
        return self.ask(call("write_terminal", id=self._id, input=line + "\n"))

    def stop(self):
        return self.ask(call("stop_terminal", ids=[self._id]))


class BgtermWithGrep(Bgterm):
    def run(self, command, sign, seconds):
        return super().run(_filtered(command, sign), sign, seconds)


class Codex(Agent):
    def shell(self, command):
        return self.ask(call("exec_command", cmd=command, login=False, yield_time_ms=30_000))

    def run(self, command, sign, seconds):
        # It keeps no log, so what its answer cut out takes a second run.
        return self._until(sign, self._finish(command), lambda: self._finish(_filtered(command, sign)))

    def start(self, command, sign, seconds):
        text = self.ask(
            call("exec_command", cmd=command, tty=True, login=False, yield_time_ms=1000 * seconds)
        )
        self._id = number_after("session ID ", text)
        return self._until(sign, text, self._poll)

    def type(self, line, sign, seconds):
        typing = call("write_stdin", session_id=self._id, chars=line + "\n", yield_time_ms=1000 * seconds)
        return self._until(sign, self.ask(typing), self._poll)

    def _finish(self, command):
        text = self.shell(command)
        if "session ID" in text:
            self._id = number_after("session ID ", text)
        return self._until("Process exited", text, lambda: self._poll(300_000))

    def _poll(self, ms=0):
        return self.ask(call("write_stdin", session_id=self._id, yield_time_ms=ms))


class CodexWithGrep(Codex):
    def run(self, command, sign, seconds):
        return self._finish(_filtered(command, sign))


class Processes(Agent):
    """A `sleep` beside a call lets its watch's notice come with the answer, which saves a request."""

    def start(self, command, sign, seconds):
        notify = {"onSuccess": "ignore", "onFailure": "context", "logMatches": [{"pattern": sign}]}
        starting = call("process", action="start", name="job", command=command, notify=notify)
        text = self.ask(starting, call("bash", command=f"sleep {seconds}"))
        self._id = re.search(r"proc_\w+", text)[0]
        return self._read(sign, text)

    run = start

    def type(self, line, sign, seconds):
        watching = call(
            "process", action="update", id=self._id, watches={"mode": "replace", "items": [{"pattern": sign}]}
        )
        typing = call("process", action="write", id=self._id, input=line + "\n")
        return self._read(sign, self.ask(watching, typing, call("bash", command=f"sleep {seconds}")))

    def _read(self, sign, text):
        if "<matched_line>" in text:
            return text
        reading = call("process", action="output", id=self._id, tailLines=3)
        return self._until(sign, "", lambda: self.ask(reading))


class Tmux(Agent):
    """Through Pi's bash tool, with the waiting and the searching done by the shell."""

    def start(self, command, sign, seconds):
        self._id = next(self._names)
        return self._await(f"tmux new -ds {self._id} {shlex.quote(command + '; read')}", sign)

    run = start

    def type(self, line, sign, seconds):
        return self._await(f"tmux send -t {self._id} {shlex.quote(line)} Enter", sign)

    def _await(self, command, sign):
        return self.shell(
            f"{command}; until tmux capturep -pJS- -t {self._id} | {_grep(sign)}; do sleep .1; done"
        )


def _filtered(command, sign):
    return f"{command} >log 2>&1; {_grep(sign)} log"


def _grep(sign):
    return f"grep -m1 -A2 {shlex.quote(sign)}"
