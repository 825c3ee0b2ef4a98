"""What install and uninstall do to the user's files."""

import json
import tomllib

import pytest

HOSTS = ["codex", "claude", "pi"]
THEIRS = {"type": "command", "command": "notify-send done"}
CONFIGS = {
    "tables": '# mine\nmodel = "o" # why\n\n[mcp_servers.d]\ncommand = "d"\nenv = { KEY = "hunter2" }\n',
    "no servers": '# größer\nmodel = "o"\n\n[tui]\ntheme = "dark"  # eyes\n',
    "scattered": '[mcp_servers.a]\ncommand = "a"\n\n[tui]\nx = 1\n\n[mcp_servers.b]\ncommand = "b"\n',
    "inline": 'mcp_servers = { a = { command = "a" } }\nmodel = "o"\n',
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
    run("uninstall", "codex")
    assert config.read_bytes().decode().replace(" ", "") == text.replace(" ", "")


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
    theirs = {"description": "mine", "hooks": {"Stop": [{"hooks": [THEIRS]}], "PreToolUse": []}}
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
    assert snapshot(tmp_path) == {hooks: b"{}"}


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
    (tmp_path / "pi" / "settings.json").write_text('{"packages": ["git:example.com/owner/bgterm.git@v1"]}')
    assert "pi remove git:example.com/owner/bgterm.git@v1" in run("install", "pi", status=2)
    assert "Pi manages it" in run("doctor")


def test_what_the_user_made_under_the_same_name_is_left_alone(run, tmp_path):
    for host, path in [("claude", "claude/skills/bgterm/SKILL.md"), ("pi", "pi/extensions/bgterm/index.ts")]:
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("mine")
        run("install", host, status=2)
        run("uninstall", host)
        assert (tmp_path / path).read_text() == "mine"
