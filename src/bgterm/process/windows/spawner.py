"""A session's jobs and log folder."""

import asyncio
import sys

from bgterm.process.job import Job, Launch, Listener, StartError
from bgterm.process.windows import api
from bgterm.process.windows.folder import Folder
from bgterm.process.windows.job import WindowsJob
from bgterm.settings import Settings

if sys.platform != "win32":
    raise ImportError("Windows only")


class WindowsSpawner:
    def __init__(self, settings: Settings, under: str) -> None:
        self._settings = settings
        try:
            self._folder = Folder(under)
        except OSError as error:
            raise StartError(f"no folder for the logs: {error}") from None
        self.folder = self._folder.path
        self._jobs: set[WindowsJob] = set()
        self._closing: asyncio.Task[None] | None = None
        # A host that starts us detached makes us ignore Ctrl+C, and every job would inherit that.
        api.kernel32.SetConsoleCtrlHandler(None, False)

    async def spawn(self, launch: Launch, listener: Listener) -> Job:
        if self._closing:
            raise StartError("the session is closed")
        try:
            job = WindowsJob(launch, listener, self._settings)
        except OSError as error:
            raise StartError(error.strerror or str(error)) from None
        self._jobs.add(job)
        job.life.add_done_callback(lambda _: self._jobs.discard(job))
        return job

    async def close(self) -> None:
        self._closing = self._closing or asyncio.create_task(self._close())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        await asyncio.gather(*(job.stop(self._settings.grace_ms / 1000) for job in self._jobs))
        for job in self._jobs:
            job.life.cancel()
        await self._folder.remove()
