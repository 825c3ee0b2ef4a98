"""Removing and setting tables in a user's TOML file, with its comments and layout kept."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from bgterm.hosts.install.changes import Change, differences, read, refusal

Address = tuple[str, ...]
Values = Mapping[Address, Mapping[str, Any]]


def edit(path: Path, remove: Sequence[Address], put: Values) -> list[Change]:
    """A new text is used only if it parses to exactly the data that the edit should give."""
    before = read(path)
    wanted = _without_empty(_edited(tomllib.loads(before or ""), remove, put))
    if wanted == _without_empty(tomllib.loads(before or "")):
        return []
    for method in (_by_sections, _in_place):
        with suppress(TOMLKitError, ValueError):
            after = method(before or "", remove, put)
            if _without_empty(tomllib.loads(after)) == wanted:
                return [Change(path, before, after, differences(before or "", after))]
    raise refusal(path, "its layout cannot be edited safely; give each table a [header] of its own")


def _by_sections(text: str, remove: Sequence[Address], put: Values) -> str:
    """Cuts and appends whole sections. tomlkit would drop the comments that follow a removed table."""
    kept = ""
    for section in re.split(r"(?m)^(?=[ \t]*\[)", text):
        header, *lines = section.splitlines(keepends=True) or [""]
        if any(_address(header)[: len(address)] == address for address in remove):
            last = max((n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), default=-1)
            kept, section = (
                kept.removesuffix("\n") if kept.endswith("\n\n") else kept,
                "".join(lines[last + 1 :]),
            )
        kept += section
    for address, values in put.items():
        kept += "\n" * (bool(kept) + (kept[-1:] not in ("", "\n")))
        kept += f"[{tomlkit.key(address).as_string()}]\n{tomlkit.dumps(values)}"
    return kept


def _in_place(text: str, remove: Sequence[Address], put: Values) -> str:
    """For a table that is already there, or is written inline."""
    return tomlkit.dumps(_edited(tomlkit.parse(text), remove, put))


def _edited(document: Any, remove: Sequence[Address], put: Values) -> Any:
    for *parents, name in remove:
        table = document
        for key in parents:
            table = table.get(key, {})
        table.pop(name, None)
    for address, values in put.items():
        table = document
        for key in address:
            if key not in table:
                table[key] = tomlkit.inline_table() if isinstance(table, InlineTable) else {}
            table = table[key]
        table.update({key: value for key, value in values.items() if table.get(key) != value})
    return document


def _address(header: str) -> Address:
    address: Address = ()
    with suppress(ValueError):
        table = tomllib.loads(header) if header.lstrip().startswith("[") else {}
        while table and isinstance(table, dict):
            ((key, table),) = table.items()
            address += (key,)
    return address


def _without_empty(table: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _without_empty(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in inner.items() if value != {}}
