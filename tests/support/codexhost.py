"""Drive the real Codex, offline, against a scripted model.

with CodexHost([call("exec_command", cmd="echo hi"), say("done")], install=False) as host:
    host.exec("go")  # or host.app_server()
    assert "hi" in host.model.requests[-1].answers()[0]

A script is as for Pi, and may call bgterm's tools and Codex's own by their plain names.
"""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import psutil
import tomlkit

from support import pihost, toolchain
from support.pihost import TIMEOUT, call, calls, say, wait_until
from support.shell import BGTERM

__all__ = ["CodexHost", "call", "calls", "say"]

_OFFLINE = """\
model = "scripted"
model_provider = "scripted"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics = { enabled = false }
feedback = { enabled = false }

[features]
apps = false
plugins = false
remote_plugin = false
daemon_auto_start = false
daemon_updates = false

[model_providers.scripted]
name = "scripted"
base_url = "%s"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


class Request(pihost.Request):
    """What the model was shown: the raw Responses body, its number and arrival time."""

    @property
    def tools(self):
        """Declared tools by name, each with its `namespace`. Newer models get theirs among the input."""
        groups = [group for holder in (self.body, *self.body["input"]) for group in holder.get("tools", [])]
        return {
            tool["name"]: tool | {"namespace": group["name"] if "tools" in group else None}
            for group in groups
            for tool in group.get("tools", [group])
            if "name" in tool
        }

    def texts(self, role=None):
        """The text of each item, oldest first. Roles: developer, user, assistant, tool."""
        items = [item for item in self.body["input"] if role in (None, item.get("role", "tool"))]
        contents = filter(None, (item.get("content") or item.get("output") for item in items))
        return [c if isinstance(c, str) else "\n".join(part.get("text", "") for part in c) for c in contents]

    def answers(self):
        return self.texts("tool")

    def count(self, text):
        return sum(each.count(text) for each in self.texts())


class ResponsesModel(pihost.ScriptedModel):
    request_type = Request

    def _stream(self, request, reply):
        content = [{"type": "output_text", "text": reply.text}]
        items = [{"type": "message", "role": "assistant", "content": content}] * bool(reply.text)
        for number, (name, arguments) in enumerate(reply.calls):
            item = {"type": "function_call", "call_id": f"call_{request.index}_{number}", "name": name}
            namespace = request.tools.get(name, {}).get("namespace")
            items.append(item | {"arguments": json.dumps(arguments), "namespace": namespace})
        response = {"id": f"reply_{request.index}"}
        events = [{"type": "response.created", "response": response}]
        events += [{"type": "response.output_item.done", "item": item} for item in items]
        usage = {"input_tokens": reply.tokens, "output_tokens": 1, "total_tokens": reply.tokens + 1}
        events.append({"type": "response.completed", "response": response | {"usage": usage}})
        return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()


class AppServer:
    """`codex app-server`, as an editor drives it. `events` holds every record that it printed."""

    def __init__(self, host, *flags):
        self.events = []
        self._host = host
        self._ids = itertools.count(1)
        self.process = host.spawn("app-server", *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._read, daemon=True).start()
        about = {"name": "test", "version": "1"}
        self.request("initialize", clientInfo=about, capabilities={"experimentalApi": True})
        self.send({"method": "initialized"})

    def send(self, record):
        print(json.dumps(record), file=self.process.stdin, flush=True)

    def request(self, method, **params):
        id = next(self._ids)
        self.send({"id": id, "method": method, "params": params})
        reply = self._wait(lambda event: event.get("id") == id and "method" not in event, method)
        assert "result" in reply, reply
        return reply["result"]

    def thread(self, **params):
        return self.request("thread/start", **{"cwd": str(self._host.cwd)} | params)["thread"]["id"]

    def begin(self, thread, text="go"):
        return self.request("turn/start", threadId=thread, input=[{"type": "text", "text": text}])["turn"][
            "id"
        ]

    def finish(self, turn):
        return self.wait_event("turn/completed", lambda params: params["turn"]["id"] == turn)["turn"]

    def turn(self, thread, text="go"):
        return self.finish(self.begin(thread, text))

    def wait_event(self, method, where=bool):
        found = self._wait(lambda event: event.get("method") == method and where(event["params"]), method)
        return found["params"]

    def close(self):
        self.process.stdin.close()
        self.process.wait(TIMEOUT)

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                self.events.append(json.loads(line))

    def _wait(self, wanted, what):
        def describe():
            return f"{what}; last events: {self.events[-3:]}\n{self._host.stderr}"

        return wait_until(lambda: next(filter(wanted, self.events), None), describe, TIMEOUT)


class CodexHost:
    """A Codex with a home of its own. `config` is more TOML, for the top of its config.toml."""

    def __init__(self, script=(), *, install=True, trust=True, config="", env=None, bgterm=BGTERM):
        self._scratch = tempfile.TemporaryDirectory(prefix="codex-", ignore_cleanup_errors=True)
        self.root = Path(self._scratch.name).resolve()
        self.home, self.cwd, self.tmp = (self.root / name for name in ("codex home", "project", "tmp"))
        for folder in (self.home, self.cwd, self.tmp):
            folder.mkdir()
        self.model = ResponsesModel(script)
        self.config = self.home / "config.toml"
        self.config.write_text(config + "\n" + _OFFLINE % self.model.url)
        self.env = {name: value for name, value in os.environ.items() if name.startswith(("XDG_", "BGTERM_"))}
        self.env |= {
            "HOME": str(self.root),
            "XDG_CACHE_HOME": str(toolchain.CACHE.parent),
            "CODEX_HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "PATH": os.pathsep.join([os.path.dirname(toolchain.codex()), toolchain.path()]),
        } | (env or {})
        self._bgterm = bgterm
        self._processes = []
        if install:
            installed = self.bgterm("install", "codex")
            assert installed.returncode == 0, installed
            if trust:
                self.trust()

    @property
    def stderr(self):
        return (self.root / "stderr").read_text(errors="replace")

    def bgterm(self, *arguments):
        command = [*self._bgterm, *arguments]
        return subprocess.run(
            command, cwd=self.cwd, env=self.env, capture_output=True, text=True, timeout=150
        )

    def add_hook(self, event, command):
        """One of the user's own. Trusts it, and bgterm's."""
        hooks = json.loads((self.home / "hooks.json").read_text())
        hooks["hooks"][event].append({"hooks": [{"type": "command", "command": command}]})
        (self.home / "hooks.json").write_text(json.dumps(hooks))
        self.trust()

    def trust(self, *events):
        """Approve the hooks, or those of the given events, as the user would in /hooks."""
        server = self.app_server()
        hooks = server.request("hooks/list", cwds=[str(self.cwd)])["data"][0]["hooks"]
        server.close()
        wanted = [hook for hook in hooks if not events or hook["eventName"] in events]
        state = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in wanted}
        with self.config.open("a") as file:
            file.write("\n" + tomlkit.dumps({"hooks": {"state": state}}))

    def spawn(self, *arguments, **streams):
        with open(self.root / "stderr", "a") as log:
            options = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log} | streams
            process = subprocess.Popen(
                [toolchain.codex(), *arguments], cwd=self.cwd, env=self.env, text=True, **options
            )
        self._processes.append(process)
        return process

    def start_exec(self, prompt="go", *flags):
        return self.spawn("exec", "--json", "--strict-config", "--skip-git-repo-check", *flags, prompt)

    def exec(self, prompt="go", *flags, timeout=60):
        """Run to the end, and return the model's last request."""
        assert self.start_exec(prompt, *flags).wait(timeout) == 0, self.stderr
        return self.model.requests[-1]

    def app_server(self, *flags):
        return AppServer(self, *flags)

    def close(self):
        for process in self._processes:
            if process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    family = psutil.Process(process.pid).children()
                    for member in family:  # The npm command is a wrapper round the real program.
                        member.send_signal(signal.SIGKILL)
                process.kill()
            process.wait()
            if process.stdin:
                process.stdin.close()
        self.model.close()
        self._scratch.cleanup()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        if kind and (self.root / "stderr").exists():
            print(self.stderr[-4000:], file=sys.stderr)
        self.close()
        if self.model.errors and not kind:
            raise self.model.errors[0]
