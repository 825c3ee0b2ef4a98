"""Find the first real errors in raw output."""

import re
from collections import Counter

from bgterm.output.cause_context import Line, Range, context, is_incidental, line_at
from bgterm.output.cause_rules import AFTERMATH, rules

# Numbers, times, addresses and ids: what differs between two reports of one error.
_VARYING = re.compile(rb"(?<![0-9a-fx-])[a-fx-]*+\d[0-9a-fx-]*+")
# A line of no use is turned down a few times, then its likes are removed wholesale.
_PATIENCE, _REMOVABLE_BYTES = 2, 2000
# The work that one block may cost, in lines turned down. A removal costs about as much as this many.
_EFFORT, _EFFORT_FOR_SIGNS, _REMOVAL = 2000, 500, 50
# The work that further causes are worth, once there is a first.
_EFFORT_FOR_MORE = 3 * _EFFORT


class CauseFinder:
    """Finds at most `most` byte ranges of whole lines, in order: the first errors with their context.

    It is given the consecutive blocks of one stream's raw output, which may overlap. Lines that say what
    went wrong come before signs, which only say that something did. An error that repeats is given once.
    """

    def __init__(self, most: int) -> None:
        self._most = most
        self._causes: list[list[Range]] = []
        self._signs: list[Range] = []
        self._seen: set[bytes] = set()
        self._effort_for_more = 0

    @property
    def done(self) -> bool:
        return self.full or self._effort_for_more > _EFFORT_FOR_MORE

    @property
    def sure(self) -> bool:
        """Whether more than signs were found."""
        return bool(self._causes)

    @property
    def full(self) -> bool:
        return sum(map(len, self._causes)) >= self._most

    def search(self, block: bytes, offset: int, until: int) -> None:
        """Search the block that starts at `offset`. Its lines from `until` on serve only as context."""
        scan = _Scan(block)
        while not self.done:
            floor = max(self._causes[-1][-1][1] - offset, 0) if self._causes else 0
            wants_signs = not self._causes and len(self._signs) < self._most
            line = scan.next(signs=wants_signs)
            if line is None or line.start >= until:
                return
            if line.start < floor:
                continue
            key = _VARYING.sub(b"0", line.text)
            is_cause = scan.found_a_cause() and not AFTERMATH.match(line.text)
            if key in self._seen or not (is_cause or wants_signs) or is_incidental(block, line):
                scan.turn_down(line)
                self._effort_for_more += self.sure
                continue
            self._seen.add(key)
            ranges = [(offset + start, offset + end) for start, end in context(block, line, floor)]
            if is_cause:
                self._causes.append(ranges)
            else:
                start, end = ranges[-1]
                start = max(start, self._signs[-1][1]) if self._signs else start
                self._signs += [(start, end)] if start < end else []

    def ranges(self) -> list[Range]:
        if not self._causes:
            return list(self._signs)
        # Signs all precede the causes. The first may be what set them off, so it stays if there is room.
        ceiling = self._causes[0][0][0]
        signs = [] if self.full else self._signs[:1]
        ranges = [(start, min(end, ceiling)) for start, end in signs if start < ceiling]
        for cause in self._causes:
            ranges += cause[len(ranges) - self._most :]
        return ranges


class _Scan:
    """The lines that match a rule, in order, at a cost that a flood of repeats does not raise much."""

    def __init__(self, block: bytes) -> None:
        self._block = block
        self._position = 0
        # What is searched: the block, or once repeats abound, the rest of it without them.
        self._text = block
        self._text_position = 0
        self._matched = b""
        self._turned_down: Counter[tuple[bytes, ...]] = Counter()
        self._effort = 0

    def next(self, *, signs: bool) -> Line | None:
        pattern = rules(signs=signs and self._effort < _EFFORT_FOR_SIGNS)
        while self._effort < _EFFORT and (match := pattern.search(self._text, self._text_position)):
            line = line_at(self._text, match.end() - 1)
            self._matched = self._text[min(match.start(), line.start) : line.end]
            self._text_position = line.end
            if self._text is not self._block:
                found = self._block.find(b"\n" + self._text[line.start : line.end], self._position - 1)
                if found < 0:
                    continue
                line = line_at(self._block, found + 1)
            self._position = line.end
            return line
        return None

    def found_a_cause(self) -> bool:
        """Whether the latest line is more than a sign."""
        return rules(signs=False).search(self._matched) is not None

    def turn_down(self, line: Line) -> None:
        self._effort += 1
        if line.end - line.start > _REMOVABLE_BYTES:
            return
        fixed = tuple(_VARYING.split(self._block[line.start : line.end].removesuffix(b"\n")))
        self._turned_down[fixed] += 1
        if self._turned_down[fixed] <= _PATIENCE:
            return
        self._effort += _REMOVAL
        alike = b"\n" + b"[0-9a-fx-]++".join(map(re.escape, fixed)) + b"(?=\n)"
        # The stand-in keeps the lines around a repeat from joining into a false traceback.
        self._text = re.sub(b"%b(?:%b)*+" % (alike, alike), b"\n\0", self._text[self._text_position - 1 :])
        self._text_position = 1
