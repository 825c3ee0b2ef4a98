"""A pseudoconsole (ConPTY).

pywinpty supplies Microsoft's current console host, which passes output on as it is written. We call its
DLL, not its `PTY` class: that replaces this process's standard handles, cannot start a program inside a
job, splits characters between reads, and closes the console five seconds after the shell ends.
"""

import _winapi
import ctypes
import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from ctypes.wintypes import HANDLE, SHORT

from bgterm.process.windows import pipes
from bgterm.process.windows.api import kernel32
from bgterm.process.windows.streams import Inflow, Outflow

if sys.platform != "win32":
    raise ImportError("Windows only")


class _Size(ctypes.Structure):
    _fields_ = (("columns", SHORT), ("rows", SHORT))


class Console:
    def __init__(self, size: tuple[int, int], on_data: Callable[[memoryview], None]) -> None:
        self.handle = HANDLE()
        with ExitStack() as theirs, ExitStack() as on_failure:
            ours, keyboard = pipes.pair()
            theirs.callback(_winapi.CloseHandle, keyboard)
            self.input = Outflow(ours)
            on_failure.callback(self.input.close)
            ours, screen = pipes.pair()
            theirs.callback(_winapi.CloseHandle, screen)
            self.output = Inflow(ours, on_data)
            on_failure.callback(self.output.close)
            for self._host in _hosts():
                result = self._host.CreatePseudoConsole(
                    _Size(*size), HANDLE(keyboard), HANDLE(screen), 0, ctypes.byref(self.handle)
                )
                if result >= 0:
                    break
            else:
                raise ctypes.WinError(result)
            on_failure.pop_all()

    def resize(self, columns: int, rows: int) -> None:
        if self.handle:
            self._host.ResizePseudoConsole(self.handle, _Size(columns, rows))

    def hang_up(self) -> None:
        """Its programs are told that their window closes, and the output ends after its last byte."""
        if handle := self.handle:
            self.handle = HANDLE()
            # Before Windows 11 24H2, this blocks until the output has been read.
            threading.Thread(target=self._host.ClosePseudoConsole, args=(handle,), daemon=True).start()

    def close(self) -> None:
        self.hang_up()
        self.input.close()
        self.output.close()


@functools.cache
def _hosts() -> list[ctypes.CDLL]:
    """pywinpty's, then the system's own, which also serves where the other may not run."""
    package = importlib.util.find_spec("winpty")
    if package and package.origin:
        with suppress(OSError):
            return [ctypes.WinDLL(os.path.join(os.path.dirname(package.origin), "conpty.dll")), kernel32]
    return [kernel32]
