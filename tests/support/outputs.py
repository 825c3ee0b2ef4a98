"""Outputs that a test writes by hand, and the ways to read them back."""

import tempfile

from bgterm.output.capture import Output
from bgterm.output.log import Disk
from bgterm.output.masking import Masker
from bgterm.output.patterns import Pattern
from bgterm.output.views import Budget, Cut, Form, Line
from bgterm.settings import Settings

READ = Budget(24 * 1024, 500)
DIGEST = Budget(8 * 1024, 80)
AMPLE = Budget(1 << 26, 1 << 22)
PTY = (120, 30)


def new_output(folder, *chunks, size=PTY, env=None, disk=None, **limits):
    masker = Masker()
    masker.learn(env or {})
    disk = disk or Disk(tempfile.mkdtemp(dir=folder), 1 << 30)
    output = Output("term", size, Settings(**limits), disk, masker)
    for chunk in chunks:
        write(output, chunk)
    return output


def write(output, data, stream=0):
    return output.append(stream, memoryview(data.encode() if isinstance(data, str) else data))


def numbered(count, start=0, ending="\r\n"):
    return "".join(f"line {number}{ending}" for number in range(start, start + count))


def lines(excerpt):
    return [part.text for part in excerpt.parts if isinstance(part, Line) for _ in range(part.repeats)]


def only(kind, excerpt):
    return [part for part in excerpt.parts if isinstance(part, kind)]


async def read(output, cursor=0, budget=READ, digest=DIGEST, **options):
    return await output.read(cursor, budget, digest, **options)


async def shown(output, cursor=0, **options):
    return lines(await read(output, cursor, AMPLE, **options))


async def grep(output, pattern, budget=READ, **options):
    return await output.grep(Pattern(pattern), budget, **options)


def hits(excerpt):
    return [(part.number, part.text) for part in only(Line, excerpt) if part.hit]


async def pages(output, digest, budget=READ, **options):
    """Every page from a digest's first cut to the end."""
    found, cursor = [], only(Cut, digest)[0].cursor
    while not found or found[-1].more:
        found.append(await read(output, cursor, budget, **options))
        assert found[-1].form is Form.PAGE
        assert found[-1].cursor > cursor
        cursor = found[-1].cursor
    return found
