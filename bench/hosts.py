"""The real hosts and peers, with the benchmark in the model's place."""

import os
import queue
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from support import toolchain
from support.codexhost import CodexHost
from support.pihost import PiHost, calls, say

_PATIENCE = 120


def peers():
    return toolchain.packages("bench/peers")


class Model:
    """`ask` answers the host's pending request, and returns what is new in its next one."""

    def __init__(self):
        self._requests, self._replies = queue.SimpleQueue(), queue.SimpleQueue()
        self.request = self.host = None

    def __call__(self, request):
        self._requests.put(request)
        return self._replies.get()

    def ask(self, *replies):
        return self.timed(*replies)[1]

    def timed(self, *replies):
        """With no call to make, the model ends its turn and waits to be woken."""
        before, began = self._read(), time.monotonic()
        self._replies.put(calls(*replies) if replies else say("Waiting."))
        self.request = self._requests.get(timeout=_PATIENCE)
        news = (text for role, texts in self._read().items() for text in texts[len(before[role]) :])
        return 1000 * (self.request.at - began), "\n".join(news)

    @contextmanager
    def speaking(self, host):
        self.host, self.request = host, self._requests.get(timeout=_PATIENCE)
        try:
            yield self
        finally:
            self._replies.put(say("Done."))

    def _read(self):
        return {role: self.request.texts(role) for role in ("tool", "user")}


@contextmanager
def pi(**options):
    with PiHost(model := Model(), **options) as host:
        host.rpc().prompt("go")
        with model.speaking(host):
            yield model


def pi_processes():
    return pi(extensions=[peers() / "node_modules" / "@aliou" / "pi-processes"])


@contextmanager
def codex(*, bgterm=False):
    with CodexHost(model := Model(), install=bgterm) as host:
        process = host.start_exec()
        with model.speaking(host):
            yield model
        process.wait(_PATIENCE)


@contextmanager
def tmux():
    """A server of our own. Gives the variables with which a plain `tmux` reaches it."""
    with tempfile.TemporaryDirectory() as folder:
        variables = {"TMUX": f"{folder}/socket,0,0"}
        config = Path(folder, "config")
        settings = ["exit-empty off", "history-limit 50000", "default-size 120x30"]
        config.write_text("".join(f"set -g {setting}\n" for setting in settings))
        command = [toolchain.program("tmux"), "-S", f"{folder}/socket", "-f", config]
        subprocess.run([*command, "start-server"], env=os.environ | {"SHELL": "/bin/bash"}, check=True)
        try:
            yield variables
        finally:
            subprocess.run([*command, "kill-server"], check=True)
