"""Key names, and the bytes that a terminal sends for them."""

import re

from bgterm.errors import BadCall
from bgterm.output.views import Modes

ENTER = b"\r"
ESCAPE = b"\x1b"
INTERRUPT = b"\x03"

_ALIASES = {"return": "enter", "esc": "escape", "del": "delete", "pgup": "pageup", "pgdn": "pagedown"}
_PLAIN = {"enter": "\r", "tab": "\t", "escape": "\x1b", "backspace": "\x7f", "space": " "}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_FUNCTION = {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_TILDE = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6}
_TILDE |= {"f5": 15, "f6": 17, "f7": 18, "f8": 19, "f9": 20, "f10": 21, "f11": 23, "f12": 24}
_CONTROL = {" ": "\0", "?": "\x7f", "/": "\x1f", "-": "\x1f", "\x7f": "\b", "\r": "\n", "\t": "\t"}

_SHIFT, _ALT, _CTRL = 1, 2, 4
_MODIFIER = re.compile(r"(?:(shift|s)[+-]|(alt|meta|m)[+-]|((?:ctrl|control|c)[+-]|\^))(?=.)", re.IGNORECASE)


def encode(key: str, modes: Modes) -> bytes:
    """`ctrl+c`, `Ctrl-C`, `C-c` and `^C` are one key."""
    base, held = key.strip() or key, 0
    while found := _MODIFIER.match(base):
        held |= (_SHIFT, _ALT, _CTRL)[(found.lastindex or 1) - 1]
        base = base[found.end() :]
    if len(base) > 1:
        base = re.sub(r"[ _-]|^arrow", "", base.lower())
        base = _ALIASES.get(base, base)
    sequence = _special(base, held, modes) or _character(_PLAIN.get(base, base), held)
    if sequence is None:
        raise BadCall(
            f"Unknown key {key[:40]!r}. Use one character, or {', '.join([*_PLAIN, *_CURSOR])}, pageup, "
            "pagedown, insert, delete or f1 to f12, with any of ctrl+, alt+ and shift+. Text goes in input."
        )
    return sequence.encode(errors="replace")


def _special(base: str, held: int, modes: Modes) -> str | None:
    if base in _TILDE:
        return f"\x1b[{_TILDE[base]};{held + 1}~" if held else f"\x1b[{_TILDE[base]}~"
    if letter := _CURSOR.get(base) or _FUNCTION.get(base):
        if held:
            return f"\x1b[1;{held + 1}{letter}"
        return f"\x1bO{letter}" if modes.application_cursor or base in _FUNCTION else f"\x1b[{letter}"
    return "\x1b[Z" if (base, held) == ("tab", _SHIFT) else None


def _character(character: str, held: int) -> str | None:
    if len(character) != 1:
        return None
    if held & _SHIFT:
        character = character.upper()
    if held & _CTRL:
        if character in _CONTROL:
            character = _CONTROL[character]
        elif character.isascii() and "@" <= character.upper() <= "_":
            character = chr(ord(character.upper()) & 0x1F)
        else:
            return None
    return "\x1b" + character if held & _ALT else character
