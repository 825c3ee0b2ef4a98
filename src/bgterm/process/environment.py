"""The environment that the user gave this process, less what starting Python added to it."""

import os
import re
from contextlib import suppress

_PYENV_PATH = re.compile(r"(?:[^:]*/versions/[^:]*/bin:)?[^:]*/libexec:(?:[^:]*/plugins/[^:/]*/bin:)*")
_PYENV_VARIABLES = ("PYENV_DIR", "PYENV_HOOK_PATH", "_PYENV_INSTALL_PREFIX")


def own_environment() -> dict[str, str]:
    env = dict(os.environ)
    # Python sets this for itself in the C locale.
    if env.get("LC_CTYPE") == "C.UTF-8" and not _started_with(os.getpid(), "LC_CTYPE"):
        del env["LC_CTYPE"]
    # pyenv's shim pins its version for every descendant, whatever a project's .python-version says.
    added = _PYENV_PATH.match(env.get("PATH", "")) if "PYENV_DIR" in env else None
    if added and not _started_with(os.getppid(), "PYENV_DIR"):
        env["PATH"] = env["PATH"][added.end() :]
        if env.get("PYENV_VERSION", "").startswith(_pinned(env["PYENV_DIR"], env.get("PYENV_ROOT", ""))):
            env.pop("PYENV_VERSION", None)
        env = {name: value for name, value in env.items() if name not in _PYENV_VARIABLES}
    return env


def _started_with(pid: int, name: str) -> bool:
    """True also if there is no telling."""
    with suppress(OSError), open(f"/proc/{pid}/environ", "rb") as original:
        return f"\0{name}=".encode() in b"\0" + original.read()
    import psutil  # Slow to import, and so only where there is no /proc.

    with suppress(psutil.Error):
        return name in psutil.Process(pid).environ()
    return True


def _pinned(folder: str, root: str) -> str:
    """The version that pyenv's files choose. Any other was chosen by the user, with `pyenv shell`."""
    from pathlib import Path

    files = [each / ".python-version" for each in (Path(folder), *Path(folder).parents)]
    for file in (*files, Path(root, "version")):
        with suppress(OSError, IndexError):
            return re.sub("#.*", "", file.read_text(errors="replace")).split()[0]
    return "system"
