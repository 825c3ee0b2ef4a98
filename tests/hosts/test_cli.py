import asyncio
import json
import os
import pty
import signal
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.agent import GATE, PYTHON, SERVER, alive, eventually, open_gate, output_of, soon
from support.shell import BGTERM, bgterm

from bgterm.hosts import client
from bgterm.hosts.control import Control


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    for about in client.live_sessions():
        client.request(about.name, "shutdown", {})
        eventually(lambda about=about: not alive(about.pid))


def test_a_server_outlives_the_command_until_shutdown():
    started = json.loads(bgterm("start", SERVER, "--until", "port", "--json").stdout)
    assert (started["id"], started["reason"]) == ("term-1", "listening")
    assert bgterm("list").stdout.startswith("term-1 running")
    assert bgterm("shutdown").returncode == 0
    assert not alive(started["terminal"]["pid"]) and bgterm("list").stdout == "No terminals.\n"


def test_a_repl_from_the_shell():
    bgterm("start", "--wait-ms", "30000", "--", *[PYTHON, "-q"])
    assert "\n42\n" in bgterm("write", "term-1", "6*7", "--press-enter", "--wait-ms", "30000").stdout
    assert "done, exit 0" in bgterm("write", "TERM-1", "--keys", "up,ctrl+u,ctrl+d", "--until", "EXIT").stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["start", "true", "--until", "exit"], 0),
        (["start", "exit 7", "--until", "exit"], 1),
        (["start", "sleep 300", "--until", "exit", "--wait-ms", "10"], 124),
        (["start", "true", "--working-dir", "nowhere"], 2),
        (["start", "true", "--env", "A"], 2),
        (["start", "true", "--session", "../x"], 2),
        (["read", "term-1"], 2),
    ],
)
def test_exit_status(arguments, status):
    result = bgterm(*arguments)
    assert result.returncode == status and bool(result.stderr) == (status == 2)
    assert "Traceback" not in result.stderr


def test_each_start_uses_the_calling_shells_folder_and_environment(project):
    (project / ".git").mkdir()
    (project / "a b").mkdir()
    command = ["start", 'echo "$(pwd -P) ${FIRST-no} ${SECOND-no}"', "--until", "exit"]
    bgterm(*command, env=os.environ | {"FIRST": "1"})
    answer = bgterm(*command, cwd="a b", env=os.environ | {"SECOND": "2", "ODD": "\udcff"}).stdout
    assert answer.startswith("term-2") and output_of(answer) == f"{project}/a b no 2"


def test_racing_commands_start_one_session():
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: bgterm("start", "sleep 300", "--wait-ms", "0").stdout, range(4)))
    assert sorted(answer[:6] for answer in answers) == ["term-1", "term-2", "term-3", "term-4"]


def test_the_socket_is_private_and_works_under_a_long_path(private_folders, monkeypatch):
    state = private_folders / ("long" * 40)
    monkeypatch.setenv("XDG_STATE_HOME", str(state))
    assert bgterm("start", "true").returncode == 0
    (socket,) = state.rglob("*.sock")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (socket, socket.parent)] == [0o600, 0o700]


def test_a_killed_session_leaves_nothing_and_is_replaced():
    pid = json.loads(bgterm("start", "sleep 300", "--wait-ms", "0", "--json").stdout)["terminal"]["pid"]
    os.kill(client.live_sessions()[0].pid, signal.SIGKILL)
    eventually(lambda: not alive(pid))
    assert bgterm("start", "true").returncode == 0


def test_an_empty_session_ends_by_itself(monkeypatch):
    monkeypatch.setenv("BGTERM_IDLE_EXIT_MS", "3000")
    bgterm("start", GATE, "--wait-ms", "3100")
    (about,) = client.live_sessions()
    open_gate()
    eventually(lambda: not alive(about.pid))


def test_a_bad_setting_is_reported_by_the_command_that_met_it(monkeypatch):
    monkeypatch.setenv("BGTERM_MAX_RUNNING", "many")
    result = bgterm("start", "true")
    assert result.returncode == 2 and "BGTERM_MAX_RUNNING" in result.stderr


def test_logs_follows_to_the_end_as_plain_text():
    bgterm("start", rf"printf '\033[31mred\033[0m\nhal'; {GATE}; echo f; seq 9000; exit 1", "--wait-ms", "0")
    with subprocess.Popen([*BGTERM, "logs", "-f", "term-1"], stdout=subprocess.PIPE, text=True) as logs:
        assert logs.stdout.readline() == "red\n"
        open_gate()
        assert logs.stdout.read().split() == ["half", *map(str, range(1, 9001))]
    assert logs.returncode == 1


def test_a_long_wait_shows_progress_on_a_terminal_and_ctrl_c_leaves_the_job():
    ours, theirs = pty.openpty()
    argv = [*BGTERM, "start", "sleep 300", "--until", "exit"]
    with subprocess.Popen(argv, stderr=theirs) as waiting, open(ours, "rb", 0) as screen:
        os.close(theirs)
        assert b"waiting for exit" in screen.read(99)
        waiting.send_signal(signal.SIGINT)
        assert waiting.wait() == 130
    assert bgterm("list").stdout.startswith("term-1 running")


async def test_the_shell_reaches_an_agents_session_and_uses_up_no_notice(agent):
    control = Control(agent.session, "pi-1", "pi", os.getcwd())
    await control.open()
    try:
        await agent.start_terminal(command=f"{GATE}; echo result", wait_ms=0)
        open_gate()
        assert "pi-1 (pi" in await soon(lambda: bgterm("list").stdout)
        read = await asyncio.to_thread(bgterm, "read", "term-1", "--until", "exit", "--session", "pi-1")
        refused = await asyncio.to_thread(bgterm, "shutdown", "--session", "pi-1")
    finally:
        control.close()
    assert output_of(read.stdout) == output_of(await agent.pending()) == "result"
    assert refused.returncode == 2


def test_every_command_has_an_example():
    for line in bgterm("--help").stdout.split("Commands:\n")[1].splitlines():
        assert "Example" in bgterm(line.split()[0], "--help").stdout


def test_each_start_gets_the_calling_shells_umask_and_limits():
    def start(setting):
        argv = [
            "sh",
            "-c",
            f'{setting}; exec "$@"',
            "sh",
            *BGTERM,
            "start",
            "umask; ulimit -Sn",
            "--until",
            "exit",
        ]
        return output_of(subprocess.run(argv, capture_output=True, text=True).stdout).split()

    assert start("umask 000; ulimit -Sn 256") == ["0000", "256"]
    assert start("umask 077; ulimit -Sn 512") == ["0077", "512"]


def test_json_says_when_its_text_is_cut():
    result = json.loads(bgterm("start", "seq 100000", "--until", "exit", "--json").stdout)
    assert not result["complete"] and "bytes not shown" in result["text"]


def test_logs_into_a_closed_pipe_ends_quietly():
    bgterm("start", "seq 200000", "--no-pty", "--until", "exit")
    argv = ["sh", "-c", '"$@" | head -1', "sh", *BGTERM, "logs", "term-1"]
    result = subprocess.run(argv, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("1\n", "")
