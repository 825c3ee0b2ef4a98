import json
import shutil

import pytest

from bgterm.hosts.install.command import own_command


def failures(output):
    lines = output.splitlines()
    return [f"{line} {lines[number + 1]}" for number, line in enumerate(lines) if line.startswith("FAIL")]


def test_a_sound_set_up_passes(run):
    run("install", "claude")
    run("install", "pi")
    output = run("doctor")
    assert "a terminal runs" in output and output.count("its command starts") == 2
    assert "bgterm install codex adds it" in output


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("BGTERM_MAX_RUNNING", "many", ["BGTERM_MAX_RUNNING", "correct or remove"]),
        ("BGTERM_SHELL", "/no/such/shell", ["/no/such/shell does not run", "set shell"]),
        ("BGTERM_SHELL", shutil.which("true"), ["does not run: exit 0", "set shell"]),
        ("XDG_STATE_HOME", "/dev/null/state", ["cannot be reached", "XDG_STATE_HOME"]),
    ],
)
def test_a_fault_of_the_machine_is_named_with_its_fix(run, monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    (failure,) = failures(run("doctor", status=1))
    assert all(word in failure for word in words)


def test_the_user_s_interactive_shell_is_not_started(run, tmp_path):
    (tmp_path / ".bashrc").write_text("touch ~/sourced")
    run("doctor")
    assert not (tmp_path / "sourced").exists() and not (tmp_path / ".bash_history").exists()


def test_half_an_installation_is_a_fault(run, tmp_path):
    run("install", "codex")
    run("install", "claude")
    (tmp_path / "codex" / "config.toml").unlink()
    (tmp_path / "claude" / "skills" / "bgterm" / ".mcp.json").write_text("{")
    codex, claude = failures(run("doctor", status=1))
    assert codex.endswith("fix: bgterm install codex") and claude.endswith("fix: bgterm install claude")


@pytest.mark.parametrize("script", ["exit 1", "echo Please log in.; cat >/dev/null"])
def test_a_codex_that_does_not_answer_is_named(run, tmp_path, monkeypatch, script):
    run("install", "codex")
    (stub := tmp_path / "codex" / "codex").write_text(f"#!/bin/sh\n{script}\n")
    stub.chmod(0o755)
    monkeypatch.setenv("PATH", str(stub.parent), prepend=":")
    (failure,) = failures(run("doctor", status=1))
    assert "does not list its hooks" in failure


def test_each_fault_of_a_host_is_named_and_its_fix_works(run, tmp_path):
    run("install", "claude")
    run("install", "pi")
    for path in (tmp_path / "claude").rglob("*.json"):
        path.write_text(path.read_text().replace(own_command()[0], "/moved/python"))
    (tmp_path / "claude" / "settings.json").write_text(json.dumps({"disableAllHooks": True}))
    (tmp_path / "pi" / "extensions" / "bgterm" / "index.ts").write_text("// an older one")
    (tmp_path / "codex" / "config.toml").write_text("[broken")
    broken, moved, off, old = failures(run("doctor", status=1))
    assert "config.toml" in broken and "/moved/python" in moved and "remove disableAllHooks" in off
    assert moved.endswith("fix: bgterm install claude") and old.endswith("fix: bgterm install pi")
    run("install", "claude")
    run("install", "pi")
    assert failures(run("doctor", status=1)) == [broken, off]
