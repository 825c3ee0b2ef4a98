"""Changes to a user's files: planned in full, shown, then written so that no file is ever half there."""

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
    """For a file that the user shares with bgterm: what comes, after +, and what goes, after -.

    Never the user's own text, which may hold a secret.
    """

    @property
    def verb(self) -> str:
        return "create" if self.before is None else "remove" if self.after is None else "change"


def read(path: Path) -> str | None:
    """CRLF becomes LF, and is put back on writing. A file that has both is taken as it is."""
    try:
        raw = path.read_bytes()
        return raw.replace(_newline(raw).encode(), b"\n").decode("utf-8-sig")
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
    # Half of a surrogate pair, which JSON allows, goes back to being an escape.
    return json.dumps(value, indent=2, ensure_ascii=False).encode(errors="backslashreplace").decode() + "\n"


def refusal(path: Path, cause: object) -> BadCall:
    return BadCall(f"Cannot use {path}: {cause}. Nothing was changed.")


def own_files(folder: Path, files: Mapping[str, str | None]) -> list[Change]:
    """For files that are bgterm's alone."""
    changes = (Change(folder / name, read(folder / name), text) for name, text in files.items())
    return [change for change in changes if change.before != change.after]


def check_writable(changes: Sequence[Change]) -> None:
    for path in (change.path for change in changes if change.before is not None):
        if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
            raise refusal(path, "it is read-only")


def apply(changes: Sequence[Change]) -> None:
    """Every new text is on disk before the first file is replaced."""
    with ExitStack() as drafts:
        moves = []
        for change in changes:
            try:
                if change.after is not None:
                    moves.append(_draft(change.path, change.after, drafts))
            except (OSError, UnicodeError) as error:
                raise refusal(change.path, error) from None
        for draft, target in moves:
            os.replace(draft, target)
    for change in changes:
        if change.after is None:
            change.path.unlink()


def remove_if_empty(folder: Path) -> None:
    for inner, _, _ in os.walk(folder, topdown=False):
        with suppress(OSError):
            os.rmdir(inner)


def _newline(raw: bytes) -> str:
    return "\r\n" if raw.count(b"\r\n") == raw.count(b"\n") > 0 else "\n"


def _draft(path: Path, text: str, drafts: ExitStack) -> tuple[Path, Path]:
    target = path.resolve()  # A link into the user's dotfiles stays a link.
    draft = target.with_name(f".{target.name}.{os.getpid()}.new")
    exists = target.exists()
    newline = _newline(target.read_bytes() if exists else b"")
    target.parent.mkdir(parents=True, exist_ok=True)
    drafts.callback(draft.unlink, missing_ok=True)
    draft.touch(0o600, exist_ok=False)
    with draft.open("w", encoding="utf-8", newline=newline) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    if exists:
        shutil.copymode(target, draft)
        if (old := target.stat()).st_uid != draft.stat().st_uid:
            shutil.chown(draft, old.st_uid, old.st_gid)
    return draft, target
