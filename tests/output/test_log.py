import os
import shutil
import stat
import tracemalloc

import pytest
from support.outputs import AMPLE, grep, hits, lines, new_output, numbered, only, pages, read, shown, write

from bgterm.output.log import Disk
from bgterm.output.views import Gap

SMALL = {"ring_bytes": 4096, "pty_log_bytes": 8192, "pipe_log_bytes": 8192}


def test_each_stream_has_a_private_file_of_raw_bytes(tmp_path):
    output = new_output(tmp_path, b"\x1b[1mout\xff", size=None)
    assert output.path() == output.path("stdout")
    write(output, "err", 1)
    assert [os.path.basename(path) for path in output.paths] == ["term.stdout.log", "term.stderr.log"]
    assert {stat.S_IMODE(os.stat(path).st_mode) for path in output.paths} == {0o600}
    with open(output.path("stdout"), "rb") as file:
        assert file.read() == b"\x1b[1mout\xff"
    assert (output.total(), output.total("stderr"), output.path(), output.problem) == (11, 3, None, None)
    assert output.raw(4, 100) == (b"out\xfferr", 11)
    assert output.raw(0, 2, "stderr") == (b"er", 10)


async def test_past_the_cap_the_head_and_tail_stay_and_the_gap_is_stated(tmp_path):
    output = new_output(tmp_path, numbered(10_000), **SMALL)
    excerpt = await read(output, budget=AMPLE)
    assert [gap.bytes for gap in only(Gap, excerpt)] == [output.end - 8192 - 4096]
    assert (lines(excerpt)[0], lines(excerpt)[-1]) == ("line 0", "line 9999")
    assert (output.path(), output.problem) == (None, "the log reached its cap")
    assert os.path.getsize(output.paths[0]) == 8192
    digest = await read(output)
    assert only(Gap, digest)[0].bytes == output.end - 8192 - 4096
    assert lines((await pages(output, digest))[-1])[-1] == "line 9999"
    assert hits(await grep(output, "line 9990")) == [(9991, "line 9990")]


def test_terminals_share_the_sessions_allowance_and_give_it_back(tmp_path):
    disk = Disk(str(tmp_path), 1000)
    first = new_output(tmp_path, b"x" * 900, disk=disk)
    second = new_output(tmp_path, b"y" * 900, disk=disk, size=None)
    assert (disk.used, first.problem, second.problem) == (1000, None, "the session's logs reached their cap")
    first.close()
    second.close()
    assert (disk.used, os.listdir(tmp_path)) == (0, [])


async def test_without_a_log_folder_the_newest_output_is_still_kept(tmp_path):
    output = new_output(tmp_path, numbered(10_000), disk=Disk(str(tmp_path / "gone"), 1 << 30), **SMALL)
    excerpt = await read(output)
    assert "No such file" in excerpt.parts[0].cause
    assert (lines(excerpt)[-1], output.paths) == ("line 9999", ())


async def test_a_log_deleted_after_the_end_costs_a_gap(tmp_path):
    output = new_output(tmp_path, numbered(10_000), ring_bytes=4096)
    output.finish()
    assert len(await shown(output)) == 10_000
    shutil.rmtree(os.path.dirname(output.path()))
    excerpt = await read(output)
    assert (excerpt.parts[0].bytes, lines(excerpt)[-1]) == (output.end - 4096, "line 9999")
    assert output.path() is None


async def test_a_disk_that_refuses_a_write_costs_a_gap(tmp_path):
    output = new_output(tmp_path, ring_bytes=4096)
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        write(output, numbered(10_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    excerpt = await read(output)
    assert only(Gap, excerpt)[0].bytes == output.end - 1000 - 4096
    assert "could not be written" in output.problem
    assert (lines(excerpt)[0], lines(excerpt)[-1]) == ("line 0", "line 9999")


@pytest.mark.parametrize("size", [(120, 30), None])
async def test_an_endless_line_takes_flat_memory(tmp_path, size):
    output = new_output(tmp_path, "start ", size=size, pty_log_bytes=1 << 24, pipe_log_bytes=1 << 24)
    block = b"x" * (1 << 20)
    await read(new_output(tmp_path, numbered(1000)))  # Imports and compiles what a digest needs.
    tracemalloc.start()
    try:
        for _ in range(64):
            write(output, block)
        write(output, " end")
        digest, found = await read(output), await grep(output, "end")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 << 20
    assert digest.text.startswith("start x")
    assert digest.text.endswith("x end")
    assert hits(found)[0][1].endswith("x end")


async def test_a_cursor_keeps_its_meaning_through_endless_turns_of_two_pipes(tmp_path):
    output = new_output(tmp_path, size=None)
    for number in range(60_000):
        write(output, f"out {number}\n")
        write(output, f"err {number}\n", 1)
        if number == 5000:
            cursor = (await output.tail(AMPLE)).cursor
    later = await shown(output, cursor)
    for name in ("out", "err"):
        assert [x for x in later if x.startswith(name)] == [f"{name} {n}" for n in range(5001, 60_000)]
    assert later[-4:] == ["out 59998", "err 59998", "out 59999", "err 59999"]
