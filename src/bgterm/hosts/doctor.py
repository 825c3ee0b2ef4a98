"""What `bgterm doctor` checks besides the hosts: the settings, a real terminal and the control socket."""

import asyncio
import os
import sys
from collections.abc import Iterator

import psutil

from bgterm.errors import BadCall
from bgterm.hosts.install.finding import Finding
from bgterm.process import local_socket
from bgterm.results import State
from bgterm.session.session import Session
from bgterm.settings import Settings, config_path

_PATIENCE_MS = 15_000


def check() -> Iterator[Finding]:
    try:
        settings = Settings.load()
        yield Finding("the settings are valid")
    except BadCall as error:
        settings = Settings()
        yield Finding(str(error), "correct or remove that setting; docs/settings.md lists them")
    try:
        yield asyncio.run(_try_terminal(settings))
    except BadCall as error:
        yield Finding(str(error), "make TMPDIR a folder that you can write to")
    try:
        yield Finding(f"live sessions can be reached ({len(local_socket.live_names())} now)")
    except OSError as error:
        yield Finding(f"sessions cannot be reached: {error}", "make that folder yours, or set XDG_STATE_HOME")


async def _try_terminal(settings: Settings) -> Finding:
    async with Session(settings) as session:
        # Not an interactive shell: that would write to the user's history, and may attach to their tmux.
        shell = session.shell[0]
        command = f'"{sys.executable}" -I -c "raise SystemExit(int(input(6 * 7)))"'
        started = await session.start(command, working_dir=os.sep, pattern="42", wait_ms=_PATIENCE_MS)
        terminal = started.terminal
        if terminal.state is not State.RUNNING:
            cause = terminal.error or started.text or terminal.ending
            return Finding(f"{shell} does not run: {cause}", f"set shell in {config_path()}, or BGTERM_SHELL")
        await session.write(terminal.id, "7", press_enter=True, wait_ms=0)
        ended = (await session.wait(terminal.id, wait_ms=_PATIENCE_MS)).terminal
        if ended.exit_code != 7:
            return Finding(
                f"a program in {shell} was told to exit with 7, and the result is: {ended.ending}",
                f"see whether its start-up files ask a question, or set shell in {config_path()}",
            )
        second = (await session.start(command, working_dir=os.sep, wait_ms=0)).terminal
        (stopped,) = await session.stop(second.id, grace_ms=0)
        if stopped.report.survivors or (second.pid and psutil.pid_exists(second.pid)):
            return Finding(
                f"a stop left process {second.pid} running", "let bgterm send signals to its children"
            )
    return Finding(f"a terminal runs {shell}, takes input, reports its status and stops")
