"""The environment of a job under Codex.

Codex gives an MCP server a handful of variables, too few to build anything. Its own commands get its
whole environment, less what `shell_environment_policy` takes out, and so do terminals. They get less
in one way: a secret-looking variable needs the user's explicit word, since an editor or an
administrator can set a policy that is in no file which bgterm can read.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import msgspec
import tomli

from bgterm.errors import BadCall
from bgterm.hosts.codex.config import Table, home

_CORE = (
    *("PATH", "SHELL", "TMPDIR", "TEMP", "TMP", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "USER"),
    *("PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERNAME", "USERPROFILE", "*APPDATA", "PROGRAM*"),
)
_CODEX_SECRETS = ("*KEY*", "*SECRET*", "*TOKEN*")
_SECRETS = (*_CODEX_SECRETS, "*PASSW*", "*PASSPHRASE*", "*_PASS", "*CREDENTIAL*")
_SIGN_IN = ("CODEX_*", "OPENAI_*")
_SYSTEM = Path("/etc/codex")
_POLICY = "shell_environment_policy"


class _Policy(msgspec.Struct, frozen=True):
    inherit: Literal["all", "core", "none"] = "all"
    ignore_default_excludes: bool | None = None
    filters: dict[str, Literal["include", "exclude"]] = {}
    set: dict[str, str] = {}

    def apply(self, env: Mapping[str, str]) -> dict[str, str]:
        inherited = {"all": ("*",), "core": _CORE, "none": ()}[self.inherit]
        excluded = [pattern for pattern, action in self.filters.items() if action == "exclude"]
        included = [pattern for pattern, action in self.filters.items() if action == "include"]
        if self.ignore_default_excludes is False:
            excluded += _CODEX_SECRETS
        kept = {name: env[name] for name in env if _among(name, inherited) and not _among(name, excluded)}
        return {name: value for name, value in (kept | self.set).items() if _among(name, included or "*")}


def job_environment(
    codex_env: Mapping[str, str], granted: Mapping[str, str], argv: Sequence[str], cwd: str
) -> dict[str, str]:
    """`granted` is what Codex gave this server, and `argv` is Codex's command line."""
    layers = [_read(_SYSTEM / "config.toml"), _read(home() / "config.toml")]
    layers += (_read(home() / f"{name}.config.toml") for name in _values(argv, "-p", "--profile"))
    trusted, doubtful = _project_layers(Path(cwd), _merged(layers).get("projects", {}))
    layers += [*trusted, *map(_override, _values(argv, "-c", "--config"))]
    policy = _policy(_merged([*layers, _read(_SYSTEM / "managed_config.toml")]))
    env = {
        name: value
        for name, value in codex_env.items()
        if not _among(name, _SECRETS) or (policy.ignore_default_excludes and not _among(name, _SIGN_IN))
    }
    env = policy.apply(env | dict(granted))
    # A project that is not plainly trusted may take variables away, and never add one.
    return _policy(_merged(doubtful), set={}).apply(env)


def _among(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern.upper().replace("[", "[[]")) for pattern in patterns)


def _read(path: Path) -> Table:
    try:
        return tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise BadCall(f"Cannot read {path} for Codex's {_POLICY}: {error}") from None


def _values(argv: Sequence[str], short: str, long: str) -> Iterator[str]:
    for word, following in zip(argv, [*argv[1:], ""], strict=True):
        if word in (short, long):
            yield following
        elif joined := re.fullmatch(rf"(?:{long}=|{short}=?)([\w.-]+(?:=.*)?)", word, re.DOTALL):
            yield joined[1]


def _override(setting: str) -> Table:
    """`a.b=value`, where a value that is not TOML is a string."""
    path, _, text = setting.partition("=")
    try:
        value = tomli.loads(f"value = {text}")["value"]
    except ValueError:
        value = text.strip().strip("\"'")
    for key in reversed(path.strip().split(".")):
        value = {key.strip("\"'"): value}
    return dict(value)


def _project_layers(cwd: Path, projects: Table) -> tuple[list[Table], list[Table]]:
    """From the project's root down: the layers that the user has trusted, and the rest."""
    folders = [cwd, *cwd.parents]
    depth = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    trusted: list[Table] = []
    doubtful: list[Table] = []
    for folder in reversed(folders[: depth + 1]):
        if (folder / ".codex").resolve() != home():
            word = projects.get(str(folder)) or projects.get(str(folders[depth]), {})
            layers = trusted if word.get("trust_level") == "trusted" else doubtful
            layers.append(_read(folder / ".codex" / "config.toml"))
    return trusted, doubtful


def _merged(layers: Sequence[Table]) -> Table:
    merged: Table = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            both = isinstance(below, dict) and isinstance(value, dict)
            merged[key] = _merged([merged[key], value]) if both else value
    return merged


def _policy(config: Table, **changes: object) -> _Policy:
    try:
        table = msgspec.convert(config.get(_POLICY, {}), Table)
        # Older versions of Codex spell the filters as two lists.
        older = dict.fromkeys(table.get("include_only", ()), "include")
        older |= dict.fromkeys(table.get("exclude", ()), "exclude")
        return msgspec.convert(table | {"filters": older | table.get("filters", {})} | changes, _Policy)
    except (msgspec.ValidationError, TypeError) as error:
        raise BadCall(f"Cannot follow Codex's {_POLICY}: {error}") from None
