"""The engine's hold on the keepers' parent."""

import asyncio
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

from bgterm.process import keeper
from bgterm.process.keeper.tree import Rules

if sys.platform == "win32":
    raise ImportError("POSIX only")

_BOOT = "import sys; sys.path.append(sys.argv[1]); from keeper.parent import main; main(sys.argv[2:])"
_FULL_PAUSE = 0.005


class ParentLink:
    def __init__(self, rules: Rules, psutil_home: str, on_exit: Callable[[], None]) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_exit = on_exit
        self._receipts: deque[asyncio.Future[bool]] = deque()
        self.exited = asyncio.Event()
        self._socket, theirs = socket.socketpair()
        with theirs:
            home = os.path.dirname(keeper.__path__[0])
            facts = (
                os.getpid(),
                theirs.fileno(),
                psutil_home,
                rules.grace,
                rules.patience,
            )
            # Not as arguments: `pkill -f chrome` would match every keeper, and any user can read those.
            private = {"BGTERM_KEEPER_SPARE": ",".join(rules.spare), "BGTERM_KEEPER_FOLDER": rules.folder}
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-I", "-S", "-c", _BOOT, home, *map(str, facts)],
                    env=os.environ | private,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    pass_fds=(theirs.fileno(),),
                    start_new_session=True,
                )
            except OSError:
                self._socket.close()
                raise
        self._socket.setblocking(False)
        self._loop.add_reader(self._socket, self._on_readable)

    async def request_keeper(self, descriptors: Sequence[int]) -> bool:
        """Returns False if the parent died without taking the request."""
        while not self.exited.is_set():
            try:
                socket.send_fds(self._socket, [b"k"], descriptors)
            except BlockingIOError:
                await asyncio.sleep(_FULL_PAUSE)
            except ConnectionError:
                await self.exited.wait()
            else:
                receipt = self._loop.create_future()
                self._receipts.append(receipt)
                return bool(await receipt)
        return False

    async def close(self, patience: float) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
        try:
            await asyncio.wait_for(self.exited.wait(), patience)
        except TimeoutError:
            self._process.kill()
            await self.exited.wait()

    def _on_readable(self) -> None:
        try:
            count = len(self._socket.recv(4096))
        except BlockingIOError:
            return
        except OSError:
            count = 0
        for _ in range(count or len(self._receipts)):
            if not (receipt := self._receipts.popleft()).done():
                receipt.set_result(bool(count))
        if not count:
            self._loop.remove_reader(self._socket)
            self._socket.close()
            self._process.wait()  # Its end of the socket closes only as it exits.
            self.exited.set()
            self._on_exit()
