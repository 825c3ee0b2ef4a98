import re
import tarfile
import tomllib
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bgterm.output.capture import Output
from bgterm.output.causes import CauseFinder
from bgterm.output.log import Disk
from bgterm.output.masking import Masker
from bgterm.output.views import Budget, Form
from bgterm.settings import KIB, Settings

CORPUS = Path(__file__).parent / "corpus"
LABELS = tomllib.loads((CORPUS / "causes.toml").read_text())
FIRST_CAUSES = LABELS["first"] | LABELS["later"]
with tarfile.open(CORPUS / "runs.tar.xz") as archive:
    RUNS = {member.name: archive.extractfile(member).read() for member in archive}
SUCCESSES = [name for name in RUNS if name.startswith("ok-")]

ERRORS = [
    "src/a.c:3:1: fatal error: zlib.h: No such file or directory",
    "thread 'main' panicked at src/main.rs:2:5:",
    "main.c:(.text+0x5): undefined reference to `open_store'",
    "Segmentation fault (core dumped)",
    "bash: line 1: vite: command not found",
    "sh: 1: vite: not found",
    "zsh: command not found: vite",
    "not ok 7 - adds tax",
    "FAILED tests/test_a.py::test_total",
    "npm ERR! code ERESOLVE",
    "npm error code E404",
    "AssertionError",
    "Error: listen EADDRINUSE: address already in use :::3000",
    "fatal: not a git repository (or any of the parent directories): .git",
    "./main.go:4:2: undefined: fmtt",
    "make: *** No rule to make target 'all'.  Stop.",
    "ERROR: No matching distribution found for nothing",
    "web-1  | TypeError: x is not a function",
    "#8 1.234 error: linker `cc` not found",
    "2026-01-04 10:00:01,123 ERROR db: connection lost",
    '{"time":1,"level":"error","msg":"connection lost"}',
    "Caused by: java.net.ConnectException: refused",
    "Killed",
    "My Project/a.c:1:19: error: 'y' undeclared",
    "/home/me/Google Drive/My Project/run.sh: line 1: syntax error near unexpected token",
    "/usr/bin/python3: No module named nothing",
    "python3: can't open file '/srv/a.py': [Errno 2] No such file or directory",
    "    | ValueError: the inner cause",
    "Parse error near line 1: no such table: orders",
    "mkdir: cannot create directory 'build': File exists",
    "tar: Error is not recoverable: exiting now",
    "curl: (7) Failed to connect to 127.0.0.1 port 8000 after 0 ms",
    "sed: -e expression #1, char 3: unterminated `s' command",
    "gzip: stdin: not in gzip format",
    "Hunk #1 FAILED at 1.",
    "downloading 10%\rdownloading 20%\rerror: the disk is full",
    "old screen\x1b[H\x1b[2J\x1b[3Jerror: the disk is full",
    "\x1b]8;;file:///a.c\x1b\\a.c\x1b]8;;\x1b\\:1:2: \x1b[1;31merror\x1b[0m: expected ';'",
]
DECOYS = [
    "Found 0 errors.",
    "Errors: 0",
    "error: 0",
    "[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0",
    "gcc -Werror -Wno-error=unused -c error.c -o error.o",
    "tests/test_error.py::test_error_handling PASSED",
    "tests/test_a.py::test_message[ValueError: bad] PASSED",
    "   Compiling thiserror v2.0.3",
    "a.c:1:2: warning: unused variable 'error' [-Wunused-variable]",
    "cc: warning: old.h: No such file or directory",
    '   12 |   puts("error: cannot open");',
    "  error: null,",
    "  error: 'not set',",
    "✔ reports Segmentation fault",
    "ok 3 - throws TypeError: bad input",
    "not ok 4 - rounds down # TODO later",
    "test result: ok. 9 passed; 0 failed; 0 ignored",
    "test error::panics - should panic ... ok",
    "-- Performing Test HAS_X - Failed",
    "checking for error.h... not found",
    "make: [Makefile:3: clean] Error 1 (ignored)",
    "make: *** Waiting for unfinished jobs....",
    "[INFO] handled error: the peer went away",
    "a.py:3: DeprecationWarning: raise ValueError instead",
    "GET /error 200",
    "My Project/a.c:1:2: warning: unused variable 'error'",
    "warning: cannot find the locale",
    "hint: unable to guess a branch",
    "✖ 3 problems (0 errors, 3 warnings)",
]


def find_causes(block, most):
    finder = CauseFinder(most)
    finder.search(block, 0, len(block))
    return finder.ranges()


def raw(*lines):
    return "".join(f"{line}\r\n" for line in lines).encode()


def found(block, most=4):
    return [re.sub(r"\x1b\[[\d;]*[mK]", "", block[a:b].decode()) for a, b in find_causes(block, most)]


def coloured(line):
    return re.sub(r"(?<!\S)[a-zA-Z]+(?!\S)", "\x1b[1;31m\\g<0>\x1b[0m", line)


