"""The time from a model's call, or from an event in a job, to the model's next request."""

import os
import re
import subprocess
import time
from functools import partial
from itertools import count

from support import toolchain
from support.agent import PATIENCE, PYTHON, number_after, python
from support.pihost import call

from bench import hosts, interfaces
from bench.report import Figure, interleaved, milliseconds

_ROUNDS = 15
_REPL = f"{PYTHON} -q"
_NUMBERS = count(1000, 7)
_EVENTS = {
    "end": ("exit", "os._exit(0)"),
    "port": ("port", "server = socket.create_server(('127.0.0.1', 0)); time.sleep(60)"),
    "prompt": ("exit", "input('Go on? ')"),
}


def measure(_):
    yield from _beside_codex()
    yield from _beside_tmux()
    yield from _events()


def _checked(form, run):
    """A contender that works out a new product each time. `run` gets the code and the right answer."""

    def contender():
        factor = next(_NUMBERS)
        ms, text = run(form.format(f"{factor}*12345"), right := str(factor * 12345))
        assert right in text, text
        return ms

    return contender


_quick, _exchange = partial(_checked, "echo $(({}))"), partial(_checked, "{}")


def _ours(tool):
    tool("start_terminal", command=_REPL, wait_ms=10_000)
    return (
        _quick(lambda code, _: tool("start_terminal", command=code)),
        _exchange(lambda code, _: tool("write_terminal", id="term-1", input=code, press_enter=True)),
    )


def _beside_codex():
    with hosts.codex() as codex, hosts.codex(bgterm=True) as with_ours, interfaces.pi() as pi:
        started = codex.ask(call("exec_command", cmd=_REPL, tty=True, login=False, yield_time_ms=1000))
        typing = partial(
            call, "write_stdin", session_id=number_after("session ID ", started), yield_time_ms=0
        )
        theirs = (
            _quick(lambda code, _: codex.timed(call("exec_command", cmd=code, login=False))),
            _exchange(lambda code, _: codex.timed(typing(chars=code + "\n"))),
        )
        nothing = _checked("", lambda _, name: pi(f"tool_{name}"))
        in_codex = _ours(lambda tool, **arguments: with_ours.timed(call(tool, **arguments)))
        works = zip(("quick command", "REPL exchange"), (4, 20), _ours(pi), in_codex, theirs, strict=True)
        for work, times, *contenders in works:
            ms = interleaved(_ROUNDS, dict(enumerate([*contenders, nothing])))
            yield Figure(f"{work} in Pi", "ms", ms[0], "Codex", ms[2], times=times)
            yield Figure(f"{work} in Codex", "ms", ms[1], "Codex", ms[2])
        yield Figure("a call that Pi refuses: the host's own share", "ms", ms[3])


def _beside_tmux():
    with hosts.tmux() as variables, interfaces.mcp() as mcp:
        program, env = toolchain.program("tmux"), os.environ | variables

        def poll(name, right, *first):
            look = ["capture-pane", "-p", "-S", "-1", "-t", name]
            words, deadline = [*first, ";", *look], time.monotonic() + PATIENCE
            while right not in (screen := subprocess.check_output([program, *words], env=env, text=True)):
                assert time.monotonic() < deadline, screen
                words = look
            return screen

        poll("repl", ">>>", "new", "-d", "-s", "repl", _REPL)
        theirs = (
            _quick(
                lambda code, right: milliseconds(
                    poll, right, right, "new", "-d", "-s", right, code + "; read"
                )
            ),
            _exchange(
                lambda code, right: milliseconds(poll, "repl", right, "send", "-t", "repl", code, "Enter")
            ),
        )
        for work, *contenders in zip(("quick command", "REPL exchange"), _ours(mcp), theirs, strict=True):
            ms = interleaved(4 * _ROUNDS, dict(enumerate(contenders)))
            yield Figure(f"{work} over MCP", "ms", ms[0], "tmux polled", ms[1], times=1)


def _job(event):
    """Notes the time of its event in a file, at a moment that no polling can keep step with."""
    note = "open('at', 'w', 1).write(f'{time.monotonic()}\\n')"
    return python(f"import os, random, socket, time; time.sleep(random.uniform(0.1, 0.2)); {note}; {event}")


def _since_event(model, right, text):
    assert re.search(right, text), text
    return 1000 * (model.request.at - float((model.host.cwd / "at").read_text()))


def _events():
    with hosts.pi() as pi, hosts.pi_processes() as peer:

        def waited(until, event):
            text = pi.ask(call("start_terminal", command=_job(event), until=until))
            ms = _since_event(pi, "exit 0|listening on|waiting for input", text)
            pi.ask(call("stop_terminal", ids=[text.split()[0]]))
            return ms

        def woken(model, right, tool, **arguments):
            model.ask(call(tool, command=_job(_EVENTS["end"][1]), **arguments))
            return _since_event(model, right, model.ask())

        contenders = {name: partial(waited, *event) for name, event in _EVENTS.items()}
        contenders["ours"] = partial(woken, pi, "exit 0", "start_terminal", wait_ms=0)
        contenders["theirs"] = partial(woken, peer, "succeeded", "process", action="start", name="job")
        ms = interleaved(_ROUNDS, contenders)
    for name in _EVENTS:
        yield Figure(f"{name} of a job to Pi's next request", "ms", ms[name], limit=25)
    yield Figure(
        "end of a job to an idle Pi's request", "ms", ms["ours"], "pi-processes", ms["theirs"], limit=25
    )
