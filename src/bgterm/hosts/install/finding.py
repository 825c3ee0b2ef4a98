from collections.abc import Sequence

from msgspec import Struct

from bgterm.hosts.install.command import why_broken


class Finding(Struct, frozen=True):
    """One result of `bgterm doctor`. With a fix, something is wrong."""

    text: str
    fix: str | None = None


def starts(host: str, command: Sequence[str]) -> Finding:
    if cause := why_broken(command):
        return Finding(f"its command does not start: {cause}", f"bgterm install {host}")
    return Finding("its command starts")
