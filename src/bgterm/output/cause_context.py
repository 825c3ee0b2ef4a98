"""Which lines belong to the line that reports an error."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from bgterm.output.cause_rules import ESCAPE, RESTART

Range = tuple[int, int]

# The shape of one cause, such that three fit a digest beside its head and tail.
_BEFORE, _AFTER, _OPENING = 8, 14, 3
_BYTES_BEFORE, _BYTES_AFTER = 600, 900
_LINE_BYTES = 2000
_REACH = 400

_ESCAPES = re.compile(ESCAPE.encode())
_RESTARTS = re.compile(RESTART.encode())
_RELAY = re.compile(
    rb"[A-Za-z][\w.-]+ +\| |#\d+ [\d.]+ |\[\w+\] |[\w@/-]+:[a-z]+: |\d{4}-\S+Z |npm (?:error|ERR!) ?"
)
_LEAD_IN = re.compile(
    rb"In file included from |\s+from \S+[:,]$"
    rb"|.*: [Ii]n (?:\w+ )*(?:function|instantiation|substitution|constructor)"
    rb"|.*:\s+(?:recursively )?required (?:from|by) |---- .* ----$|test at \S+$|# [\w./-]+$|/\S+\.\w+$"
    rb"|={20,}$|\s*(?:\xe2\x9c\x96|\xe2\x97\x8f|\d+\)) \S|\s+\S+_test\.go:\d+: |\s+\S.*:$"
)
_SEQUEL = re.compile(
    rb"\s*\d+ +\||\d+ |(?:\S+: +)?(?:note|help|hint)\b|Caused by|E(?: |$)|> |[-+] |#|\}$|\S+:\d+: \w+$"
    rb"|Expected|Received|Got:|assertion |Call Stack|goroutine \d|\[signal |[\w./*()]+\(.*\)$"
    rb"|\xe2\x94|\xe2\x95|\xc3\x97|[\w.$]*(?:Error|Exception)\b|-{20,}$|Traceback "
    rb"|(?:READ|WRITE) of size |==\d+=="
)
_OTHER_NEWS = re.compile(
    rb"\s*(?:(?:Compiling|Checking|Building|Downloading|Downloaded|Running|Finished|PASS|ok|INFO|DEBUG)\b"
    rb"|\xe2\x9c[\x93\x94]|--- PASS|=== RUN|Start +\d+:|# Subtest|\[ *\d+[%/])"
)
_FRAME = re.compile(rb'\s+File "|\s*Traceback \(most')
_CARET = re.compile(rb"\s*\^+$")
_SOURCE = re.compile(rb"\S+:\d+$")
_TEST_TITLE = re.compile(rb"_+ .* _+$")
_RAISED_AT = re.compile(rb"\S+:\d+: \w+$")
_LINT = re.compile(rb"\s+\d+:\d+ ")
_STACK = re.compile(rb"\s+(?:at|#\d+) \S")
_PASSED = re.compile(rb"(?:PASSED|XFAIL|ok)(?: +\[.*\])?$")
_HARMLESS = re.compile(
    rb"(?:\S+ ){0,3}?\[?(?:[Ww]arning:|(?:WARN|WARNING|INFO|DEBUG)\b(?!: DATA RACE))"
    rb"|\s*(?:\xe2\x9c[\x93\x94]|ok \d|PASS)|.*(?: PASSED\b| \.\.\. ok$)"
)
_BAD_EXIT = re.compile(rb"g?make\S* \*\*\* ")


class Line(NamedTuple):
    start: int
    end: int
    text: bytes
    """What a person would see, without the prefix of a wrapper such as a container tool."""
    relay: bytes

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())


def line_at(block: bytes, position: int) -> Line:
    """The line around `position`. Of a giant one, only the start of its last redraws is read."""
    start = block.rfind(b"\n", 0, position) + 1
    end = block.find(b"\n", position) + 1 or len(block)
    last_frames = max(start, block.rfind(b"\r", start, max(start, end - _LINE_BYTES)))
    frames = _RESTARTS.sub(b"\r", block[last_frames : min(end, last_frames + 2 * _LINE_BYTES)])
    text = _ESCAPES.sub(b"", frames).rstrip().rpartition(b"\r")[2]
    relay = found[0] if (found := _RELAY.match(text)) else b""
    return Line(start, end, text[len(relay) :].rstrip(), relay.strip())


def is_incidental(block: bytes, line: Line) -> bool:
    """Whether a line that looks like an error is a warning, a passing test's, or the middle of another."""
    if _HARMLESS.match(line.relay + line.text):
        return True
    if line.text.startswith(b"E ") or _RAISED_AT.match(line.text):
        return any(earlier.text[:2] in (b"E", b"E ") for earlier in islice(_above(block, line, 0), 2))
    # Runners that show output as it comes put the verdict alone on a line after it.
    return any(_PASSED.match(later.text) for later in islice(_below(block, line), 2))


