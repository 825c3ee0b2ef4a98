"""Text without cursor movement: escapes and controls are taken out, and binary runs told apart."""

import re
from collections.abc import Iterator

# A string sequence that is never closed ends with its line, so that it cannot swallow the output.
_STRING = rb"[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"
STRINGS = re.compile(rb"\x1b" + _STRING)
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]?|" + _STRING + rb"|[ -/]*[0-~]?)")
_CONTROLS = bytes({*range(32), 127} - set(b"\t\n"))
_INVISIBLE = re.compile("[\x80-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff\U000e0000-\U000e007f]")

_FOREIGN = bytes(set(_CONTROLS) - set(b"\a\b\v\f\r\x0e\x0f\x1b"))
_FOREIGN_AS_MARK = bytes.maketrans(_FOREIGN + b"?", b"?" * len(_FOREIGN) + b".")
_ONLY_MARKS = bytes(byte if byte == ord("?") else ord(".") for byte in range(256))
SHORTEST_TEXT = 24
"""Fewer ordinary bytes than this, between binary ones, are taken for part of them."""
_TEXT_AGAIN = b"." * SHORTEST_TEXT


def plain(text: str) -> str:
    """One line with no escape, control or direction-override characters."""
    spaced = re.sub(r"\r\n|[\t-\r\x85\u2028\u2029]", " ", text)
    return strip(spaced.encode(errors="replace")).decode().strip()


def strip(raw: bytes) -> bytes:
    """Valid UTF-8 with the same lines, and no escape or control characters but tabs."""
    if b"\x1b" in raw:
        raw = _ESCAPES.sub(b"", raw)
    raw = raw.translate(None, _CONTROLS)
    return raw if raw.isascii() else visible(raw.decode(errors="replace")).encode()


def visible(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", text)


def binary_runs(raw: bytes) -> Iterator[tuple[int, int]]:
    """The ranges that are dense with bytes which no text has."""
    marks = raw.translate(_FOREIGN_AS_MARK)
    if not marks.isascii():
        # The round trip keeps the length, and turns each byte that is not UTF-8 into a mark.
        marks = marks.decode(errors="surrogateescape").encode(errors="replace")
    if b"?" not in marks:
        return
    marks = marks.translate(_ONLY_MARKS) + _TEXT_AGAIN
    end = 0
    while (start := marks.find(b"?", end)) >= 0:
        end = marks.find(_TEXT_AGAIN, start)
        if marks.count(b"?", start, end) >= max(8, (end - start) // 4):
            yield start, end


def continues_character(data: bytes, at: int) -> bool:
    return at < len(data) and data[at] & 0xC0 == 0x80


def overlap(text: bytes, whole: bytes, least: int) -> int:
    """The length of the longest start of `whole` that ends `text`, if it is at least `least`."""
    at = text.find(whole[:least], max(len(text) - len(whole), 0))
    while at >= 0 and not whole.startswith(memoryview(text)[at:]):
        at = text.find(whole[:least], at + 1)
    return 0 if at < 0 else len(text) - at


def last_lines(text: bytes, count: int, end: int) -> int:
    """Where the line at `end` starts, or the one `count` lines above it."""
    for _ in range(count + 1):
        end = text.rfind(b"\n", 0, end)
        if end < 0:
            break
    return end + 1


def next_lines(text: bytes, count: int, start: int) -> int:
    """The offset after `count` more line ends, or the end of the text."""
    for _ in range(count):
        start = text.find(b"\n", start) + 1
        if not start:
            return len(text)
    return start
