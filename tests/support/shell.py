"""The `bgterm` command, run as a user would."""

import subprocess
import sys

BGTERM = [sys.executable, "-P", "-m", "bgterm"]


def bgterm(*arguments, **options):
    return subprocess.run([*BGTERM, *arguments], capture_output=True, text=True, timeout=60, **options)
