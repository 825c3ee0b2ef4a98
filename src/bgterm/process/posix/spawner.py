"""A session's jobs, log folder and keepers' parent."""

import asyncio
import errno
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from bgterm.process.job import Job, Launch, Listener, StartError
from bgterm.process.keeper import folder, wire
from bgterm.process.keeper.table import Table
from bgterm.process.keeper.tree import Rules
from bgterm.process.posix.capture import Buffer
from bgterm.process.posix.facts import Facts
from bgterm.process.posix.job import PosixJob
from bgterm.process.posix.parent_link import ParentLink
from bgterm.process.posix.pty import Pty
from bgterm.settings import Settings

if sys.platform == "win32":
    raise ImportError("POSIX only")

_ATTEMPTS = 3
_RESTART_GAP = 1.0
"""A parent that cannot boot is not restarted in a tight loop."""


class PosixSpawner:
    def __init__(self, settings: Settings, under: str) -> None:
        self._loop = asyncio.get_running_loop()
        table, self._facts, self._psutil_home = _back_end(settings)
        self.folder = folder.new_path(under)
        grace, patience = settings.grace_ms / 1000, settings.kill_timeout_ms / 1000
        self._rules = Rules(table, self.folder, grace, patience, settings.spare)
        self._buffer = Buffer()
        self._jobs: set[PosixJob] = set()
        self._link: ParentLink | None = None
        self._next_restart = 0.0
        self._closing: asyncio.Task[None] | None = None
        self._lock: int | None = None
        # The parent comes first, so that the folder never exists without someone to remove it.
        self._restart()
        try:
            self._lock = folder.create(self.folder)
        except OSError as error:
            self._closing = self._loop.create_task(self._close())
            raise StartError(f"no folder for the logs: {error}") from None

    async def spawn(self, launch: Launch, listener: Listener) -> Job:
        message = _encode(launch)
        job: PosixJob = PosixJob(self._rules, launch, listener, lambda: self._jobs.discard(job))
        try:
            with ExitStack() as theirs:
                await self._request_keeper(job.open(self._buffer, self._facts, theirs))
            self._jobs.add(job)
            await job.start(message)
        except BaseException as error:
            job.close()
            if isinstance(error, OSError):
                raise StartError(_reason(error)) from None
            raise
        return job

    async def close(self) -> None:
        self._closing = self._closing or self._loop.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        rules = self._rules
        await asyncio.gather(*(job.stop(rules.grace) for job in self._jobs))
        for job in list(self._jobs):
            job.close()
        if self._link:
            await self._link.close(rules.grace + rules.patience)
        folder.remove(self.folder)
        if self._lock is not None:
            os.close(self._lock)

    async def _request_keeper(self, descriptors: list[int]) -> None:
        for _ in range(_ATTEMPTS):
            taken = not self._closing and await self._parent().request_keeper(descriptors)
            if self._closing:
                raise StartError("the session is closed")
            if taken:
                return
        raise StartError(f"the keepers' parent does not stay up under {sys.executable}")

    def _parent(self) -> ParentLink:
        if self._link is None or self._link.exited.is_set():
            self._link = ParentLink(self._rules, self._psutil_home, self._on_parent_exit)
        return self._link

    def _on_parent_exit(self) -> None:
        """Replace it without waiting for a start: someone has to remove the logs if we are killed next."""
        now = time.monotonic()
        self._loop.call_later(self._next_restart - now, self._restart)
        self._next_restart = max(now, self._next_restart) + _RESTART_GAP

    def _restart(self) -> None:
        if not self._closing:
            with suppress(OSError):  # The next start tries again, and gives the reason.
                self._parent()


def _back_end(settings: Settings) -> tuple[Table, Callable[[Pty | None], Facts], str]:
    """The process table, the source of facts, and where a keeper finds psutil if it needs to."""
    if sys.platform == "linux" and settings.backend == "native":
        from bgterm.process.keeper.proc_table import ProcTable
        from bgterm.process.posix.linux_facts import LinuxFacts

        return ProcTable(), LinuxFacts, ""
    import psutil

    from bgterm.process.keeper.psutil_table import PsutilTable
    from bgterm.process.posix.portable_facts import PortableFacts

    return PsutilTable(), lambda _: PortableFacts(), os.path.dirname(psutil.__path__[0])


def _encode(launch: Launch) -> bytes:
    try:
        arguments = [os.fsencode(word) for word in (*launch.shell, launch.command)]
        env = {os.fsencode(name): os.fsencode(value) for name, value in launch.env.items()}
        cwd = os.fsencode(os.path.abspath(launch.cwd))
    except (UnicodeError, OSError) as error:
        raise StartError(f"the command, folder or environment is unusable: {error}") from None
    if any(b"\0" in text for text in (*arguments, cwd, *env, *env.values())):
        raise StartError("the command, folder or environment contains a NUL character")
    for name in launch.env:
        if not name or "=" in name:
            raise StartError(f"{name!r} cannot be the name of an environment variable")
    heritage = (launch.heritage.umask, launch.heritage.limits) if launch.heritage else None
    return wire.encode(wire.LAUNCH, arguments, cwd, env, launch.size is not None, heritage)


def _reason(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.ENXIO):  # What openpty says on Linux, and on macOS.
        return "the system has no free PTY"
    return error.strerror or str(error)