async def first_answer(folder, data, *, pipe=False, digest_bytes=None, terse=False):
    limits = Settings()
    output = Output("run", None if pipe else (120, 30), limits, Disk(str(folder), 1 << 30), Masker())
    try:
        for start in range(0, len(data), 4096):
            output.append(0, memoryview(data)[start : start + 4096])
        output.finish()
        digest = Budget(digest_bytes or limits.digest_bytes, limits.digest_lines)
        answer = await output.read(0, Budget(limits.read_bytes, limits.read_lines), digest, terse=terse)
    finally:
        output.close()
    assert answer.form is Form.DIGEST
    return answer.text


def test_every_recording_is_labelled_or_a_success():
    assert set(RUNS) == {*FIRST_CAUSES, *SUCCESSES}


@pytest.mark.parametrize("name", FIRST_CAUSES)
@pytest.mark.parametrize("digest_bytes", [None, 2 * KIB])
@pytest.mark.parametrize("terse", [False, True])
async def test_the_first_cause_of_a_real_failure_is_in_the_first_answer(tmp_path, name, digest_bytes, terse):
    text = await first_answer(
        tmp_path, RUNS[name], pipe=name.endswith("-pipe"), digest_bytes=digest_bytes, terse=terse
    )
    assert [label for label in FIRST_CAUSES[name] if label not in text] == []


@pytest.mark.parametrize("name", SUCCESSES)
def test_a_noisy_success_yields_no_cause(name):
    assert found(RUNS[name]) == []


@pytest.mark.parametrize("paint", [str, coloured])
@pytest.mark.parametrize("line", ERRORS)
def test_an_error_is_found_after_decoys(line, paint):
    block = raw(*DECOYS * 20, "working", paint(line))
    assert [end for _, end in find_causes(block, 1)] == [len(block)]


@pytest.mark.parametrize("paint", [str, coloured])
@pytest.mark.parametrize("line", DECOYS)
def test_a_decoy_is_no_cause(line, paint):
    assert found(raw(paint(line))) == []


@pytest.mark.parametrize(
    "repeat",
    [
        "a.c:{0}:1: error: unknown type name 'u8'",
        "10:00:{0} ERROR request {0:x}0beef failed",
        'Traceback (most recent call last):\r\n  File "a.py", line 1, in f\r\n    g()\r\nOSError: try {0}',
    ],
)
def test_a_repeated_error_does_not_crowd_out_the_next(repeat):
    block = raw(*(f"{repeat.format(n)}\r\nworking" for n in range(5000)), "ERROR: Could not write the index")
    first, second = found(block, 3)
    assert first == f"{repeat.format(0)}\r\n"
    assert second == "ERROR: Could not write the index\r\n"


def test_logged_errors_do_not_crowd_out_a_crash():
    logged = [f"ERROR cannot reach {'z' * n}" for n in range(1, 200)]
    assert found(raw(*logged, "KeyError: 'id'"), 2) == ["ERROR cannot reach z\r\n", "KeyError: 'id'\r\n"]


def test_signs_and_repeats_in_earlier_blocks_do_not_crowd_out_a_later_cause():
    blocks = [raw(f"ERROR no {word}") for word in ("mail", "queue", "proxy")]
    blocks += [raw("error: the same")] * 5 + [raw("KeyError: 'id'")]
    finder, log = CauseFinder(3), b""
    for block in blocks:
        finder.search(block, len(log), len(block))
        log += block
    assert [log[start:end] for start, end in finder.ranges()] == [blocks[0], blocks[3], blocks[-1]]


def test_a_long_traceback_gives_its_start_and_its_end():
    block = RUNS["python-long-traceback"]
    start, end = found(block)
    assert start.startswith("Traceback") and "in <module>" in start
    assert end.endswith("BadLedger: ledger is out of balance\r\n")
    assert found(block, 1) == [end]


def test_a_failed_recipe_brings_its_last_words():
    block = raw(*["working"] * 9, "the schema is stale", "make: *** [Makefile:2: all] Error 3")
    assert "the schema is stale" in found(block)[0]


def test_an_error_without_a_final_newline_is_found():
    assert found(b"working\nerror: out of tape") == ["error: out of tape"]


PIECES = [*ERRORS, *DECOYS, "", "    at f (a.js:1)", "E   assert 0", '  File "a.py"', "___ t ___", "\0"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(PIECES), st.integers(1, 6)), max_size=40), st.integers(0, 9))
def test_ranges_are_whole_lines_in_order_and_few(runs, most):
    block = raw(*(line for line, times in runs for _ in range(times)))
    ranges = find_causes(block, most)
    assert len(ranges) <= most
    assert all(start < end for start, end in ranges)
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(ranges))
    assert all(edge == 0 or block[edge - 1 : edge] == b"\n" for edges in ranges for edge in edges)
