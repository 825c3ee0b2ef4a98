"""bgterm as people get it from elsewhere than this checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import toolchain
from support.toolchain import ROOT

_SHIPPED = ("bin", "locks", "src", "LICENSE", "README.md", "package.json", "pyproject.toml", ".gitignore")


def commit_copy(folder: Path) -> Path:
    """A new git repository with the product's files as they are now."""
    copy = folder / "bgterm"
    copy.mkdir()
    for name in _SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
        subprocess.run([*git, *words], cwd=copy, check=True)
    return copy


def install(source: str, folder: Path) -> Path:
    """Install from a built "wheel" or a "git" URL into a new environment, and return its bin folder."""

    def uv(*words):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *words], cwd=folder, check=True)

    copy, environment = commit_copy(folder), folder / "installed"
    target = f"git+{copy.as_uri()}"
    if source == "wheel":
        uv("build", copy, "--out-dir", "dist")
        (target,) = folder.glob("dist/*.whl")
    uv("venv", "--python", sys.executable, environment)
    uv("pip", "install", "--python", environment, "--constraints", ROOT / "locks" / "run.txt", target)
    shutil.rmtree(copy)
    return environment / "bin"


def without(prefix: str, folder: Path) -> str:
    """A PATH with every program of the tests' PATH, but for those whose name starts with `prefix`."""
    links = folder / f"without-{prefix}"
    links.mkdir()
    for directory in map(Path, toolchain.path().split(os.pathsep)):
        for program in directory.absolute().glob("*"):
            if not program.name.startswith(prefix) and not (links / program.name).is_symlink():
                (links / program.name).symlink_to(program)
    return str(links)
