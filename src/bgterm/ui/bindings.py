"""A person's keys, as every host reports them, and what they are bound to."""

from time import monotonic

from msgspec import Struct

PASTE = "paste"
WHEEL_ROWS = {"wheelup": -3, "wheeldown": 3}

_SHORT = {"escape": "esc", "return": "enter", "pageup": "pgup", "pagedown": "pgdn"}
_ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
_PAUSE_SECONDS = 1.0

Names = tuple[str, ...]


class Key(Struct, frozen=True):
    name: str = ""
    """Such as `ctrl+c` or `up`, or PASTE."""
    data: str = ""
    """What it sends. Empty if that depends on the program's modes."""

    @property
    def text(self) -> str:
        return self.data if self.name != PASTE and self.data.isprintable() else ""

    def among(self, *names: str) -> bool:
        return self.text in names or _spelling(self.name) in map(_spelling, filter(_is_chord, names))


class Bindings(Struct, frozen=True):
    """Pi replaces these with the person's own."""

    up: Names = ("up",)
    down: Names = ("down",)
    confirm: Names = ("enter",)
    cancel: Names = ("escape", "q", "ctrl+c")
    interrupt: Names = ()
    scroll_up: Names = ("up",)
    scroll_down: Names = ("down",)
    page_up: Names = ("pageup",)
    page_down: Names = ("pagedown",)


class Typing:
    """When a program goes away under a person's hands, the rest of their words must not act as commands."""

    def __init__(self) -> None:
        self._last = 0.0
        self._cut_off = False

    def cut_off(self) -> None:
        self._cut_off = True

    def counts(self, key: Key) -> bool:
        """After a cut, no character does until the person has paused."""
        if not key.text:
            return True
        now = monotonic()
        self._cut_off &= now - self._last < _PAUSE_SECONDS
        self._last = now
        return not self._cut_off


def label(*choices: Names) -> str:
    """The first key of each binding, for a hint."""
    names = (_spelling(names[0]) for names in choices if names)
    return "/".join(_ARROWS.get(name, name) for name in names)


def _is_chord(name: str) -> bool:
    """A single character is matched by what it types, so that `G` is not `g`."""
    return len(name) > 1


def _spelling(name: str) -> str:
    *held, base = name.lower().split("+")
    return "+".join([*sorted(held), _SHORT.get(base, base)])
