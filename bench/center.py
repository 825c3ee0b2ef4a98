"""The control center's time from a key to the screen, and how often it redraws."""

import codecs
import os
import random
import select
import statistics
import subprocess
import termios
import time
from contextlib import contextmanager, suppress

from avt import Vt
from support.pihost import MODEL_ID, PiHost, call, say
from support.shell import BGTERM

from bench.report import Figure

_SIZE, _KEYS = (120, 40), 30
_DOWN, _OPEN, _BACK = "j", "\r", "\x1d"
_BURST = 0.003
"""Changes of the screen that are closer together than this are one redraw."""


class Window:
    """A program on a PTY of ours, read by an emulator."""

    def __init__(self, master):
        self._master = master
        self._screen, self._decoder = Vt(*_SIZE), codecs.getincrementaldecoder("utf-8")("replace")
        self._text, self._changed_at = "", 0

    def watch(self, seconds, until=None):
        """Returns the number of redraws."""
        end, redraws = time.monotonic() + seconds, 0
        while (left := end - time.monotonic()) > 0 and select.select([self._master], [], [], left)[0]:
            self._screen.feed_str(self._decoder.decode(os.read(self._master, 1 << 20)))
            text, now = "\n".join(line.text for line in self._screen.view()), time.monotonic()
            if text != self._text:
                redraws += now - self._changed_at > _BURST
                self._text, self._changed_at = text, now
            if until and until in text:
                return redraws
        assert not until, f"no {until!r} on:\n{self._text}"
        return redraws

    def press(self, keys, effect=None):
        """Returns the milliseconds until `effect` is on the screen."""
        self.watch(random.uniform(0.1, 0.16))
        began = time.monotonic()
        os.write(self._master, keys.encode())
        self.watch(30 if effect else 0.2, effect)
        return 1000 * (time.monotonic() - began)

    def rate(self, seconds=3):
        self.watch(0.5)
        return self.watch(seconds) / seconds


@contextmanager
def _window(argv, host):
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, _SIZE[::-1])
    env = host.env | {"TERM": "xterm-256color"}
    with subprocess.Popen(argv, cwd=host.cwd, env=env, preexec_fn=lambda: os.login_tty(slave)) as process:
        os.close(slave)
        try:
            yield (window := Window(master))
        finally:
            process.terminate()
            with suppress(OSError):
                window.watch(5)
            process.kill()
            os.close(master)


def measure(_):
    jobs = {"repl": "python3 -q", "flood": "read; exec seq 99999999999999"}
    script = [
        *(call("start_terminal", title=title, command=job) for title, job in jobs.items()),
        say("started"),
    ]
    with (
        PiHost(script) as host,
        _window([host._pi, *host._flags, "--tui-mode", "fullscreen"], host) as window,
    ):
        window.watch(30, MODEL_ID)
        window.watch(2)
        window.press("go\r", "started")
        window.press("\x1b[200~/ps\x1b[201~\r")
        yield from _figures("Pi", window)
    with PiHost(script) as host:
        rpc = host.rpc()
        rpc.prompt("go")
        rpc.wait_event("agent_settled")
        with _window([*BGTERM, "ps"], host) as window:
            yield from _figures("`bgterm ps`", window)


def _figures(front, window):
    window.watch(1.5)
    yield Figure(f"{front}: idle list", "redraws/s", window.rate())
    for key in (_DOWN, _OPEN, "\r"):
        window.press(key)
    yield Figure(f"{front}: a flood's view", "redraws/s", window.rate(), limit=20)
    for key in (_BACK, _DOWN, _OPEN):
        window.press(key)
    line = "".join(random.choices("abcdefgh", k=_KEYS))
    times = [window.press(key, f">>> {line[:count]}") for count, key in enumerate(line, 1)]
    yield Figure(f"{front}: key to screen beside a flood", "ms", statistics.median(times), limit=30)
