"""Each way of getting bgterm ends with a real web server that is listening when the command returns."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
import urllib.request
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import toolchain
from support.installs import install, without
from support.toolchain import LAUNCHER, ROOT

SERVER = f"{shlex.quote(sys.executable)} -P -m http.server 0 --bind 127.0.0.1"


@pytest.fixture
def user(tmp_path):
    """Runs commands as a person with an empty home folder, in a project with traps for an import."""
    home, project = tmp_path / "a home", tmp_path / "project"
    home.mkdir()
    project.mkdir()
    (project / "page.txt").write_text("served")
    for trap in ("bgterm.py", "zlib.py", "json.py"):
        (project / trap).write_text("raise SystemExit('imported from the working folder')")

    class User:
        cache = home / ".cache" / "bgterm"
        env = {name: value for name, value in os.environ.items() if name != "XDG_CACHE_HOME"}  # noqa: RUF012
        env |= {"HOME": str(home), "LANG": "C.UTF-8"}

        def spawn(self, *command, **options):
            pipe = subprocess.PIPE
            return subprocess.Popen(
                command, cwd=project, env=self.env, stdout=pipe, stderr=pipe, text=True, **options
            )

        def run(self, *command):
            process = self.spawn(*command)
            out, err = process.communicate()
            assert process.returncode == 0, out + err
            return subprocess.CompletedProcess(command, 0, out, err)

        def job_environment(self, *bgterm):
            try:
                self.run(*bgterm, "start", "env -0 > env", "--until", "exit")
            finally:
                self.run(*bgterm, "shutdown")
            return dict(pair.split("=", 1) for pair in self.run("cat", "env").stdout.split("\0") if pair)

        def serve(self, *bgterm):
            try:
                started = self.run(*bgterm, "start", SERVER, "--until", "port")
                port = re.search(r"listening on \S+:(\d+)", started.stdout)[1]
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                assert direct.open(f"http://127.0.0.1:{port}/page.txt").read() == b"served"
            finally:
                self.spawn(*bgterm, "shutdown").communicate()
            return started

    return User()


@pytest.mark.parametrize("tool", ["uv", "pip"])
def test_the_launcher_sets_itself_up_and_starts_a_server(user, tool, tmp_path):
    uv = Path(sys.executable).parent
    user.env["PATH"] = f"{uv}:{toolchain.path()}" if tool == "uv" else without("uv", tmp_path)
    first = user.serve(sys.executable, LAUNCHER)
    assert f"setting up with {tool} in {user.cache}" in first.stderr
    assert first.stderr.count("setting up") == 1
    assert list(user.cache.glob("run-*/lib/*/site-packages/mcp/__pycache__/__init__.*.pyc"))
    assert user.run(sys.executable, LAUNCHER, "--help").stderr == ""


def test_racing_and_interrupted_launchers_leave_one_working_environment(user):
    user.env["PATH"] = f"{Path(sys.executable).parent}:{toolchain.path()}"
    killed = user.spawn(sys.executable, LAUNCHER, "--help", start_new_session=True)
    assert "setting up" in killed.stderr.readline()
    while not list(user.cache.glob("run-*/pyvenv.cfg")):
        assert killed.poll() is None
    os.kill(killed.pid, signal.SIGKILL)
    racers = [user.spawn(sys.executable, LAUNCHER, "--help") for _ in range(3)]
    outputs = [racer.communicate() for racer in racers]
    killed.communicate()
    assert all("Usage" in out for out, _ in outputs), outputs
    assert sum("setting up" in err for _, err in outputs) == 1


@pytest.mark.parametrize("bgterm", [[LAUNCHER], ["-I", "-m", "bgterm"]], ids=["launcher", "installed"])
@pytest.mark.parametrize("locale", [{}, {"LC_CTYPE": "C.UTF-8"}], ids=["no locale", "the user's own"])
def test_a_job_gets_nothing_from_bgterm_and_nothing_is_imported_from_its_folder(user, bgterm, locale):
    user.env |= {"XDG_CACHE_HOME": str(toolchain.CACHE.parent), "PYTHONPATH": "."}
    user.env = {name: value for name, value in user.env.items() if not name.startswith(("LANG", "LC_"))}
    user.env |= locale
    seen = user.job_environment(sys.executable, *bgterm)
    changed = {name for name in seen if seen[name] != user.env.get(name) and not name.endswith("PAGER")}
    marker = {"BGTERM_KEEPER"} if user.env.get("BGTERM_BACKEND") == "portable" else set()
    assert changed <= {"TERM", "PWD", "OLDPWD", "SHLVL", "_", *marker} and locale.items() <= seen.items()


@pytest.mark.skipif(not shutil.which("pyenv"), reason="needs pyenv")
@pytest.mark.parametrize("chosen", [{}, {"PYENV_VERSION": "other"}], ids=["by a file", "by the user"])
def test_a_job_gets_nothing_from_a_pyenv_shim(user, tmp_path, chosen):
    root, pyenv = tmp_path / "pyenv", shutil.which("pyenv")
    for version in ("pinned", "other"):
        (root / "versions" / version / "bin").mkdir(parents=True)
        (root / "versions" / version / "bin" / "python3").symlink_to(sys._base_executable)
    (tmp_path / ".python-version").write_text("pinned\n")
    user.env = {name: value for name, value in user.env.items() if "PYENV" not in name} | chosen
    user.env |= {"XDG_CACHE_HOME": str(toolchain.CACHE.parent), "PYENV_ROOT": str(root)}
    # Under a shell of its own, since these tests may have been started by a shim too.
    seen = user.job_environment("sh", "-c", '"$@"; exit', "sh", pyenv, "exec", "python3", LAUNCHER)
    assert {name: seen[name] for name in seen if "PYENV" in name} == {"PYENV_ROOT": str(root), **chosen}
    assert seen["PATH"] == user.env["PATH"]


@pytest.mark.parametrize("newer", [True, False])
def test_an_old_python_looks_for_a_newer_one_or_says_what_to_install(user, tmp_path, newer):
    if newer:
        (tmp_path / "python3.12").symlink_to(sys.executable)
    user.env |= {"XDG_CACHE_HOME": str(toolchain.CACHE.parent), "PATH": str(tmp_path)}
    as_old = "import runpy, sys; sys.hexversion = 0x030900F0; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"  # noqa: E501
    out, err = user.spawn(sys.executable, "-I", "-c", as_old, LAUNCHER, "--help").communicate()
    assert ("Usage" in out, "needs Python 3.11 or newer" in err) == (newer, not newer)


def test_a_failed_set_up_says_so_and_leaves_no_environment(user, tmp_path):
    shutil.copytree(ROOT / "bin", tmp_path / "bin")
    (tmp_path / "locks").mkdir()
    (tmp_path / "locks" / "run.txt").write_text("./no-such-folder\n")
    process = user.spawn(sys.executable, tmp_path / "bin" / "bgterm")
    out, err = process.communicate()
    assert (process.returncode, out) == (1, "")
    assert "set-up failed" in err
    assert not list(user.cache.glob("run-*/"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_starts_a_server(user, tmp_path, source):
    user.serve(install(source, tmp_path) / "bgterm")


def test_the_locks_name_no_registry():
    assert '"resolved"' not in (ROOT / "tests/hosts/package-lock.json").read_text()
    for lock in (ROOT / "locks").iterdir():
        assert "://" not in lock.read_text()


def test_the_locks_satisfy_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    run = project["project"]["dependencies"]
    extras = [line for lines in project["project"]["optional-dependencies"].values() for line in lines]
    for name, wanted in (("run", run), ("dev", run + extras + project["dependency-groups"]["dev"])):
        pins = dict(re.findall(r"^(\S+)==(\S+)", (ROOT / "locks" / f"{name}.txt").read_text(), re.M))
        for requirement in map(Requirement, wanted):
            assert pins.get(requirement.name.lower(), "") in requirement.specifier, (
                f"{requirement}: run bin/lock"
            )
