"""Regular expressions on re2, which scans natively and cannot be made to backtrack."""

import functools
import re
from collections.abc import Iterator
from typing import Any

from bgterm.errors import BadCall

_STYLES = r"(?:\x1b\[(?:[0-9;]*m|0?K))*"
_OTHER_ESCAPE = r"\x1b(?:[^\[]|\[[0-9;]*(?:[^0-9;mK]|[1-9;]K|[0-9;]0K))"
_TOKEN = (
    r"(?s)(?P<syntax>\(\?[a-zA-Z-]*[:)]|\(\?P?<\w+>|\{\d+(?:,\d*)?\}|[()|*+?$])|(?P<edge>\\[AzbB])"
    r"|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\\(?:[pPx]\{[^}]*\}|[pP].|x..|[0-7]{1,3}|.)|."
)


class Pattern:
    """A caller's regular expression, run on readable text in UTF-8."""

    def __init__(self, text: str) -> None:
        import re2

        self.text = text
        self.spans_lines = "\n" in text or "\\n" in text.replace("[^\\n", "")
        self._options = options = re2.Options()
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
            cause = re.sub(r"[\x00-\x1f\x7f-\x9f]", "?", error.args[0].decode(errors="replace")[:200])
            raise BadCall(
                f"The pattern is not a valid regular expression: {cause}. The syntax is RE2, which has no "
                "lookaround or backreferences. Put a backslash before punctuation that is meant literally."
            ) from None

    def find(self, text: bytes, start: int = 0) -> tuple[int, int] | None:
        match = self._regex.search(text, start)
        return None if match is None else match.span()

    def may_match_styled(self, raw: bytes) -> bool:
        """False only if the escapes in `raw` are all styles, and the text between them has no match."""
        return self._styled is None or self._styled.search(raw) is not None

    @functools.cached_property
    def _styled(self) -> Any:
        """The expression with room for styles after each character: far quicker than taking them out."""
        import re2

        def loosen(token: re.Match[str]) -> str:
            return token[0] if token["syntax"] else "(?:)" if token["edge"] else f"(?:{token[0]}{_STYLES})"

        if "\\Q" in self.text:
            return None
        try:
            source = f"(?m){_OTHER_ESCAPE}|{re.sub(_TOKEN, loosen, self.text)}"
            return re2.compile(source.encode(), self._options)
        except re2.error:  # It grew too large.
            return None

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


@functools.lru_cache(maxsize=32)
def native(source: bytes) -> Any:
    """One of our own expressions over raw bytes, compiled on first use."""
    import re2

    options = re2.Options()
    options.encoding = options.Encoding.LATIN1
    options.log_errors = False
    options.max_mem = 64 << 20
    return re2.compile(source, options)
