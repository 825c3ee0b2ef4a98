"""Every limit, once: defaults, then `config.toml` in the user's config folder, then `BGTERM_*`."""

import os
from typing import Annotated, Any, Literal

import msgspec
import platformdirs

from bgterm.errors import BadCall

KIB = 1024
MIB = 1024 * KIB

Count = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[int, msgspec.Meta(ge=0)]
Room = Annotated[int, msgspec.Meta(ge=KIB)]
Lines = Annotated[int, msgspec.Meta(ge=10)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The limits and choices of one session. docs/settings.md describes each."""

    tools: Literal["terminal", "bg"] = "terminal"
    shell: str = ""
    backend: Literal["native", "portable"] = "native"
    spare: tuple[str, ...] = (
        *("tmux", "screen", "ssh-agent", "gpg-agent"),
        *("firefox", "firefox-bin", "firefox-esr", "chrome", "chromium", "msedge", "brave", "safari"),
        *("code", "codium", "cursor", "zed", "sublime_text", "gvim", "emacs", "idea"),
    )

    max_running: Count = 8
    max_tracked: Count = 32
    max_remembered: Amount = 128
    max_command_chars: Count = 32_000
    max_write_bytes: Count = MIB
    max_keys: Count = 250

    ring_bytes: Room = 2 * MIB
    pty_log_bytes: Amount = 64 * MIB
    pipe_log_bytes: Amount = 256 * MIB
    session_log_bytes: Amount = 1024 * MIB

    read_bytes: Room = 24 * KIB
    read_lines: Lines = 500
    digest_bytes: Room = 8 * KIB
    digest_lines: Lines = 80
    hook_bytes: Room = 9_000

    grace_ms: Amount = 2_000
    kill_timeout_ms: Count = 3_000
    hold_ms: Count = 30 * 60_000
    notify_interval_ms: Amount = 10_000
    max_wait_ms: Count = 600_000
    mcp_max_wait_ms: Count = 55_000
    idle_exit_ms: Count = 60 * 60_000

    @classmethod
    def load(cls) -> "Settings":
        """Read the user's settings. Nothing in a working folder is consulted."""
        path = config_path()
        values = _read_file(path)
        _convert(values, path)
        for name in cls.__struct_fields__:
            variable = f"BGTERM_{name.upper()}"
            if text := os.environ.get(variable, "").strip():
                values[name] = [word.strip() for word in text.split(",")] if name == "spare" else text
                _convert(values, variable)
        return _convert(values, path)

    def checked(self) -> "Settings":
        """For settings made in code, which their constructor does not check."""
        return _convert(msgspec.structs.asdict(self), "Settings()")


def config_path() -> str:
    return os.path.join(platformdirs.user_config_dir("bgterm", appauthor=False), "config.toml")


def _read_file(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            table: dict[str, Any] = msgspec.toml.decode(file.read())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise BadCall(f"Cannot read {path}: {error}") from None
    return {name.lower().replace("-", "_"): value for name, value in table.items()}


def _convert(values: dict[str, Any], source: str) -> Settings:
    choices = {name: str(values[name]).strip().lower() for name in ("tools", "backend") if name in values}
    try:
        return msgspec.convert(values | choices, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise BadCall(f"Bad setting in {source}: {error}") from None
