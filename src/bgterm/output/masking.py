"""Keeps the values of secret-looking variables out of everything that is shown."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence

from bgterm.output.patterns import native
from bgterm.output.text import overlap, plain, strip

_SECRET_NAME = re.compile(r"(?:^|_)(?:TOKEN|KEY|APIKEY|PASS)$|SECRET|PASSWORD|PASSWD|PASSPHRASE", re.I)
_EVERYDAY = re.compile(
    r"[-+]?\d{1,11}(?:\.\d+)*|(?:~|\.\.?)[/\\].*|[a-z]:[/\\].*"
    r"|(?:en|dis)abled?|required|optional|default|always|public|private|secret|password|example|testing"
    r"|postgres|localhost|undefined|development|production",
    re.I,
)
_PATH = re.compile(r"(?:/[\w.@ -]+)+/?")

_PASSWORD_NAME = re.compile(r"(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|PASS)$", re.I)
_NAME = rb"([A-Z0-9_]*(?:TOKEN|KEY|SECRET|PASS)[A-Z0-9_]*)="
_BARE = rb"""[^\s'"$`<>(){}\[\];&|,%b]+"""
_QUOTED = rb"""(?m)(?:^[+-]?|[\s;(:])%b(?:'([^'\n]+)'|"((?:[^"$`\n\\]|\\.)+)")""" % _NAME
"""Not after a quote, as in "API_KEY=", where the next one closes a string."""
_WORD = rb"""\b%b(%b(?:,%b)*)(?:[\s;&|)'"]|$)""" % (_NAME, _BARE % b"", _BARE % b"=")
"""As in a command. What a shell would expand is no literal value."""
_LINE = rb"""(?m)(?:^|^[ +-]|:|^export )%b([^\s'"$`<({\[]\S*)$""" % _NAME
"""A whole line of a .env file, also in a diff or after grep's prefix."""
_CODE = re.compile(r"[a-z_.]+[(\[].*[)\]][,;]?")
_BACKSLASHED = (r'[$`"\\]', r"""^[#~]|[][ !"$&'()*,;<>?\\^`{|}]""")
"""By a shell between double quotes, and by `printf %q`."""

_SHORTEST_VALUE = 6
_SHORTEST_PART = 4
"""The least that is masked of a typed password, and of a value that the edge of a text cuts."""
_TILE = 8
_FRAGMENT = 2 * _TILE
"""A piece of a value this long holds a whole tile, and is masked wherever it stands."""

Span = tuple[int, int, bytes]


class Masker:
    """The secrets of one session."""

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._known: set[tuple[str, str]] = set()
        self._labels: dict[bytes, bytes] = {}
        self._tiles: dict[bytes, list[tuple[bytes, int]]] = {}
        self._source = b""

    def learn(self, env: Mapping[str, str]) -> None:
        for name in env.keys() - self._seen:
            if not _SECRET_NAME.search(name):
                self._seen.add(name)
            elif (name, env[name]) not in self._known:
                self._known.add((name, env[name]))
                value = env[name].strip()
                if _is_secret(name, value):
                    for spelling in spellings(value):
                        self.add(name, spelling)

    def learn_from(self, command: str) -> None:
        """The literal values that a command gives to secret-looking variables."""
        text = command.encode(errors="replace")
        for name, start, end in _assignments(text):
            value = text[start:end].decode()
            for meant in {value, re.sub(rf"\\({_BACKSLASHED[0]})", r"\1", value)}:
                self.learn({name: meant})

    def add(self, name: str, value: str) -> None:
        """Mask a value from now on. Each line of it is masked by itself, since views are made of lines."""
        for line in value.splitlines():
            secret = strip(line.encode(errors="replace")).strip()
            if len(secret) < _SHORTEST_PART or secret in self._labels:
                continue
            self._labels[secret] = _label(name)
            for offset in range(0, max(len(secret) - _TILE, 0) + 1, _TILE):
                self._tiles.setdefault(secret[offset : offset + _TILE], []).append((secret, offset))
            self._source = b""

    def mask(self, text: str) -> str:
        if not self._labels and "=" not in text:
            return text
        return self.hide(text.encode(errors="replace")).decode(errors="replace")

    def hide(self, text: bytes, *, torn: bool = False, unfinished: bool = False) -> bytes:
        """Mask UTF-8. A `torn` text may begin inside a value, and an `unfinished` one may end inside one."""
        spans = [(start, end, _label(name)) for name, start, end in _assignments(text)]
        if self._labels:
            spans += [*self._inside(text), *self._at_edges(text, torn, len(text) if unfinished else 0)]
        return _replace(text, 0, len(text), sorted(spans)) if spans else text

    def hide_across(self, pieces: Sequence[str], caret: int) -> list[str]:
        """Mask the consecutive pieces of a screen. The caret stands before the piece of that index."""
        if not self._labels:
            return list(pieces)
        encoded = [piece.encode() for piece in pieces]
        text = b"".join(encoded)
        spans = sorted([*self._inside(text), *self._at_edges(text, True, sum(map(len, encoded[:caret])))])
        if not spans:
            return list(pieces)
        masked, start = [], 0
        for piece in encoded:
            masked.append(_replace(text, start, start + len(piece), spans).decode(errors="replace"))
            start += len(piece)
        return masked

    def may_continue(self, text: bytes) -> bool:
        """Whether the text ends in the first part of a value, however short."""
        return any(overlap(text, secret, 1) for secret in self._labels)

    def _inside(self, text: bytes) -> Iterator[Span]:
        if not self._source:
            tiles = (b"".join(b"\\x%02x" % byte for byte in tile) for tile in self._tiles)
            self._source = b"|".join(tiles)
        search = native(self._source).search
        position = 0
        while match := search(text, position):
            at = match.start()
            position = at + 1
            for size in range(_SHORTEST_PART, _TILE + 1):
                for secret, offset in self._tiles.get(text[at : at + size], ()):
                    start, end = _extent(text, at, secret, offset)
                    if end - start >= min(len(secret), _FRAGMENT):
                        yield start, end, self._labels[secret]
                        position = max(position, end - _TILE + 1)

    def _at_edges(self, text: bytes, torn: bool, caret: int) -> Iterator[Span]:
        # Longer pieces are found as fragments, which also brings their far ends.
        head = text[:_FRAGMENT][::-1] if torn else b""
        tail = text[max(caret - _FRAGMENT, 0) : caret]
        for secret, label in self._labels.items() if head or tail else ():
            if size := overlap(tail, secret, _SHORTEST_PART):
                yield caret - size, caret, label
            if head and (size := overlap(head, secret[::-1], _SHORTEST_PART)):
                yield 0, size, label


def _assignments(text: bytes) -> Iterator[tuple[str, int, int]]:
    """`NAME=value`, as `env` or a `.env` file shows it: the name, and where the value is."""
    if b"=" not in text or not any(word in text for word in (b"TOKEN", b"KEY", b"SECRET", b"PASS")):
        return
    for source in (_QUOTED, _WORD, _LINE):
        form, position = native(source), 0
        while found := form.search(text, position):
            start, position = max(found.span(group) for group in range(2, form.groups + 1))
            name, value = found.group(1).decode(), text[start:position].decode(errors="replace")
            is_code = source is _LINE and _CODE.fullmatch(value)
            if _SECRET_NAME.search(name) and _is_secret(name, value) and not is_code:
                yield name, start, position


def _label(name: str) -> bytes:
    return f"[masked ${plain(name)}]".encode()


def spellings(value: str) -> set[str]:
    """The value, and what it becomes in a URL, in JSON, in a Python string and in a shell's quoting."""
    if value.isascii() and value.replace("-", "").replace("_", "").isalnum():
        return {value}
    from urllib.parse import quote, quote_plus

    data = value.encode(errors="replace")
    quoted = {json.dumps(value)[1:-1], repr(value)[1:-1], value.replace("'", "'\\''")}
    quoted |= {re.sub(special, r"\\\g<0>", value) for special in _BACKSLASHED}
    return {value, quote(data), quote_plus(data), quote(data, safe=""), *quoted}


def _is_secret(name: str, value: str) -> bool:
    if len(value) < _SHORTEST_VALUE:
        return False
    # A number is no everyday value for a password, nor is a path that leads nowhere.
    stray = _PATH.fullmatch(value) and not os.path.exists("/" + value.split("/")[1])
    return bool(_PASSWORD_NAME.search(name) and (value.isdigit() or stray)) or not _is_everyday(value)


def _is_everyday(value: str) -> bool:
    if _PATH.fullmatch(value):
        # Base64 can start with a slash too, but not with a folder that exists.
        return os.path.exists("/" + value.split("/")[1]) or "." in value or value.islower()
    return bool(_EVERYDAY.fullmatch(value))


def _extent(text: bytes, at: int, secret: bytes, offset: int) -> tuple[int, int]:
    """How far the text agrees with the secret around a tile that they share."""
    if at >= offset and text.startswith(secret, at - offset):
        return at - offset, at - offset + len(secret)
    before = _agreement(text[max(at - offset, 0) : at][::-1], secret[:offset][::-1])
    return at - before, at + _agreement(text[at : at + len(secret) - offset], secret[offset:])


def _agreement(one: bytes, other: bytes) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))


def _replace(text: bytes, start: int, end: int, spans: list[Span]) -> bytes:
    """`text[start:end]` with a label where each span begins. Overlapping spans share one."""
    pieces, position, covered = [], start, 0
    for first, last, label in spans:
        if first < end and last > position:
            pieces.append(text[position:first])
            if first >= max(start, covered):
                pieces.append(label)
            position = last
        covered = max(covered, last)
    return b"".join([*pieces, text[position:end]])
