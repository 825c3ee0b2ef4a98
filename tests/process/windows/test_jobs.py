import asyncio
import json
import os
import shutil
import sys

import psutil
import pytest
from process.rig import PIPES, PTY, until

from bgterm.process.job import Port, Reading, StartError

either = pytest.mark.parametrize("size", [PTY, PIPES], ids=["pty", "pipes"])


def gone(pid):
    return pid not in psutil.pids()


async def printed_pid(run):
    return int((await run.shows(r"pid=(\d+);"))[1])


@either
async def test_the_ending_has_the_exit_code_and_follows_the_last_byte(start, python, size):
    run = await start(python("for n in range(300): print(n)\nprint('last'); sys.exit(300)"), size)
    status = await run.end()
    await run.empty()
    assert (status.code, status.stopped, run.left) == (300, False, ())
    assert "last" in run.text_at_end


async def test_pipes_carry_every_byte_and_keep_the_streams_apart(start, python):
    code = "sys.stdout.buffer.write(bytes(range(256)) * 20_000); sys.stderr.write('apart')"
    run = await start(python(code), PIPES)
    await run.end()
    assert run.streams == [bytes(range(256)) * 20_000, b"apart"]


async def test_input_on_pipes_is_at_its_end_and_no_terminal(start, python):
    run = await start(python("print(repr(sys.stdin.read()), sys.stdin.isatty())"), PIPES)
    await run.end()
    assert run.text == "'' False\n"


async def test_cmd_gets_the_command_as_it_was_typed(start):
    run = await start('echo "a  b" "c&d"&& echo second', PIPES)
    await run.end()
    assert run.text == '"a  b" "c&d"\nsecond\n'


@pytest.mark.parametrize("word", ["a b", "", "a&b|c>d", "end\\", "e d\\", "^é", 'say "a&b"', "%PATH%", '\\"'])
async def test_joined_arguments_arrive_unchanged(start, python, word):
    run = await start(python("import json; print(json.dumps(sys.argv[1:]))", word, "next"), PIPES)
    await run.end()
    assert json.loads(run.text) == [word, "next"]


async def test_another_shell_gets_the_command_as_one_argument(start):
    run = await start('print("a \\"b\\"")\nprint(2)', PIPES, shell=(sys.executable, "-c"))
    await run.end()
    assert run.text == 'a "b"\n2\n'


async def test_a_variable_replaces_its_namesake_in_other_letters(start, python, tmp_path):
    env = {**os.environ, "COLOUR": "old", "Colour": "new é"}
    run = await start(python("print(os.environ['COLOUR'], os.getcwd())"), PIPES, env=env)
    await run.end()
    assert run.text == f"new é {tmp_path}\n"


@pytest.mark.parametrize(
    ("command", "changes", "cause"),
    [
        ("echo 1\necho 2", {}, "first line"),
        ("echo \0", {}, "NUL"),
        ("dir", {"cwd": "C:\\no such folder"}, "no such folder"),
        ("dir", {"shell": ("no-such-shell", "-c")}, "no-such-shell"),
        ("dir", {"env": {"A=B": ""}}, "A=B"),
    ],
)
@either
async def test_a_start_that_cannot_work_names_the_cause(start, command, changes, cause, size):
    with pytest.raises(StartError, match=cause):
        await start(command, size, **changes)


async def test_a_program_on_the_pty_has_a_terminal_and_takes_input(start, python):
    code = "print('size=%dx%d' % tuple(os.get_terminal_size())); print('got=' + input('name?')[::-1])"
    run = await start(python(code))
    await run.shows(r"size=120x30[\s\S]*name\?")
    assert run.job.input_state().reading is Reading.UNKNOWN
    run.job.write("aéz\r".encode())
    await run.end()
    assert "got=zéa" in run.text_at_end


async def test_a_resize_reaches_the_program(start, python, real_windows):
    run = await start(python("print('up')\nwhile os.get_terminal_size() != (90, 20): time.sleep(0.01)"))
    await run.shows("up")
    run.job.resize(90, 20)
    assert (await run.end()).code == 0


@either
async def test_ctrl_c_interrupts(start, python, size, request):
    if size:
        request.getfixturevalue("real_windows")
    code = "try:\n print('up')\n while True: time.sleep(0.05)\nexcept KeyboardInterrupt: print('caught')"
    run = await start(python(code), size)
    await run.shows("up")
    run.job.write(b"\x03") if size else run.job.interrupt()
    await run.shows("caught")


