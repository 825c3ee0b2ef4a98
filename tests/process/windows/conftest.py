import functools
import sys

import pytest
from process.rig import Run

from bgterm.process import shell

collect_ignore_glob = [] if sys.platform == "win32" else ["test_*.py"]


@pytest.fixture
def backend():
    return "native"


@pytest.fixture
def start(spawner, tmp_path):
    return functools.partial(Run.start, spawner, shell=shell.default_shell(""), cwd=tmp_path)


@pytest.fixture
def python(tmp_path_factory):
    """The command that runs some code, which has `child(code)` to start more."""

    def command(code, *arguments):
        script = tmp_path_factory.mktemp("with space") / "script.py"
        script.write_text(
            "import os, subprocess, sys, time\n"
            "def child(code='import time; time.sleep(600)', program=sys.executable, *flags, **how):\n"
            "    return subprocess.Popen([program, '-I', '-S', '-c', code, *flags], **how)\n" + code,
            encoding="utf-8",
        )
        return shell.join([sys.executable, "-I", "-S", "-u", "-X", "utf8", str(script), *arguments])

    return command


@pytest.fixture
def real_windows():
    import ctypes

    if hasattr(ctypes.WinDLL("ntdll"), "wine_get_version"):
        pytest.skip("Wine does not implement this")


@pytest.fixture(autouse=True)
def private_sessions(private_folders, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(private_folders))
