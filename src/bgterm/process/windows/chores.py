"""Two chores that need a process of their own. It runs as a script, under `python -I -S`."""

import os
import sys
import time

if sys.platform != "win32":
    raise ImportError("Windows only")

_REMOVAL_TRIES, _REMOVAL_PAUSE = 30, 0.1


def press_ctrl_c(pids: list[str]) -> None:
    """Only a process on the same console may, and it goes to everything on that console."""
    import ctypes

    kernel32 = ctypes.WinDLL("kernel32")
    kernel32.FreeConsole()
    if any(kernel32.AttachConsole(int(pid)) for pid in pids):
        kernel32.SetConsoleCtrlHandler(None, True)
        kernel32.GenerateConsoleCtrlEvent(0, 0)


def remove_after_engine(folder: str) -> None:
    """Our input ends when the engine does. Its processes may hold files for a moment longer."""
    os.read(0, 1)
    import shutil

    for _ in range(_REMOVAL_TRIES):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            return
        time.sleep(_REMOVAL_PAUSE)


if __name__ == "__main__":
    if sys.argv[1] == "interrupt":
        press_ctrl_c(sys.argv[2:])
    else:
        remove_after_engine(sys.argv[2])
