"""Removing and setting tables in a user's TOML file, with its comments and layout kept."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from bgterm.hosts.install.changes import Change, read, refusal

Address = tuple[str, ...]
Values = Mapping[Address, Mapping[str, Any]]


def edit(path: Path, remove: Sequence[Address], put: Values) -> list[Change]:
    """A new text is used only if it parses to exactly the data that the edit should give."""
    before = read(path)
    present = tomli.loads(before or "")
    wanted = _without_empty(_edited(deepcopy(present), remove, put))
    if wanted == _without_empty(present):
        return []
    for method in (_by_sections, _in_place):
        with suppress(TOMLKitError, ValueError):
            after = method(before or "", remove, put)
            if _without_empty(tomli.loads(after)) == wanted:
                return [Change(path, before, after, tuple(_shown(present, remove, put)))]
    raise refusal(path, "its layout cannot be edited safely; give each table a [header] of its own")


def _shown(present: dict[str, Any], remove: Sequence[Address], put: Values) -> Iterator[str]:
    for *parents, name in remove:
        if name in _table(present, parents):
            yield f"-{tomlkit.key([*parents, name]).as_string()}"
    for address, values in put.items():
        if changed := _changed(_table(present, address), values):
            yield f" [{tomlkit.key(address).as_string()}]"
            yield from (f"+{line}" for line in tomlkit.dumps(changed).splitlines())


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
        _table(document, parents).pop(name, None)
    for address, values in put.items():
        table = document
        for key in address:
            if key not in table:
                table[key] = tomlkit.inline_table() if isinstance(table, InlineTable) else {}
            table = table[key]
        table.update(_changed(table, values))
    return document


def _table(document: Any, address: Sequence[str]) -> Any:
    for key in address:
        document = document.get(key, {})
    return document


def _changed(table: Mapping[str, Any], values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if table.get(key) != value}


def _address(header: str) -> Address:
    address: Address = ()
    with suppress(ValueError):
        table = tomli.loads(header) if header.lstrip().startswith("[") else {}
        while table and isinstance(table, dict):
            ((key, table),) = table.items()
            address += (key,)
    return address


def _without_empty(table: dict[str, Any]) -> dict[str, Any]:
    inner = {key: _without_empty(value) if isinstance(value, dict) else value for key, value in table.items()}
    return {key: value for key, value in inner.items() if value != {}}
