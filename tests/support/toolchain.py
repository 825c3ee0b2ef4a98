"""The programs that tests drive, installed once in the user's cache folder.

Run as a script, it sets up everything and prints the tests' PATH (`path`), or type-checks the
extension (`tsc`).
"""

import asyncio
import functools
import hashlib
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LAUNCHER = ROOT / "bin" / "bgterm"

# A program that some test needs, and the conda-forge package that supplies it where PATH does not.
PROGRAMS = {
    "tmux": "tmux",
    "less": "less",
    "vim": "vim",
}
OLDEST_NODE = (22, 23)  # the MCP inspector's; Pi's is 22.19

# Read at import, before a test changes HOME or PATH.
_LAUNCHER = runpy.run_path(str(LAUNCHER))
CACHE = Path(_LAUNCHER["cache_folder"]())
_ENV = dict(os.environ)


@functools.cache
def path() -> str:
    """A PATH with a Node that suits the hosts, and with every one of PROGRAMS."""
    folders = [_ENV["PATH"]]
    if not _node_suits():
        folders.insert(0, _from_conda("nodejs 24.*"))
    missing = {package for name, package in PROGRAMS.items() if not shutil.which(name, path=_ENV["PATH"])}
    if missing:
        folders.append(_from_conda(*sorted(missing)))
    return os.pathsep.join(folders)


def program(name: str) -> str:
    """The full path of `node` or of one of PROGRAMS."""
    found = shutil.which(name, path=path())
    assert found, f"add {name} to PROGRAMS in {__file__}"
    return found


def pi() -> str:
    return _from_npm("pi")


def codex() -> str:
    return _from_npm("codex")


def inspector() -> str:
    return _from_npm("mcp-inspector")


def tsc() -> str:
    return _from_npm("tsc")


@functools.cache
def packages(source: str = "tests/hosts") -> Path:
    """The folder whose node_modules holds the package-lock.json in `source`. Its programs need `path()`."""
    files = [ROOT / source / name for name in ("package.json", "package-lock.json")]

    def install(folder):
        folder.mkdir()
        for file in files:
            shutil.copy(file, folder)
        command = [program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]
        subprocess.run(command, cwd=folder, env=_ENV | {"PATH": path()}, stdout=2, check=True)

    return _once("npm", files[1].read_bytes(), "the npm packages", install)


def check_types() -> int:
    """Run tsc on a copy of the extension, placed where Node's rules find the packages."""
    with tempfile.TemporaryDirectory(dir=packages()) as folder:
        extension = "src/bgterm/hosts/pi/extension"
        shutil.copytree(ROOT / extension, Path(folder, extension))
        shutil.copy(ROOT / "tsconfig.json", folder)
        return subprocess.call([tsc()], cwd=folder, env=_ENV | {"PATH": path()})


def _node_suits() -> bool:
    node, npm = (shutil.which(name, path=_ENV["PATH"]) for name in ("node", "npm"))
    if not (node and npm):
        return False
    version = subprocess.run([node, "--version"], env=_ENV, capture_output=True, text=True).stdout
    return tuple(int(part) for part in version.lstrip("v").split(".")[:2] if part) >= OLDEST_NODE


def _from_npm(name: str) -> str:
    return str(packages() / "node_modules" / ".bin" / name)


def _from_conda(*specs: str) -> str:
    async def solve_and_install(folder):
        import rattler

        records = await rattler.solve(
            ["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(records, folder, show_progress=False)

    def install(folder):
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:  # the caller may be inside an event loop
            pool.submit(asyncio.run, solve_and_install(folder)).result()

    names = ", ".join(specs)
    return str(_once("conda", names.encode(), f"{names} from conda-forge", install) / "bin")


def _once(kind, key, what, install) -> Path:
    folder = CACHE / f"{kind}-{hashlib.sha256(key).hexdigest()[:12]}"
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as guard:
        _LAUNCHER["wait_for_turn"](guard)
        if not (folder / "ready").exists():
            print(f"Installing {what} in {folder}", file=sys.stderr, flush=True)
            shutil.rmtree(folder, ignore_errors=True)
            install(folder)
            (folder / "ready").touch()
    return folder


if __name__ == "__main__":
    if sys.argv[1:] == ["tsc"]:
        sys.exit(check_types())
    packages()
    print(path())
