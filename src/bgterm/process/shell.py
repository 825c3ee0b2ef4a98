"""Which shell runs a command when the host names none, and how that shell is spoken to."""

import ntpath
import os
import re
import shlex
import sys
from collections.abc import Sequence

from bgterm.process.job import Heritage

NO_PAGER = "" if sys.platform == "win32" else "cat"


def default_shell(chosen: str) -> tuple[str, ...]:
    """Never `$SHELL`: models write bash, and zsh or fish would read it differently."""
    import shutil

    if chosen:
        path = shutil.which(os.path.expanduser(chosen)) or chosen
    elif sys.platform == "win32":
        # By its full path, or a cmd.exe in the working folder would be found first.
        path = os.environ.get("COMSPEC") or os.path.expandvars(r"%SystemRoot%\System32\cmd.exe")
    else:
        path = shutil.which("bash") or shutil.which("bash", path=os.defpath) or "/bin/sh"
    return (path, "/d", "/s", "/c") if is_cmd(path) else (path, "-c")


def own_heritage() -> Heritage | None:
    if sys.platform == "win32":
        return None
    else:
        import resource

        os.umask(umask := os.umask(0o077))
        numbers = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})
        return Heritage(umask, tuple((number, *resource.getrlimit(number)) for number in numbers))


def is_cmd(path: str) -> bool:
    return ntpath.basename(path).lower() in ("cmd", "cmd.exe")


def join(words: Sequence[str]) -> str:
    """A command that gives a program exactly these arguments, in this system's usual shell."""
    if sys.platform == "win32":
        return " ".join(map(_quote_for_cmd, words))
    else:
        return shlex.join(words)


def _quote_for_cmd(word: str) -> str:
    if re.fullmatch(r"[\w@+:./\\-]+", word):
        return word
    # For the program, backslashes are doubled before a quote.
    quoted = '"' + re.sub(r'(\\*)("|\Z)', lambda found: found[1] * 2 + (found[2] and '\\"'), word) + '"'
    # For cmd.exe, quotes hide all but a quote and a percent sign.
    return re.sub(r'[()%!^"<>&|]', r"^\g<0>", quoted) if '"' in word or "%" in word else quoted
