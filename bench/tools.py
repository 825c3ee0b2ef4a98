"""Every tool through every interface, on small input and at ten times the usual size."""

from contextlib import ExitStack
from functools import partial

from bench import inputs, interfaces
from bench.report import interleaved, number

_ROUNDS = 5
_INTERFACES = {
    "Pi": interfaces.pi,
    "MCP": interfaces.mcp,
    "Shell": interfaces.shell,
    "Library": interfaces.library,
}
_SIZES = ((10, 20, 1), (10_000, 2_000, 30))
"""Lines of output, characters typed, and terminals or processes."""
_COUNTER = "while read -p '? ' line; do echo got ${#line}; done"
_WORKS = ("start", "read", "read with `grep`", "write", "list", "stop")


def _round(call, file, typed, many):
    """The milliseconds of each of _WORKS."""
    times = []

    def timed(right, tool, **arguments):
        ms, text = call(tool, **arguments)
        assert right in text, text
        times.append(ms)
        return text.split()[0]

    id = timed("The end.", "start_terminal", command=f"cat {file}")
    timed("The end.", "read_terminal", id=id)
    timed("The end.", "read_terminal", id=id, grep="e end[.]$")
    tree = f"for _ in $(seq {many}); do sleep 600 & done; {_COUNTER}"
    id = call("start_terminal", command=tree, wait_ms=10_000)[1].split()[0]
    timed(f"got {typed}", "write_terminal", id=id, input="x" * typed, press_enter=True)
    timed(id, "list_terminals")
    timed("killed", "stop_terminal", ids=[id])
    return times


def measure(folder):
    medians = []
    with ExitStack() as stack:
        calls = {name: stack.enter_context(interface()) for name, interface in _INTERFACES.items()}
        for lines, typed, many in _SIZES:
            file = folder / "input"
            file.write_bytes(b"".join(inputs.source().splitlines(True)[:lines]) + b"The end.\n")
            for call in calls.values():
                for _ in range(many - 1):
                    call("start_terminal", command="true")
            rounds = {name: partial(_round, call, file, typed, many) for name, call in calls.items()}
            medians.append(interleaved(_ROUNDS, rounds))
    cells = (
        [f"{number(a)} / {number(b)}" for a, b in zip(*(size[name] for size in medians), strict=True)]
        for name in calls
    )
    yield [["Small / large, ms", *calls], *zip(_WORKS, *cells, strict=True)]
