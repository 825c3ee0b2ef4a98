from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bgterm.errors import BadCall
from bgterm.output.views import Modes
from bgterm.terminal.keys import encode


@pytest.mark.parametrize(
    ("spellings", "sent"),
    [
        (["ctrl+c", "Ctrl-C", "C-c", "^C", " control+c "], b"\x03"),
        (["enter", "Return"], b"\r"),
        (["down", "ArrowDown"], b"\x1b[B"),
        (["pageup", "Page Up", "page_up", "PgUp"], b"\x1b[5~"),
        (["shift+tab"], b"\x1b[Z"),
        (["ctrl+shift+left"], b"\x1b[1;6D"),
        (["alt+b", "M-b"], b"\x1bb"),
        (["space", " "], b" "),
        (["ctrl+space"], b"\0"),
        (["G", "shift+g"], b"G"),
        (["f1"], b"\x1bOP"),
        (["^"], b"^"),
        (["é"], "é".encode()),
    ],
)
def test_spellings_of_a_key(spellings, sent):
    assert {encode(spelling, Modes()) for spelling in spellings} == {sent}


@given(
    st.lists(st.sampled_from(["ctrl+", "alt-", "^", "shift+", "up", "f5", "ß", "+"]) | st.text(max_size=3))
)
def test_any_name_gives_a_short_sequence_or_a_clear_error(pieces):
    with suppress(BadCall):
        assert 0 < len(encode("".join(pieces), Modes())) <= 8
