import pytest
from click.testing import CliRunner

from bgterm.hosts.cli import bgterm


@pytest.fixture(autouse=True)
def homes(tmp_path, monkeypatch):
    """No test may come near the user's own hosts."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "pi"))
    for host in ("codex", "claude", "pi"):
        (tmp_path / host).mkdir()


@pytest.fixture
def run():
    def running(*arguments, status=0):
        ran = CliRunner().invoke(bgterm, arguments, catch_exceptions=False)
        assert ran.exit_code == status, ran.output
        return ran.output

    return running
