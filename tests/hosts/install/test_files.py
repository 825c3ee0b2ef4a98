"""What install and uninstall do to the user's files."""

import json
import os
import subprocess
import sys
import tomllib

import pytest

from bgterm.hosts.install import command

HOSTS = ["codex", "claude", "pi"]
THEIRS = {"type": "command", "command": "notify-send done"}
CONFIGS = {
    "tables": '# mine\nmodel = "o" # why\n\n[mcp_servers.d]\ncommand = "d"\nenv = { KEY = "hunter2" }\n',
    "no servers": '# größer\nmodel = "o"\n\n[tui]\ntheme = "dark"  # eyes\n',
    "scattered": '[mcp_servers.a]\ncommand = "a"\n\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
    "inline": 'mcp_servers = { a = { command = "a", env = { KEY = "hunter2" } } }\nmodel = "o"\n',
    "dotted": 'mcp_servers.a.command = "a"\nmodel = "o"\n\n[tui]\nx = 1\n',
    "windows": '# mine\r\nmodel = "o"\r\n\r\n[tui]\r\nx = 1\r\n',
}


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def config(tmp_path):
    return tmp_path / "codex" / "config.toml"


@pytest.fixture
def hooks(tmp_path):
    return tmp_path / "codex" / "hooks.json"


@pytest.mark.parametrize("host", HOSTS)
def test_installing_shows_its_changes_and_can_be_repeated_and_undone(run, tmp_path, host):
    planned = run("install", host, "--dry-run")
    assert snapshot(tmp_path) == {}
    shown = run("install", host.upper())
    written = snapshot(tmp_path)
    assert written and all(path.is_relative_to(tmp_path / host) for path in written)
    assert all(f"would create {path}" in planned and f"create {path}" in shown for path in written)
    assert "Nothing to change" in run("install", host) and snapshot(tmp_path) == written
    run("uninstall", host)
    assert not any(snapshot(tmp_path).values()) and not list(tmp_path.rglob("bgterm"))
    assert "not installed" in run("uninstall", host)


@pytest.mark.parametrize("host", ["codex", "claude"])
def test_nothing_is_approved_or_trusted_for_the_user(run, tmp_path, host):
    assert "Left for you to approve" in run("install", host)
    for written in snapshot(tmp_path).values():
        text = written.replace(bytes(tmp_path), b"")
        assert not any(word in text for word in (b"approv", b"trusted_hash", b"allow", b"permission"))


@pytest.mark.parametrize("layout", CONFIGS)
def test_the_user_s_settings_and_comments_are_kept(run, config, layout):
    text = CONFIGS[layout]
    config.write_bytes(text.encode())
    assert "hunter2" not in run("install", "codex")
    after = config.read_bytes().decode()
    data = tomllib.loads(after)
    assert data["mcp_servers"].pop("bgterm")["tool_timeout_sec"] > 600
    assert data == {"mcp_servers": {}} | tomllib.loads(text)
    assert after.count("\r\n") == (after.count("\n") if "\r\n" in text else 0)
    assert "hunter2" not in run("uninstall", "codex")
    assert config.read_bytes().decode().replace(" ", "") == text.replace(" ", "")


def test_no_value_of_the_user_s_is_shown(run, config):
    config.write_text('[mcp_servers.bgterm]\nargs = ["hunter2"]\nenv = { NPM_TOKEN = "hunter2" }\n')
    shown = run("install", "codex") + run("uninstall", "codex")
    assert "+tool_timeout_sec = " in shown and "-mcp_servers.bgterm" in shown and "hunter2" not in shown


def test_mixed_line_endings_stay_as_they_are(run, config):
    config.write_bytes(text := b'a = """x\ny"""\r\nb = 1\n')
    run("install", "codex")
    run("uninstall", "codex")
    assert config.read_bytes() == text


def test_another_server_of_the_same_name_is_left_alone(run, config):
    config.write_text(text := '[mcp_servers.bgterm]\nurl = "http://localhost:1"\n')
    assert "another server" in run("install", "codex", status=2)
    assert "not installed" in run("uninstall", "codex") and config.read_text() == text


def test_a_hook_that_an_update_changes_loses_its_record_of_trust(run, config, hooks):
    run("install", "codex")
    hooks.write_text(hooks.read_text().replace("86400", "600", 1))
    keys = [f"{hooks}:{event}:0:0" for event in ("stop", "user_prompt_submit")]
    records = "".join(f'[hooks.state."{key}"]\ntrusted_hash = "sha256:0"\n' for key in keys)
    config.write_text(config.read_text() + records)
    run("install", "codex")
    state = tomllib.loads(config.read_text())["hooks"]["state"]
    assert [key for key in state if state[key]] == keys[1:]


def test_a_comment_after_bgterm_s_table_outlives_it(run, config):
    run("install", "codex")
    theirs = "# About my theme\n[tui]\nx = 1\n"
    config.write_text(f"{config.read_text()}\n{theirs}")
    run("uninstall", "codex")
    assert config.read_text().lstrip() == theirs


