"""Regular expressions on re2, which scans natively and cannot be made to backtrack."""

import functools
from collections.abc import Iterator
from typing import Any

from bgterm.errors import BadCall


class Pattern:
    """A caller's regular expression, run on readable text in UTF-8."""

    def __init__(self, text: str) -> None:
        import re2

        self.text = text
        self.spans_lines = "\n" in text or "\\n" in text.replace("[^\\n", "")
        options = re2.Options()
        options.log_errors = False
        options.never_capture = True
        options.never_nl = not self.spans_lines
        try:
            source = text.encode()
            re2.compile(source, options)  # Alone first, so that an error quotes only the caller's text.
            self._regex = re2.compile(b"(?m)" + source, options)
        except UnicodeEncodeError:
            raise BadCall("The pattern is not valid Unicode.") from None
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")[:200]
            raise BadCall(
                f"The pattern is not a valid regular expression: {cause}. The syntax is RE2, which has no "
                "lookaround or backreferences. Put a backslash before punctuation that is meant literally."
            ) from None

    def find(self, text: bytes, start: int = 0) -> tuple[int, int] | None:
        match = self._regex.search(text, start)
        return None if match is None else match.span()

    def lines(self, text: bytes) -> Iterator[tuple[int, int, int]]:
        """For each line in which a match ends: its start, its end, and where in it the match is."""
        position = 0
        while position < len(text) and (span := self.find(text, position)):
            last = max(span[0], span[1] - 1)
            start = text.rfind(b"\n", 0, last) + 1
            if start == len(text):
                return
            end = text.find(b"\n", last)
            end = len(text) if end < 0 else end
            yield start, end, max(span[0] - start, 0)
            position = end + 1


def compile_pattern(text: str) -> Pattern:
    return Pattern(text)


@functools.lru_cache(maxsize=32)
def native(source: bytes) -> Any:
    """One of our own expressions over raw bytes, compiled on first use."""
    import re2

    options = re2.Options()
    options.encoding = options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = 64 << 20
    return re2.compile(source, options)
