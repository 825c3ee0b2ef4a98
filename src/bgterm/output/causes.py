"""Find the first real errors in raw output."""

import re

from bgterm.output.cause_context import Line, Range, belongs_to_a_passing_test, context, line_at
from bgterm.output.cause_rules import rules

_FOLD_DIGITS = bytes.maketrans(b"123456789", b"0" * 9)
_VARYING = re.compile(rb"[0-9a-f-]*\d[0-9a-fx-]*")
_HARMLESS = re.compile(
    rb"(?:\S+ ){0,3}?\[?(?:[Ww]arning|WARN|WARNING|INFO|DEBUG|note)\b(?!: DATA RACE)"
    rb"|\s*(?:\xe2\x9c[\x93\x94]|ok \d|PASS)|.*(?: PASSED\b| \.\.\. ok$|# TODO)"
)
# How many lines of no use are turned down one by one before their likes are removed wholesale,
# and how often that is done in one block.
_PATIENCE, _REMOVALS = 4, 64


def find_causes(block: bytes, most: int) -> list[Range]:
    """At most `most` byte ranges of whole lines, in order: the first errors with their context.

    `block` is raw output that starts at a line's start. Lines that say what went wrong come before
    those that only say that something did, and an error that repeats is given once.
    """
    causes: list[list[Range]] = []
    signs: list[Line] = []
    seen: set[bytes] = set()
    scan = _Scan(block)
    while len(causes) < most and (line := scan.next(signs=not causes and len(signs) < most)):
        key = _VARYING.sub(b"", line.text)
        if key in seen or _HARMLESS.match(line.relay + line.text) or belongs_to_a_passing_test(block, line):
            scan.turn_down(line)
        elif scan.found_a_cause():
            seen.add(key)
            causes.append(context(block, line, causes[-1][-1][1] if causes else 0))
            scan.skip_to(causes[-1][-1][1])
        else:
            seen.add(key)
            signs.append(line)
    return _chosen(block, causes, signs, most)


def _chosen(block: bytes, causes: list[list[Range]], signs: list[Line], most: int) -> list[Range]:
    """Signs all precede the causes. The first may be what set them off, so it stays if there is room."""
    ranges: list[Range] = []
    ceiling = causes[0][0][0] if causes else len(block)
    for sign in signs[: int(most > len(causes[0]) + 1) if causes else most]:
        floor = ranges[-1][1] if ranges else 0
        if floor <= sign.start < ceiling:
            start, end = context(block, sign, floor)[-1]
            ranges.append((start, min(end, ceiling)))
    for cause in causes:
        if room := most - len(ranges):
            ranges += cause[-room:]
    return ranges


class _Scan:
    """The lines that match a rule, in order, at a cost that a flood of repeats does not raise much."""

    def __init__(self, block: bytes) -> None:
        self._block = block
        self._position = 0
        self._turned_down = 0
        # What is searched: the block, or once repeats abound, its folded copy less the repeats.
        self._text = block
        self._text_position = 0
        self._folded = b""
        self._matched = b""

    def next(self, *, signs: bool) -> Line | None:
        removals = self._turned_down - _PATIENCE
        pattern = rules(signs=signs and removals < _REMOVALS // 2)
        while removals < _REMOVALS and (match := pattern.search(self._text, self._text_position)):
            hit = line_at(self._text, match.end() - 1)
            self._matched = self._text[min(match.start(), hit.start) : hit.end]
            self._text_position = hit.end
            start = hit.start
            if self._folded:
                start = self._folded.find(b"\n" + self._text[hit.start : hit.end], self._position - 1) + 1
            if start >= self._position:
                line = line_at(self._block, start)
                self._position = line.end
                return line
        return None

    def found_a_cause(self) -> bool:
        """Whether the latest line is more than a sign."""
        return rules(signs=False).search(self._matched) is not None

    def skip_to(self, position: int) -> None:
        self._position = position
        if not self._folded:
            self._text_position = position

    def turn_down(self, line: Line) -> None:
        self._turned_down += 1
        if self._turned_down > _PATIENCE:
            if not self._folded:
                self._text = self._folded = self._block.translate(_FOLD_DIGITS)
            # A stand-in keeps the lines around a repeat from joining into a false traceback.
            repeat = b"\n" + self._folded[line.start : line.end - 1]
            self._text = self._text[self._text_position - 1 :].replace(repeat, b"\n-")
            self._text_position = 1
