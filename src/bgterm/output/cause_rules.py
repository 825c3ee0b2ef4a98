"""What a line that reports an error looks like.

Every rule starts at a line's start and tells a decoy from an error by its form, inside the one RE2
pass: a match that Python has to turn down costs as much as scanning several kilobytes.

In a rule, `~` stands for any escape sequences, and a space or a colon outside brackets may have them on
both sides.
"""

import functools
import re
from typing import Any

from bgterm.output.patterns import native

ESCAPE = r"\x1b(?:\[[0-?]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B|[c78=>])"
# Ways back to the first column, after which a line starts over.
RESTART = r"\r|\x1b\[(?:[01]?G|(?:\d+;1)?H)"


def _word_unlike(*words: str) -> str:
    """The start of a word that begins with none of `words`. RE2 has no lookahead."""
    initials = sorted({word[0] for word in words})
    choices = [rf"[^\s\x1b{re.escape(''.join(initials))}]"]
    for initial in initials:
        rests = [word[1:] for word in words if word[0] == initial]
        if all(rests):
            choices.append(re.escape(initial) + _word_unlike(*rests))
    return f"(?:{'|'.join(choices)})"


_MILD = ("warn", "Warn", "WARN", "note", "INFO", "DEBUG", "debug:", "info:", "hint:")
_WORD = _word_unlike(*_MILD, *(f"[{word}" for word in _MILD))
_ANY = r"[^\r\n]*"
_END = r"~[ \t]*(?:\r|$)"
_NAME = r"[\w.$]*"
_SPACED_PATH = rf"{_WORD}[^\s:]*(?:[ ][^\s:]+){{1,4}}[./]\w[\w.-]*~"
# What a wrapper puts before each line: a service's name, a build step, a time.
_RELAY = (
    r"(?:[A-Za-z][\w.-]*[ ]* \||#\d+|\d[\d:.,/TZ+-]*|npm (?:error|ERR!)"
    rf"|\[~{_word_unlike(*_MILD)}\S*(?: [\d:.,]+)?(?: [AP]M)?\]|{_WORD}\S*:|\w:"
    rf"|{_SPACED_PATH}(?::\d+)*:)~"
)
_START = rf"(?:^|{RESTART})~(?:{_RELAY} [ ]*)*"
_INDENT = r"(?:[ \t]+~)*"
# Not a count, and not the value of a field that happens to be called "error".
_MESSAGE = r"[ ]*(?:[^\s\x1b\d]|\d+ [a-z])"
_SENTENCE = r"[ ]*[^\s\x1b\d'\"{\[][^\s,]* \S"

# Lines that say what went wrong.
_CAUSES = (
    # Compilers, linkers and command-line tools.
    rf"(?:fatal |internal compiler |[Pp]arse |syntax |runtime )?error(?:\[[\w-]+\])?: {_MESSAGE}",
    rf"{_INDENT}(?:error|Error|fatal|Fatal|FATAL|FATAL ERROR|Fatal error|Fatal Python error): {_SENTENCE}",
    r"(?:\S+ [-:] )?(?:fatal )?error ~[A-Z]+\d+ ?:",
    rf"{_INDENT}\d+:\d+ [ ]*~error [ ]",
    rf"{_ANY}(?:undefined reference to|multiple definition of) [`'\xe2]",
    r"(?:Undefined symbols for architecture|\S*ld: cannot find|CMake Error|PHP (?:Fatal|Parse) error)",
    r"\S+\.go:\d+:\d+: \S",
    rf"\[~ERROR~\] (?:\S+:\[\d+,\d+\]|Failed to execute goal|{_ANY}<<< (?:FAILURE|ERROR)!)",
    r"(?:e: \S+\.kts?:|\* What went wrong:|E: [A-Z])",
    r"\S+ \*\*\* (?:No rule|No targets|missing)",
    r"npm (?:ERR!|error) (?:~code ~E|Missing script)",
    r"ERROR: (?:Could not|Cannot|No matching|Failed|failed)",
    rf"(?:\xe2\x9c\x98 \[~ERROR~\]|ERROR in \S|error during build:|{_INDENT}\xc3\x97 (?:No solution|Failed))",
    # Exceptions, panics and crashes.
    rf"{_INDENT}(?:Uncaught |Caused by: )?{_NAME}(?:\w(?:Error|Exception)|Exception)~"
    rf"(?: \[\w+\])?:(?: \S|{_END})",
    rf"[ ]+\| {_NAME}\w(?:Error|Exception)(?:: \S|{_END})",  # one of an exception group
    rf"(?:Error(?: \[\w+\])?: {_MESSAGE}|{_NAME}[a-z](?:Error|Exception){_END})",
    rf"Traceback \(most recent call last\):\r*\n(?:[ ][^\n]*\n)+~[A-Za-z_]{_NAME}(?::|{_END})",
    rf"(?:Exception in thread \"|Unhandled exception|\S+:\d+:in {_ANY}\([\w:]+\){_END})",
    rf"{_INDENT}thread '{_ANY}(?:panicked at|has overflowed its stack)",
    r"(?:panic: \S|terminate called |WARNING: DATA RACE|==\d+==~ERROR: |\*\*\* stack smashing)",
    rf"{_ANY}Assertion [`']{_ANY}' failed",
    r"(?:line \d+: [ ]*\d+ )?(?:Segmentation fault|Bus error|Illegal instruction|Aborted|Killed"
    rf"|Floating point exception)(?:{_END}|:| \(core| [ ])",
    # The shell and the system.
    r"CONFLICT \(",
    rf"{_WORD}\S*: (?:{_WORD}[^\r\n:]*: )*(?:(?:command )?not found|Permission denied"
    r"|No such file or directory|unbound variable|No space left on device"
    rf"|[Aa]ddress already in use|[Cc]onnection refused){_END}",
    r"(?:\S+: command not found: |line \d+: syntax error)",
    r"(?:No module named \S|can't open file '|(?:Parse|Runtime) error near line \d)",
    r"(?:listen|connect|bind|open|spawn) E(?:ADDRINUSE|CONNREFUSED|ACCES|NOENT)",
    # Test runners' accounts of one failure.
    r"E [ ]+~[^\s\x1b]",
    r"(?:FAIL|ERROR): \w+ \([\w.]+\)",
    rf"{_INDENT}(?:--- FAIL: |FAIL [ ]*\S+ >|\xe2\x97\x8f (?:{_ANY} \xe2\x80\xba |Test suite failed))",
    rf"{_INDENT}(?:not ok(?: \d+)?(?: [^#\r\n]*)?{_END}|#[ ]+Failed test|\S+:\d+: Failure{_END})",
    rf"Failed example:{_END}",
    rf"{_INDENT}(?:expect\(~received|Failure/Error: )",
)

