import asyncio
import json
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from bgterm import Session
from bgterm.hosts.control import Control
from bgterm.hosts.wire import LINE_LIMIT
from bgterm.process import local_socket

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
NAMES = st.sampled_from(["id", "ids", "cursor", "grep", "pattern", "wait_ms", "keys", "until", "stream"])
TOOLS = st.sampled_from(["read_terminal", "write_terminal", "stop_terminal", "list_terminals", "nope"])
BODIES = VALUES | st.fixed_dictionaries(
    {"tool": TOOLS, "arguments": st.dictionaries(NAMES, VALUES, max_size=3)}
)
REQUESTS = st.fixed_dictionaries(
    {"id": st.just(1), "op": st.sampled_from(["call", "logs", "?"]), "body": BODIES}
)
LINES = (REQUESTS | VALUES).map(lambda value: json.dumps(value).encode()) | st.binary(max_size=20)


async def exchange(lines):
    """Send each line on one connection, and return its reply."""
    async with Session() as session:
        control = Control(session, "fuzzed", "test", os.getcwd())
        await control.open()
        reader, writer = await asyncio.open_connection(sock=local_socket.connect("fuzzed"))
        replies = []
        for line in lines:
            writer.write(line.replace(b"\n", b" ") + b"\n")
            replies.append(json.loads(await reader.readline()))
        writer.close()
        control.close()
    return replies


@settings(max_examples=60)
@given(st.lists(LINES, min_size=5, max_size=20))
def test_any_message_gets_one_clear_reply_and_the_connection_goes_on(lines):
    *replies, last = asyncio.run(exchange([*lines, b'{"id": 9, "op": "about"}']))
    assert not [reply for reply in replies if "bgterm failed" in reply.get("error", "")]
    assert last["result"]["name"] == "fuzzed"


async def test_deep_nesting_and_an_endless_line_are_refused():
    nested, endless = await exchange(
        [b'{"id":1,"op":"call","body":' + b"[" * 100_000, b"x" * (LINE_LIMIT + 1)]
    )
    assert "Malformed" in nested["error"] and "longer than" in endless["error"]