def test_the_user_s_additions_to_the_server_outlive_a_new_install(run, config):
    config.write_text(
        '[mcp_servers.bgterm]\ncommand = "old"\nenv_vars = ["NPM_TOKEN"]  # registry\n\n'
        '[mcp_servers.bgterm.tools.stop_terminal]\napproval_mode = "approve"\n'
    )
    run("install", "codex")
    server = tomllib.loads(config.read_text())["mcp_servers"]["bgterm"]
    assert server["command"] != "old" and server["env_vars"][:2] == ["NPM_TOKEN", "CODEX_HOME"]
    assert (
        server["tools"] == {"stop_terminal": {"approval_mode": "approve"}}
        and "# registry" in config.read_text()
    )


def test_the_user_s_hooks_keep_their_places(run, hooks):
    theirs = {"description": "mine \ud83d", "hooks": {"Stop": [{"hooks": [THEIRS]}], "PreToolUse": []}}
    hooks.write_text("\ufeff" + json.dumps(theirs))
    run("install", "codex")
    assert [group["hooks"][0]["type"] for group in json.loads(hooks.read_text())["hooks"]["Stop"]] == [
        "command",
        "mcp_tool",
    ]
    run("uninstall", "codex")
    assert json.loads(hooks.read_text()) == theirs


def test_a_link_stays_a_link_and_a_mode_stays(run, config, tmp_path):
    real = tmp_path / "dotfiles.toml"
    real.write_text("")
    real.chmod(0o640)
    config.symlink_to(real)
    run("install", "codex")
    assert config.is_symlink() and "bgterm" in real.read_text() and real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize("command", ["install", "uninstall"])
@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("config.toml", b'model = "o\n', "line 1"),
        ("config.toml", b"mcp_servers = 3\n", "mcp_servers"),
        ("config.toml", 'model = "o"'.encode("utf-16"), "utf-8"),
        ("hooks.json", b'{"hooks": {},}', "line 1"),
        ("hooks.json", b"[]", "not a JSON object"),
        ("hooks.json", b'{"hooks": {"Stop": {}}}', "Expected `array`"),
    ],
)
def test_a_broken_file_is_refused_and_no_file_is_touched(run, tmp_path, command, name, text, cause):
    (tmp_path / "codex" / name).write_bytes(text)
    before = snapshot(tmp_path)
    message = run(command, "codex", status=2)
    assert name in message and cause in message and snapshot(tmp_path) == before


def test_if_one_file_is_read_only_neither_is_changed(run, tmp_path, hooks):
    hooks.write_text("{}")
    hooks.chmod(0o444)
    assert "read-only" in run("install", "codex", status=2)
    assert "read-only" in run("install", "codex", "--dry-run", status=2)
    assert snapshot(tmp_path) == {hooks: b"{}"}
    hooks.chmod(0o644)
    run("install", "codex")
    hooks.chmod(0o444)
    before = snapshot(tmp_path)
    assert "read-only" in run("uninstall", "codex", status=2) and snapshot(tmp_path) == before


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_under_sudo_a_file_keeps_its_owner(run, config):
    config.write_text("")
    os.chown(config, 1234, 1234)
    run("install", "codex")
    assert (config.stat().st_uid, config.stat().st_gid) == (1234, 1234)


def test_claude_s_hooks_block_nothing_once_the_checkout_is_gone(run, tmp_path, monkeypatch):
    script = tmp_path / "bgterm"
    script.write_text("import sys; print(__name__, *sys.argv)")
    monkeypatch.setattr(command, "launcher", lambda: [sys.executable, "-I", str(script)])
    run("install", "claude")
    events = json.loads((tmp_path / "claude/skills/bgterm/hooks/hooks.json").read_text())["hooks"]
    hold, wake = ([hook["command"], *hook["args"]] for hook in events["Stop"][0]["hooks"])
    assert subprocess.check_output(wake, text=True) == f"__main__ {script} hook --wake\n"
    script.unlink()
    assert [subprocess.run(hook, capture_output=True).returncode for hook in (hold, wake)] == [1, 1]


def test_a_home_spelled_with_a_tilde_or_left_out_is_found(run, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", "~/my codex")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "")
    monkeypatch.delenv("PI_CODING_AGENT_DIR")
    for host in HOSTS:
        run("install", host)
    for path in (
        "my codex/hooks.json",
        ".claude/skills/bgterm/.mcp.json",
        ".pi/agent/extensions/bgterm/index.ts",
    ):
        assert (tmp_path / path).exists()


def test_pi_is_not_given_the_tools_twice(run, tmp_path):
    settings = tmp_path / "pi" / "settings.json"
    settings.write_text('{"packages": ["https://me:hunter2@example.com/owner/bgterm.git@v1"]}')
    for verb in ("install", "uninstall"):
        assert "pi remove https://example.com/owner/bgterm.git@v1" in run(verb, "pi", status=2)
    assert "Pi manages it" in run("doctor")
    settings.write_text('{"packages": 3}')
    assert "packages is not a list" in run("install", "pi", status=2)


@pytest.mark.parametrize(
    "path",
    [
        "claude/skills/bgterm/SKILL.md",
        "claude/skills/bgterm/.claude-plugin/plugin.json",
        "pi/extensions/bgterm/index.ts",
    ],
)
def test_what_the_user_made_under_the_same_name_is_left_alone(run, tmp_path, path):
    host = path.partition("/")[0]
    (tmp_path / path).parent.mkdir(parents=True)
    (tmp_path / path).write_text("mine")
    run("install", host, status=2)
    run("uninstall", host)
    assert (tmp_path / path).read_text() == "mine"
