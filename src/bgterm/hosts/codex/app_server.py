"""Asking Codex itself which of bgterm's hooks it would run."""

import json
import subprocess
import threading
from contextlib import suppress

from bgterm import __version__
from bgterm.hosts.codex.config import home, is_ours

_PATIENCE = 30


def hook_states(program: str) -> dict[str, bool] | None:
    """For each event with a hook of bgterm's, whether that hook would run. None if Codex does not say."""
    requests = [
        {
            "id": 1,
            "method": "initialize",
            "params": {"clientInfo": {"name": "bgterm", "version": __version__}},
        },
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(home())]}},
    ]
    pipe, reply = subprocess.PIPE, None
    with (
        suppress(OSError, ValueError),
        subprocess.Popen(
            [program, "app-server"], stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, encoding="utf-8"
        ) as server,
    ):
        assert server.stdin and server.stdout
        timer = threading.Timer(_PATIENCE, server.terminate)
        timer.start()
        try:
            print(*map(json.dumps, requests), sep="\n", file=server.stdin, flush=True)
            reply = next((reply for reply in map(json.loads, server.stdout) if reply.get("id") == 2), None)
            server.communicate()  # The end of its input ends the server.
        finally:
            timer.cancel()
    if not reply or "result" not in reply:
        return None
    listing = reply["result"]["data"][0]
    if listing.get("errors") and not listing["hooks"]:
        return None
    return {
        hook["eventName"]: hook["enabled"] and hook["trustStatus"] in ("trusted", "managed")
        for hook in listing["hooks"]
        if is_ours(hook)
    }