def context(block: bytes, line: Line, floor: int) -> list[Range]:
    """The line amid its own, none of them before `floor`. A distant opening is a range of its own."""
    above = _lead(block, line, floor)
    near = _fitting(above, _BEFORE, _BYTES_BEFORE)
    below = _fitting(_sequel(block, line), _AFTER, _BYTES_AFTER)
    while below and not below[-1].text:
        below.pop()
    start, end = (near or [line])[-1].start, (below or [line])[-1].end
    opening = _fitting(above[len(near) :][::-1], _OPENING, _BYTES_BEFORE)
    if not opening:
        return [(start, end)]
    if opening[-1].end == start:
        return [(opening[0].start, end)]
    return [(opening[0].start, opening[-1].end), (start, end)]


def _above(block: bytes, line: Line, floor: int) -> Iterator[Line]:
    while line.start > floor:
        line = line_at(block, line.start - 1)
        yield line


def _below(block: bytes, line: Line) -> Iterator[Line]:
    while line.end < len(block):
        line = line_at(block, line.end)
        yield line


def _fitting(lines: list[Line], count: int, size: int) -> list[Line]:
    for index, line in enumerate(lines[:count]):
        size -= len(line.text)
        if size < 0:
            return lines[:index]
    return lines[:count]


def _lead(block: bytes, line: Line, floor: int) -> list[Line]:
    """The lines that lead up to this one, nearest first."""
    lines = islice(_above(block, line, floor), _REACH)
    if line.text.startswith(b"E "):
        return _up_to_title(lines)
    if frames := _python_frames(lines, line):
        return frames
    near = list(islice(_above(block, line, floor), _BEFORE * 2))
    if _BAD_EXIT.match(line.text):  # The recipe's last words are the reason, in whatever form.
        return near[:3]
    for index, earlier in enumerate(near[:6]):  # Node shows the place, the source and a caret first.
        if _SOURCE.match(earlier.text) and any(_CARET.match(between.text) for between in near[:index]):
            return near[: index + 1]
    if _LINT.match(line.text):  # The file's name heads all its findings.
        passed = list(islice(_above(block, line, floor), _REACH))
        return passed[: next((index + 1 for index, earlier in enumerate(passed) if not earlier.indent), 0)]
    kept = 0
    for index, earlier in enumerate(near):
        if _LEAD_IN.match(earlier.text):
            kept = index + 1
        elif earlier.text or index > kept:
            break
    return near[:kept]


def _up_to_title(lines: Iterator[Line]) -> list[Line]:
    passed = []
    for line in lines:
        passed.append(line)
        if _TEST_TITLE.match(line.text) and line.text.strip(b"_ "):
            return passed
    return passed[:_OPENING]


def _python_frames(lines: Iterator[Line], message: Line) -> list[Line]:
    passed, kept = [], 0
    for line in lines:
        passed.append(line)
        if _FRAME.match(line.text):
            kept = len(passed)
        if line.indent <= message.indent:
            break
    return passed[:kept]


def _sequel(block: bytes, line: Line) -> list[Line]:
    lines: list[Line] = []
    # The next line is free text after a Rust panic, and bare source before javac's caret.
    owed = line.text.endswith(b":")
    frames = 0
    following = list(islice(_below(block, line), _AFTER))
    owed = owed or any(_CARET.match(later.text) for later in following[1:2])
    for later in following:
        frames += bool(_STACK.match(later.text))
        if _OTHER_NEWS.match(later.text) or later.relay == b"[INFO]" or frames > 5:
            break
        if later.text and not (
            owed
            or later.indent > line.indent
            or (line.indent and later.indent == line.indent)
            or (line.relay.startswith(b"npm") and later.relay == line.relay)
            or _SEQUEL.match(later.text)
        ):
            break
        owed = False
        lines.append(later)
    return lines
