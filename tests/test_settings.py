import re
from pathlib import Path

import pytest

from bgterm import BadCall, Settings
from bgterm.settings import config_path


def save(data):
    path = Path(config_path())
    path.parent.mkdir(parents=True)
    path.write_bytes(data)


def test_variables_override_the_file(monkeypatch):
    save(b"max_running = 3\nmax_tracked = 9\n")
    monkeypatch.setenv("BGTERM_MAX_RUNNING", " 5 ")
    monkeypatch.setenv("BGTERM_TOOLS", "BG")
    monkeypatch.setenv("BGTERM_SPARE", "tmux, kitty")
    settings = Settings.load()
    assert (settings.max_running, settings.max_tracked, settings.tools) == (5, 9, "bg")
    assert settings.spare == ("tmux", "kitty")


def test_a_file_saved_on_windows_reads_the_same():
    save(b"\xef\xbb\xbfMax-Running = 3\r\n")
    assert Settings.load().max_running == 3


def test_a_working_folder_changes_nothing(tmp_path, monkeypatch):
    for name in ("config.toml", "bgterm.toml", ".env"):
        (tmp_path / name).write_text("max_running = 1\nBGTERM_MAX_RUNNING=1\n")
    monkeypatch.chdir(tmp_path)
    assert Settings.load().max_running == 8


@pytest.mark.parametrize(
    ("data", "cause"), [(b"max_runing = 1", "max_runing"), (b"max_running = 0", ">= 1"), (b"= 1", "line 1")]
)
def test_a_bad_file_is_named_with_its_fault(data, cause):
    save(data)
    with pytest.raises(BadCall, match=rf"config\.toml.*{cause}"):
        Settings.load()


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("BGTERM_MAX_RUNNING", "many")
    with pytest.raises(BadCall, match="BGTERM_MAX_RUNNING"):
        Settings.load()


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert sorted(re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE)) == sorted(Settings.__struct_fields__)
