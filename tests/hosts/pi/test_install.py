"""Each way of giving Pi the extension ends with a tool that works."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.agent import eventually
from support.installs import commit_copy, install, without
from support.pihost import call
from support.pijobs import answer, command, run, ui_requests
from support.toolchain import ROOT

JOB = call("start_terminal", command="echo $((6 * 7))", until="exit")


def works(host):
    result = host.run_print("go", timeout=150)
    assert "\n42\n" in answer(host.model.requests[1]), result.stderr


def with_own_cache(tmp_path):
    """For a launcher that has to set itself up: what reaches the package index, and no key of a provider."""
    wanted = ("PIP_", "UV_", "SSL_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
    env = {name: value for name, value in os.environ.items() if name.upper().startswith(wanted)}
    return env | {"XDG_CACHE_HOME": str(tmp_path / "cache")}


def test_pi_install_from_a_path(pi):
    host = pi(JOB, extensions=[])
    assert host.cli("install", str(ROOT)).returncode == 0
    works(host)


def test_pi_install_from_a_git_url_shows_the_first_set_up(pi, tmp_path):
    served = tmp_path / "served" / "owner"
    served.mkdir(parents=True)
    subprocess.run(["git", "clone", "-q", "--bare", commit_copy(tmp_path), served / "bgterm.git"], check=True)
    subprocess.run(["git", "update-server-info"], cwd=served / "bgterm.git", check=True)
    host = pi(JOB, extensions=[], env=with_own_cache(tmp_path))
    handler = partial(SimpleHTTPRequestHandler, directory=served.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            installed = host.cli("install", f"git:http://127.0.0.1:{server.server_port}/owner/bgterm.git")
        finally:
            server.shutdown()
    assert installed.returncode == 0, installed
    assert not list(host.agent_dir.glob("git/**/node_modules/@*")), "Pi supplies its own packages"
    rpc = host.rpc()
    rpc.prompt("go")
    rpc.wait_event("agent_settled", timeout=150)
    assert "\n42\n" in answer(host.model.requests[1])
    statuses = [event.get("statusText") for event in ui_requests(rpc, "setStatus")]
    assert "setting up" in statuses[0] and statuses[-1] is None


def test_a_copy_written_from_the_wheel_needs_no_python_on_path(pi, tmp_path):
    host = pi(JOB, extensions=[], env={"PATH": without("py", tmp_path)})
    write = (
        "import pathlib, sys; from bgterm.hosts.pi.package import extension_files\n"
        "folder = pathlib.Path(sys.argv[1]); folder.mkdir(parents=True)\n"
        "for name, text in extension_files().items(): (folder / name).write_text(text, encoding='utf-8')"
    )
    python = install("wheel", tmp_path) / "python"
    subprocess.run([python, "-c", write, host.agent_dir / "extensions" / "bgterm"], check=True)
    works(host)


def test_a_missing_python_gives_one_message_and_is_found_once_installed(pi, tmp_path):
    path = without("py", tmp_path)
    host = pi(JOB, env={"PATH": path})
    rpc = host.rpc()
    run(rpc)
    assert "needs Python 3.11 or newer" in answer(host.model.requests[1])
    assert ui_requests(rpc, "notify") == [] and rpc.stderr == ""
    os.symlink(sys.executable, os.path.join(path, "python3"))
    assert command(rpc, "/ps") == "No background terminals."


def test_escape_and_quit_do_not_wait_for_a_slow_set_up(pi, tmp_path):
    path = without("py", tmp_path)
    slow = Path(path, "python3")
    slow.write_text("#!/bin/sh\necho still working >&2\nexec sleep 600\n")
    slow.chmod(0o755)
    host = pi(JOB, env={"PATH": path})
    tui = host.tui()
    tui.submit("go")
    tui.wait_text("still working")
    tui.keys("Escape")
    tui.wait_text("cancelled")
    tui.submit("/quit")
    eventually(lambda: not tui.alive and not host.leftovers())
