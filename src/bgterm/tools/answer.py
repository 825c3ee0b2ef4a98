"""What a tool hands to its host."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from bgterm.results import Info, Notice, Result, Stopped


class Reach(Enum):
    """How a host gets notices to its model, which decides what answers advise."""

    PUSH = auto()
    """It delivers notices by itself, and can hold a run open."""
    RIDE = auto()
    """Notices ride on the next answer."""
    SHELL = auto()
    """As RIDE, and advice is spelled as shell commands."""


class Answer(Struct, frozen=True):
    text: str
    value: Result | tuple[Info, ...] | tuple[Stopped, ...] | None = None
    """The typed result behind the text."""
    details: Mapping[str, Any] = {}
    """The `bg` tools' fixed details."""
    notices: tuple[Notice, ...] = ()
    """Those that the text includes."""
