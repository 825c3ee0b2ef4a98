"""SIGKILL at random moments to each process that the clean-up relies on."""

import json
import os
import random
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from itertools import count

import psutil
import pytest
from support.agent import alive, eventually

JOBS = [
    "sleep 300",
    "(setsid nohup sleep 300 >/dev/null 2>&1 &); trap '' HUP TERM; sleep 300",
    "while :; do sleep 300 & sleep 0.02; done",
]


class Host:
    """The engine as Pi runs it, behind a relay that stands for the host process."""

    def __init__(self, folder):
        self.mark = uuid.uuid4().hex
        self.numbers = count(1)
        self.replies = {}
        self.relay = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.engine = subprocess.Popen(
            [sys.executable, "-m", "bgterm.hosts.pi.bridge", "terminal", "1"],
            stdin=self.relay.stdout,
            stdout=subprocess.PIPE,
            cwd=folder,
            env=os.environ | {"TRIAL": self.mark, "BGTERM_GRACE_MS": "100"},
        )
        self.relay.stdout.close()

    def send(self, name, **arguments):
        request = {"id": next(self.numbers), "op": "call", "body": {"name": name, "arguments": arguments}}
        os.write(self.relay.stdin.fileno(), json.dumps(request).encode() + b"\n")
        return request["id"]

    def answer(self, id):
        while id not in self.replies:
            reply = json.loads(self.engine.stdout.readline())
            self.replies[reply.get("id")] = reply
        return self.replies[id]["result"]["text"]

    def family(self):
        """Whatever has this host's mark in its environment, and whatever descends from the engine."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TRIAL") == self.mark:
                    found.append(process)
        with suppress(psutil.Error):
            if self.engine.poll() is None:
                found += psutil.Process(self.engine.pid).children(recursive=True)
        return found

    def find(self, role):
        if role in ("host", "engine"):
            return (self.relay if role == "host" else self.engine).pid
        below = eventually(psutil.Process(self.engine.pid).children)[0]
        return below.pid if role == "parent" else eventually(below.children)[0].pid

    def close(self):
        self.relay.stdin.close()
        self.relay.wait()
        self.engine.communicate(timeout=30)


@pytest.mark.parametrize("victim", ["host", "engine", "parent", "keeper"])
def test_nothing_is_left_and_survivors_tell_the_truth(victim, scale, tmp_path, temporary):
    chance = random.Random(victim)
    for _ in range(scale(3, 50)):
        host, family = Host(tmp_path), []
        try:
            host.answer(host.send("list_terminals"))
            starts = [
                host.send("start_terminal", command=job, pty=chance.random() < 0.5, wait_ms=0) for job in JOBS
            ]
            pid = host.find(victim)
            time.sleep(chance.random() ** 3 * 0.15)  # the random moment
            family = host.family()
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
            if victim in ("parent", "keeper"):
                for start in starts:
                    host.answer(start)
                eventually(lambda host=host: truthful(host))
                assert "done, exit 0" in host.answer(
                    host.send("start_terminal", command="true", until="exit")
                )
            else:
                eventually(lambda host=host: not host.family() and not os.listdir(temporary))
        finally:
            host.close()
        eventually(lambda host=host: not host.family() and not os.listdir(temporary))
        eventually(lambda family=family: not any(each.is_running() and alive(each.pid) for each in family))


def truthful(host):
    """No job ends by itself, so each either runs or is reported as failed."""
    for row in host.answer(host.send("list_terminals")).splitlines():
        state = row.split()[1].rstrip(",")
        lives = "(pid " in row and alive(int(row.split("(pid ")[1].split(",")[0]))
        assert state in ("running", "failed"), row
        if lives != (state == "running"):
            return False
    return True
