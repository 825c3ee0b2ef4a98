import hashlib

import pytest
from process.rig import python, until

from bgterm.process.job import Reading, Status

DIGEST = "stty -echo {}; echo ready; {} | md5sum"


async def test_a_long_line_arrives_whole(start):
    run = await start(python("print('got', len(input()))"))
    run.job.write(b"x" * 10_000 + b"\r")
    await run.shows("got 10000\n")


@pytest.mark.parametrize("length", [4031, 4032, 4033, 4034, 4095, 4096, 8065, 8066, 8067, 50_000])
async def test_a_long_line_brings_no_eof_of_its_own(start, length):
    run = await start(DIGEST.format("", "cat"))
    await run.shows("ready")
    line = ("é" * length).encode()[:length]
    for at in range(0, length, 1000):
        run.job.write(line[at : at + 1000])
    run.job.write(b"\r" + line + b"\x04more\n\x04")
    await run.shows(hashlib.md5(line + b"\n" + line + b"more\n").hexdigest())


async def test_raw_mode_gets_exactly_the_bytes_written(start):
    data = bytes(range(256)) * 2000 + b"x" * 10_000
    run = await start(DIGEST.format("raw", f"head -c {len(data)}"))
    await run.shows("ready")
    run.job.write(data)
    await run.shows(hashlib.md5(data).hexdigest())
    assert run.job.unsent() == 0


@pytest.mark.parametrize("data", [b"line\n" * 200_000, b"x" * 1_000_000], ids=["lines", "one line"])
async def test_input_for_a_job_that_never_reads_stays_queued(start, data):
    run = await start("sleep 300")
    run.job.write(data)
    assert run.job.unsent() > 500_000
    await until(lambda: run.text)
    assert run.job.input_state().reading is Reading.BUSY
    await run.job.stop(20)
    assert run.status == Status(signal="SIGTERM", stopped=True)
    run.job.write(b"too late")
    assert run.job.unsent() == 0
