"""What install writes, as the real Codex and the real Pi take it."""

import json
import os
import subprocess
import sys

import pytest
from support import installs, pihost
from support.codexhost import CodexHost, call, say
from support.toolchain import LAUNCHER

JOB = call("start_terminal", command="echo $((6 * 7))", until="exit")


@pytest.mark.parametrize("source", ["launcher", "wheel"])
def test_the_written_commands_need_no_bgterm_on_path_and_import_nothing_from_a_project(source, tmp_path):
    bgterm = [sys.executable, LAUNCHER]
    if source == "wheel":
        bgterm = [installs.install("wheel", tmp_path) / "bgterm"]
    subprocess.run([*bgterm, "--version"], check=True, capture_output=True)
    path = {"PATH": installs.without("bgterm", tmp_path)}
    with CodexHost([JOB, say("done")], bgterm=bgterm, env=path) as host:
        for folder in (host.cwd, host.home):
            (folder / "click.py").write_text("raise SystemExit('hijacked')")
        assert "\n42\n" in host.exec().answers()[0]
        assert (str(LAUNCHER) in host.config.read_text()) == (source == "launcher")
    with pihost.PiHost([JOB], extensions=[], env=path) as host:
        env = os.environ | {"PI_CODING_AGENT_DIR": str(host.agent_dir)}
        subprocess.run([*bgterm, "install", "pi"], env=env, check=True, capture_output=True)
        host.run_print("go", timeout=150)
        assert "\n42\n" in host.model.requests[1].texts("tool")[0]


def test_in_a_sandboxed_codex_a_start_needs_approval_and_a_read_does_not():
    with CodexHost(
        [call("start_terminal", command="touch ran"), call("list_terminals"), say("done")]
    ) as host:
        refused, listed = host.exec("go", "--sandbox", "read-only").answers()
        assert "requires approval" in refused and "No terminals." in listed
        assert not (host.cwd / "ran").exists()


def test_a_code_mode_model_gets_the_tools_directly():
    with CodexHost([JOB, say("done")]) as host:
        listing = host.spawn("debug", "models", "--bundled", stdout=subprocess.PIPE)
        models = json.loads(listing.communicate()[0])["models"]
        name = next(model["slug"] for model in models if model.get("tool_mode") == "code_mode_only")
        last = host.exec("go", "--model", name)
        assert "start_terminal" in last.tools and "\n42\n" in last.answers()[0]


def test_doctor_says_that_hooks_await_trust_until_they_have_it():
    with CodexHost(trust=False) as host:
        before = host.bgterm("doctor")
        assert before.returncode == 1 and "fix: type /hooks in Codex" in before.stdout
        host.trust()
        assert "Nothing to change" in host.bgterm("install", "codex").stdout
        after = host.bgterm("doctor")
        assert after.returncode == 0 and "Codex trusts the hooks" in after.stdout
        host.config.write_text("model_verbosity = 3\n" + host.config.read_text())
        assert "fix: run codex to see why" in host.bgterm("doctor").stdout


def test_linked_dotfiles_with_windows_line_endings_work_and_come_back_whole():
    held = call("start_terminal", command="sleep 0.5; echo result=$((6 * 7))", hold=True, wait_ms=0)
    with CodexHost([held], install=False, config="mcp_servers = {}  # none yet") as host:
        (link := host.root / "link").symlink_to(host.home)
        host.env["CODEX_HOME"] = str(link)
        host.config.write_bytes(host.config.read_bytes().replace(b"\n", b"\r\n"))
        (host.home / "hooks.json").write_text("{}")
        for name in ("config.toml", "hooks.json"):
            (host.home / name).symlink_to((host.home / name).rename(host.root / name))
        before = host.config.read_bytes()
        assert host.bgterm("install", "codex").returncode == 0
        host.trust()
        last = host.exec()
        assert last.count("result=42") == 1 and last.count("cannot hold") == 0
        assert host.bgterm("uninstall", "codex").returncode == 0
        assert host.config.is_symlink() and host.config.read_bytes().strip() == before.strip()


def test_uninstalling_leaves_a_later_hook_of_the_user_s_trusted():
    with CodexHost([say("done")], trust=False) as host:
        host.add_hook("Stop", "touch hooked")
        assert host.bgterm("uninstall", "codex").returncode == 0
        assert "start_terminal" not in host.exec().tools and (host.cwd / "hooked").exists()
        assert host.config.read_text().count("trusted_hash") == 1