@either
async def test_what_the_shell_leaves_is_named_captured_and_stopped(start, python, size, tmp_path):
    later = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.01)\n"
    later += "print('later', flush=True); time.sleep(600)"
    run = await start(python(f"print('pid=%d;' % child({later!r}).pid)"), size)
    assert (await run.end()).code == 0
    pid = await printed_pid(run)
    assert (pid, "python.exe") in [(each.pid, each.name) for each in run.left]
    (tmp_path / "go").touch()
    await run.shows("later")
    assert (await run.job.stop(0.2)).survivors == ()
    await run.empty()
    await until(lambda: gone(pid))


async def test_a_leftover_that_ends_by_itself_empties_the_job(start, python, tmp_path):
    run = await start(python("child('import os\\nwhile not os.path.exists(\"go\"): pass')"), PIPES)
    await run.end()
    assert run.left
    (tmp_path / "go").touch()
    await run.empty()


@either
async def test_stop_forces_a_detached_child_and_no_other_job(start, python, size):
    code = "print('pid=%d;' % child(creationflags=subprocess.DETACHED_PROCESS).pid); time.sleep(600)"
    run, other = await start(python(code), size), await start(python(code), size)
    pid, others = await printed_pid(run), await printed_pid(other)
    patient = asyncio.create_task(run.job.stop(600))
    report = await run.job.stop(0.1)
    assert report.forced and not report.survivors and run.status.stopped
    assert await patient == report
    await until(lambda: gone(pid))
    assert not gone(others) and not other.events


async def test_stop_lets_a_program_on_pipes_clean_up(start, python):
    run = await start(python("try:\n print('up')\n while 1: time.sleep(.05)\nfinally: print('tidy')"), PIPES)
    await run.shows("up")
    assert not (await run.job.stop(30)).forced
    assert "tidy" in run.text_at_end


async def test_stop_needs_no_force_on_the_pty(start, python):
    run = await start(python("print('up'); time.sleep(600)"))
    await run.shows("up")
    assert not (await run.job.stop(30)).forced


@pytest.mark.parametrize("flag", ["--new-window", "--headless"])
async def test_a_persons_browser_is_spared_but_no_headless_one(start, python, spawner, tmp_path, flag):
    browser = shutil.copy(sys._base_executable, tmp_path / "Firefox.exe")
    env = {**os.environ, "PATH": f"{sys.base_prefix};{os.environ['PATH']}"}
    sleep = f"import time; open({str(tmp_path / 'up')!r}, 'w'); time.sleep(600)"
    (tmp_path / "Firefox._pth").write_text(f"{sys.base_prefix}\\Lib\n")
    code = f"print('pid=%d;' % child({sleep!r}, {str(browser)!r}, {flag!r}, creationflags=8).pid)\n"
    run = await start(python(code + "time.sleep(600)"), PIPES, env=env)
    process = psutil.Process(await printed_pid(run))
    try:
        await until((tmp_path / "up").exists)
        report = await run.job.stop(0)
        await spawner.close()
        if flag == "--headless":
            assert report.spared == ()
            await until(lambda: gone(process.pid))
        else:
            assert [each.pid for each in report.spared] == [process.pid] and not gone(process.pid)
    finally:
        if not gone(process.pid):
            process.kill()


async def test_ports_and_usage_are_those_of_the_whole_tree(start, python):
    code = "import socket; s = socket.create_server(('127.0.0.1', 0)); held = b'x' * (50 << 20)\n"
    run = await start(python(code + "print('port=%d;' % s.getsockname()[1]); time.sleep(600)"), PIPES)
    port = int((await run.shows(r"port=(\d+);"))[1])
    assert run.job.ports() == (Port(port, "127.0.0.1"),)
    usage = run.job.usage()
    assert usage.memory_bytes > 50 << 20 and usage.cpu_seconds > 0


async def test_jobs_leave_no_handles_behind(start, real_windows):
    async def cycle():
        for size in (PTY, PIPES):
            await (await start("echo x", size)).empty()

    await cycle()
    before = psutil.Process().num_handles()
    for _ in range(20):
        await cycle()
    await until(lambda: psutil.Process().num_handles() < before + 20)
