"""Pi: a copy of the extension in its agent folder."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from bgterm.errors import BadCall
from bgterm.hosts.install.changes import Change, own_files, read, read_json, refusal
from bgterm.hosts.install.command import launcher
from bgterm.hosts.install.finding import Finding, starts
from bgterm.hosts.pi.package import extension_files

NEXT = "Start Pi anew, or type /reload. After updating bgterm, run this command again."

_ENGINE = "engine.json"


def folder() -> Path:
    return _home() / "extensions" / "bgterm"


def installed() -> bool:
    return _copied() or _as_package() is not None


def install() -> list[Change]:
    if package := _as_package():
        raise refusal(_home() / "settings.json", f"Pi already loads bgterm; first run pi remove {package}")
    if not _copied() and (folder() / "index.ts").exists():
        raise refusal(folder(), "it holds an extension that this command did not put there")
    files = extension_files()
    if command := launcher():
        files[_ENGINE] = json.dumps([*command, "pi-bridge"]) + "\n"
    return own_files(folder(), files)


def uninstall() -> list[Change]:
    if _copied():
        return own_files(folder(), dict.fromkeys(extension_files()))
    if package := _as_package():
        raise BadCall(f"Pi manages bgterm as a package. Run: pi remove {package}")
    return []


def check() -> Iterator[Finding]:
    if not _copied():
        yield Finding(f"Pi manages it as the package {_as_package()}")
        return
    try:
        engine = msgspec.json.decode(read(folder() / _ENGINE) or "", type=list[str])
        yield starts("pi", [*engine, "terminal", "1"])
    except msgspec.DecodeError:
        yield Finding(f"{folder() / _ENGINE} is damaged", "bgterm install pi")
    if any(change.path.name != _ENGINE for change in own_files(folder(), extension_files())):
        yield Finding("the extension is out of date", "bgterm install pi")
    if package := _as_package():
        yield Finding("Pi loads bgterm twice, and the tools clash", f"pi remove {package}")


def _copied() -> bool:
    return (folder() / _ENGINE).exists()


def _home() -> Path:
    return Path(os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent").expanduser().absolute()


def _as_package() -> str | None:
    """The source that `pi install` was given, if it names bgterm."""
    path = _home() / "settings.json"
    packages = read_json(path).get("packages") or []
    if not isinstance(packages, list):
        raise refusal(path, "packages is not a list")
    for entry in packages:
        source = str(entry.get("source") if isinstance(entry, dict) else entry)
        local = _home() / source / "src" / "bgterm" / "hosts" / "pi"
        if Path(source).name.partition("@")[0].removesuffix(".git") == "bgterm" or local.is_dir():
            return re.sub(r"(?<=://)[^/]*@", "", source)  # A URL may carry a token.
    return None