# Lines that only say that something failed, or that a healthy program may log too.
_SIGNS = (
    rf"{_INDENT}(?:\[~)?(?:ERROR|FATAL|CRITICAL|SEVERE|PANIC|FAILED|FAIL)~"
    r"(?:\]~[ ]*[^\s\x1b]|:| [ ]*~[^\s\d\x1b])",
    r"\[~(?:error|fatal|crit|emerg)~\] ",
    r"(?:\S+ )?- (?:ERROR|CRITICAL) - ",
    r"(?:\S+=\S+ )*level=(?:error|fatal|ERROR) ",
    rf"\{{{_ANY}\"(?:level|severity)\":[ ]?\"(?:error|fatal|ERROR|FATAL)\"",
    rf"(?:\S+::{_ANY} |{_ANY} \.\.\. )(?:FAILED|FAIL|ERROR)(?:{_END}| [ ]*~\[)",
    rf"{_INDENT}(?:\xe2\x9c[\x95-\x98]|\xc3\x97) (?:[^\s\d\x1b]|\d+ [^p\x1b])",
    rf"(?:g?make(?:\[\d+\])?: \*\*\* {_ANY}(?:Error \d+|fault|Killed|dumped\)){_END}|BUILD FAIL)",
    rf"(?:{_INDENT}\[ [ ]FAILED [ ]\]|{_ANY}\*\*\*(?:Failed|Exception|Timeout))",
    r"(?:error [A-Za-z]|npm (?:ERR!|error) |(?:Failed|Unable) to |Could not )",
    rf"{_ANY} at \S+ line \d+\.{_END}",
    # Any tool that names itself and then complains.
    rf"{_WORD}\S*: (?:[Cc]annot|[Cc]an't|[Cc]ould(?: not|n't)|[Uu]nable to|[Ff]ailed|[Ii]nvalid"
    r"|[Uu]nrecognized|[Uu]nknown|[Uu]nexpected|Error|Exiting with failure) ",
    rf"{_WORD}\S*: (?:{_ANY} )?(?:[Ff]ailed to |[Uu]n(?:terminated|matched) |not recognized"
    r"|not in \w+ format|missing \S+ (?:near|before) )",
    r"Hunk #\d+ FAILED",
)

# Errors that only sum up earlier ones, matched against a line's plain text.
AFTERMATH = re.compile(
    rb"error: (?:could not compile|aborting due to|test failed, to rerun|subprocess-exited-with-error)"
    rb"|\S+ error: (?:ld returned|linker command failed)"
    rb"|Failed to execute goal .*(?:Compilation|test) failure"
)


def _spelled_out(rule: str) -> str:
    def spell(token: re.Match[str]) -> str:
        gap = f"(?:{ESCAPE})*"
        return {"~": gap, " ": f"(?:{gap} {gap})", ":": f"(?:{gap}:{gap})"}.get(token[0], token[0])

    return re.sub(r"\\.|\(\?:|\[(?:\\.|[^\]\\])+\]|[~ :]", spell, rule)


@functools.cache
def rules(*, signs: bool) -> Any:
    """One pattern for all causes, and for the weaker signs too if asked. A match ends in the line meant."""
    choices = "|".join(_CAUSES + _SIGNS if signs else _CAUSES)
    return native(("(?m)" + _spelled_out(f"{_START}(?:{choices})")).encode())
