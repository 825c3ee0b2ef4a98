"""The agent that started this process."""

import sys

import psutil


def host_process() -> psutil.Process:
    """The nearest ancestor that is not a launcher of this same command. On Windows, launchers stay."""
    process = psutil.Process()
    while parent := process.parent():
        process = parent
        try:
            tail = process.cmdline()[-len(sys.argv) :]
        except psutil.Error:
            break
        if tail[1:] != sys.argv[1:] or not tail[0].removesuffix(".exe").endswith("bgterm"):
            break
    return process
