"""Sleep until a descriptor is readable or a signal comes."""

import os
import select
import signal
import sys

if sys.platform == "win32":
    raise ImportError("POSIX only")

CAUGHT = (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT, signal.SIGQUIT)


def reset_signals() -> None:
    """Undo what the host ignored or blocked. Ours get handlers, which a job does not inherit."""
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_DFL)
    for number in (*CAUGHT, signal.SIGPIPE):
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


class Alarm:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._signals, self._bell = os.pipe()
        os.set_blocking(self._bell, False)
        signal.set_wakeup_fd(self._bell, warn_on_full_buffer=False)
        self._poll = select.poll()
        self._poll.register(self._signals, select.POLLIN)
        self._poll.register(descriptor, select.POLLIN)

    def wait(self, seconds: float | None) -> tuple[bool, bytes]:
        """Whether the descriptor is readable, and the numbers of the signals that came."""
        ready = dict(self._poll.poll(None if seconds is None else seconds * 1000))
        return self._descriptor in ready, os.read(self._signals, 4096) if self._signals in ready else b""

    def forget_descriptor(self) -> None:
        self._poll.unregister(self._descriptor)

    def close(self) -> None:
        os.close(self._signals)
        os.close(self._bell)
