"""Ways to call bgterm's tools. Each is a context that gives `call(tool, **arguments) -> (ms, text)`."""

import asyncio
import json
import subprocess
from contextlib import contextmanager
from itertools import count

from support.pihost import call
from support.shell import BGTERM, bgterm

from bench import hosts
from bench.report import milliseconds
from bgterm import Session


@contextmanager
def pi():
    with hosts.pi() as model:
        yield lambda tool, **arguments: model.timed(call(tool, **arguments))


@contextmanager
def json_lines(argv):
    """A program that answers each request with a line, among lines that have no `id`."""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:

        def ask(**request):
            print(json.dumps(request), file=child.stdin, flush=True)
            if "id" in request:
                return next(reply for reply in map(json.loads, child.stdout) if "id" in reply)["result"]

        ask.pid = child.pid
        yield ask
        child.stdin.close()


@contextmanager
def mcp():
    with json_lines([*BGTERM, "mcp"]) as ask:
        client = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": {"name": "", "version": ""},
        }
        ask(jsonrpc="2.0", id=0, method="initialize", params=client)
        ask(jsonrpc="2.0", method="notifications/initialized")
        ids = count(1)

        def calling(tool, **arguments):
            params = {"name": tool, "arguments": arguments}
            ms, result = milliseconds(ask, jsonrpc="2.0", id=next(ids), method="tools/call", params=params)
            return ms, result["content"][0]["text"]

        yield calling


@contextmanager
def shell():
    def calling(tool, **arguments):
        words = [arguments.pop(name) for name in ("command", "id", "input") if name in arguments]
        words += arguments.pop("ids", [])
        for name, value in arguments.items():
            words.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
        ms, done = milliseconds(bgterm, tool.partition("_")[0], *words)
        return ms, done.stdout + done.stderr

    try:
        yield calling
    finally:
        bgterm("shutdown")


@contextmanager
def library():
    async def calling(tool, **arguments):
        match tool.partition("_")[0]:
            case "list":
                return " ".join(info.id for info in session.list())
            case "stop":
                return " ".join(each.terminal.state for each in await session.stop(*arguments["ids"]))
            case method:
                result = await getattr(session, method)(**arguments)
                return f"{result.terminal.id} {result.terminal.ending}\n{result.text}"

    with asyncio.Runner() as runner:
        session = Session()
        try:
            yield lambda tool, **arguments: milliseconds(runner.run, calling(tool, **arguments))
        finally:
            runner.run(session.close())
