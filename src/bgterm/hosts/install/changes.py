"""Changes to a user's files: planned in full, shown, then written so that no file is ever half there."""

import difflib
import json
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from bgterm.errors import BadCall


class Change(Struct, frozen=True):
    path: Path
    before: str | None
    after: str | None
    """None is no file."""
    shown: tuple[str, ...] = ()
    """For a file that the user shares with bgterm: what comes, after +, and what goes, after -."""

    @property
    def verb(self) -> str:
        return "create" if self.before is None else "remove" if self.after is None else "change"


def differences(before: str, after: str) -> tuple[str, ...]:
    """The lines that differ. Their neighbours may hold a secret, and are left out."""
    lines = list(difflib.unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))[2:]
    return tuple(line for line in lines if line[1:].strip() and not line.startswith("@@"))


def read(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return None
    except (OSError, ValueError) as error:
        raise refusal(path, error) from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        value = json.loads((read(path) or "").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise refusal(path, error) from None
    if not isinstance(value, dict):
        raise refusal(path, "it is not a JSON object")
    return value


def as_json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False) + "\n"


def refusal(path: Path, cause: object) -> BadCall:
    return BadCall(f"Cannot use {path}: {cause}. Nothing was changed.")


def own_files(folder: Path, files: Mapping[str, str | None]) -> list[Change]:
    """For files that are bgterm's alone."""
    changes = (Change(folder / name, read(folder / name), text) for name, text in files.items())
    return [change for change in changes if change.before != change.after]


def apply(changes: Sequence[Change]) -> None:
    """Every new text is on disk before the first file is replaced."""
    with ExitStack() as drafts:
        moves = [_draft(change, change.after, drafts) for change in changes if change.after is not None]
        for draft, target in moves:
            os.replace(draft, target)
    for change in changes:
        if change.after is None:
            change.path.unlink()


def remove_if_empty(folder: Path) -> None:
    for inner, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(inner)


def _draft(change: Change, text: str, drafts: ExitStack) -> tuple[Path, Path]:
    target = change.path.resolve()  # A link into the user's dotfiles stays a link.
    draft = target.with_name(f".{target.name}.{os.getpid()}.new")
    exists = target.exists()
    if exists and not target.stat().st_mode & stat.S_IWUSR:
        raise refusal(change.path, "it is read-only")
    newline = "\r\n" if exists and b"\r\n" in target.read_bytes() else "\n"
    target.parent.mkdir(parents=True, exist_ok=True)
    drafts.callback(draft.unlink, missing_ok=True)
    draft.touch(0o600, exist_ok=False)
    with draft.open("w", encoding="utf-8", newline=newline) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    if exists:
        shutil.copymode(target, draft)
    return draft, target
