import os
import shutil
import signal

import psutil
import pytest
from process.rig import PIPES, alive, until

from bgterm.process.job import Process, StopReport


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def doomed():
    """The spared processes, which are the test's to end."""
    pids = []
    yield pids
    for pid in filter(alive, pids):
        os.kill(pid, signal.SIGKILL)


@pytest.fixture
def firefox(tmp_path):
    """A program with a browser's name. It prints its pid, and waits for a child."""
    (tmp_path / "firefox").symlink_to("/bin/bash")
    return f"{tmp_path}/firefox -c 'sleep 300 & echo pid $$; wait' firefox"


@needs("tmux")
async def test_a_tmux_server_and_its_pane_outlive_a_stop_and_the_session(start, spawner, doomed, tmp_path):
    tmux = "tmux -S socket -f /dev/null new -d -P -F 'pid #{pid}' 'exec sleep 300'"
    run = await start(f"{tmux}; sleep 300", cwd=tmp_path)
    doomed.append(server := await run.printed_pid())
    doomed.append(pane := (await until(psutil.Process(server).children))[0].pid)
    assert await run.job.stop(20) == StopReport(spared=(Process(server, "tmux: server"),))
    await run.empty()
    await spawner.close()
    assert alive(server) and alive(pane)


@needs("ssh-agent")
async def test_a_job_that_leaves_only_an_ssh_agent_is_empty(start, spawner, doomed, backend, tmp_path):
    if backend == "portable" and os.geteuid():
        pytest.skip("the agent hides its environment, so it is neither found nor named")
    run = await start("ssh-agent -s -a socket | grep pid | tr -d ';'", cwd=tmp_path)
    doomed.append(agent := await run.printed_pid())
    await run.empty()
    assert (run.status.spared, run.left) == ((Process(agent, "ssh-agent"),), ())
    assert (await run.job.stop(0)).spared == run.status.spared
    await spawner.close()
    assert alive(agent)


@needs("ssh-agent")
async def test_an_agent_that_is_the_command_itself_is_stopped(start, tmp_path):
    run = await start("ssh-agent -D -a socket; true", cwd=tmp_path)
    agent = await run.runs("ssh-agent")
    assert (await run.job.stop(20)).spared == ()
    assert not alive(agent.pid)


async def test_a_detached_browser_outlives_the_session(start, spawner, doomed, firefox):
    run = await start(f"setsid {firefox} & sleep 300")
    browser = await run.printed_pid()
    doomed += [browser, psutil.Process(browser).children()[0].pid]
    assert browser not in [each.pid for each in run.job.processes()]
    await spawner.close()
    assert run.status.spared == (Process(browser, "firefox"),)
    assert all(map(alive, doomed))


@pytest.mark.parametrize(
    "command",
    [
        "setsid {} --headless & wait",
        "setsid {} --remote-debugging-port=0 & wait",
        "setsid {} -marionette & wait",
        "MOZ_HEADLESS=1 setsid {} & wait",
        "{} & wait",
        pytest.param('script -qc "$COMMAND" /dev/null', marks=needs("script")),
    ],
)
async def test_a_browser_that_is_driven_or_attached_is_stopped(start, firefox, command):
    run = await start(command.format(firefox), PIPES, env={**os.environ, "COMMAND": firefox})
    browser = await run.printed_pid()
    assert (await run.job.stop(0.2)).spared == ()
    assert not alive(browser)


@needs("chromium")
async def test_a_headless_chromium_is_stopped_with_its_helpers(start, tmp_path):
    flags = "--headless --no-sandbox --disable-background-networking --remote-debugging-port=0"
    flags += " --host-resolver-rules='MAP * ~NOTFOUND'"
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    run = await start(f"setsid chromium {flags} --user-data-dir={tmp_path} about:blank & wait", env=env)
    await run.shows("DevTools listening")
    processes = run.job.processes()
    assert sum(each.name == "chromium" for each in processes) > 1
    report = await run.job.stop(5)
    assert report.spared == report.survivors == ()
    assert not any(alive(each.pid) for each in processes)


async def test_a_search_for_a_browsers_name_does_not_find_a_keeper(start):
    keeper = psutil.Process((await start("sleep 300")).job.pid).parent()
    assert "firefox" not in " ".join(keeper.cmdline())
