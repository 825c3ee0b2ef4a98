"""Where Codex keeps its configuration, and bgterm's hooks in it."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

SERVER = "bgterm"
HOOK_TOOL = "hook"
"""Hooks call it. It is not listed, so no model sees it."""

Table = dict[str, Any]


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser().resolve()


def is_ours(handler: Mapping[str, Any]) -> bool:
    return (handler.get("server"), handler.get("tool")) == (SERVER, HOOK_TOOL)


def handlers(hooks_file: Table) -> Iterator[tuple[str, str, Table]]:
    """Each hook of hooks.json, after its event and the key under which config.toml records its trust."""
    for event, groups in hooks_file.get("hooks", {}).items():
        prefix = f"{home() / 'hooks.json'}:{re.sub(r'(?<=.)(?=[A-Z])', '_', event).lower()}"
        for row, group in enumerate(groups):
            for column, handler in enumerate(group.get("hooks", ())):
                yield event, f"{prefix}:{row}:{column}", handler


def own_handlers(hooks_file: Table) -> list[tuple[str, str, Table]]:
    return [entry for entry in handlers(hooks_file) if is_ours(entry[2])]
