"""Drive the real Pi, offline, against a scripted model.

with PiHost([call("bash", command="echo hi"), say("done")]) as host:
    host.run_print("go")  # or host.rpc(), host.tui()
    assert "hi" in host.model.requests[-1].texts("tool")[0]
"""

from __future__ import annotations

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self, TypeVar

from support import toolchain

Json = dict[str, Any]
T = TypeVar("T")
TIMEOUT = 30.0
MODEL_ID = "scripted-1"


def wait_until(probe: Callable[[], T | None], what: Callable[[], str], timeout: float) -> T:
    """Poll until `probe` returns something truthy; `what` words the TimeoutError."""
    deadline = time.monotonic() + timeout
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g}s for {what()}")
        time.sleep(0.01)
    return found


@dataclass(frozen=True)
class Reply:
    """One model response: text and/or (tool name, arguments) calls, sent after `delay` seconds."""

    text: str = ""
    calls: Sequence[tuple[str, Json]] = ()
    delay: float = 0.0
    status: int = 200  # another status makes `text` the provider's error message
    tokens: int = 0  # the size of the context that the provider reports


def say(text: str, delay: float = 0.0) -> Reply:
    return Reply(text, delay=delay)


def call(tool: str, /, **arguments: Any) -> Reply:
    return Reply(calls=[(tool, arguments)])


def calls(*replies: Reply) -> Reply:
    """Several calls in one response, which Pi runs in parallel."""
    return Reply(calls=[each for reply in replies for each in reply.calls])


@dataclass(frozen=True)
class Request:
    """What the model was shown: the raw chat-completions body, its number and arrival time."""

    index: int
    body: Json
    at: float = field(default_factory=time.monotonic)

    @property
    def tools(self) -> dict[str, Json]:
        """Declared tools by name, each with its `description` and `parameters`."""
        return {t["function"]["name"]: t["function"] for t in self.body.get("tools", [])}

    def texts(self, role: str | None = None) -> list[str]:
        """The text of each message, oldest first. Roles: system, user, assistant, tool."""
        contents = [m.get("content") or "" for m in self.body["messages"] if role in (None, m["role"])]
        return [c if isinstance(c, str) else "".join(p.get("text", "") for p in c) for c in contents]


Step = Reply | Callable[[Request], Reply]
Script = Sequence[Step] | Callable[[Request], Reply]


class ScriptedModel:
    """A loopback model server. Request n gets step n; requests past the end get EXHAUSTED."""

    EXHAUSTED = "(script exhausted)"
    request_type = Request

    def __init__(self, script: Script) -> None:
        self.requests: list[Request] = []
        self.errors: list[Exception] = []  # raised by steps; PiHost re-raises the first on exit
        self._script = script
        self._lock = threading.Lock()
        self._closed = threading.Event()
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                status, stream = answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                with contextlib.suppress(ConnectionError):  # Pi hangs up when it aborts
                    self.send_response(status)
                    self.send_header(
                        "Content-Type", "text/event-stream" if status == 200 else "application/json"
                    )
                    self.end_headers()
                    self.wfile.write(stream)

            def log_message(self, format: str, *args: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def wait_requests(self, count: int, timeout: float = TIMEOUT) -> Request:
        """Wait until `count` requests have arrived and return the last of those."""
        seen = self.requests
        wait_until(lambda: len(seen) >= count, lambda: f"{count} requests, got {len(seen)}", timeout)
        return seen[count - 1]

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _reply_to(self, request: Request) -> Reply:
        script = self._script
        if not callable(script) and request.index >= len(script):
            return say(self.EXHAUSTED)
        step = script if callable(script) else script[request.index]
        try:
            return step(request) if callable(step) else step
        except Exception as error:  # handed to the checking thread
            self.errors.append(error)
            return say(f"(script failed: {error!r})")

    def _answer(self, body: Json) -> tuple[int, bytes]:
        with self._lock:
            request = self.request_type(len(self.requests), body)
            self.requests.append(request)
        reply = self._reply_to(request)
        self._closed.wait(reply.delay)
        if reply.status != 200:
            return reply.status, json.dumps({"error": {"message": reply.text}}).encode()
        return 200, self._stream(request, reply)

    def _stream(self, request: Request, reply: Reply) -> bytes:
        delta: Json = {"role": "assistant", "content": reply.text}
        for n, (name, arguments) in enumerate(reply.calls):
            function = {"name": name, "arguments": json.dumps(arguments)}
            entry = {"index": n, "id": f"call_{request.index}_{n}", "type": "function", "function": function}
            delta.setdefault("tool_calls", []).append(entry)
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if reply.calls else "stop"}
        chunk = {"id": f"reply_{request.index}", "model": MODEL_ID, "choices": [choice]}
        if reply.tokens:
            chunk["usage"] = {"prompt_tokens": reply.tokens, "completion_tokens": 1}
        return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()


def _stop(process: subprocess.Popen[Any], grace: float) -> int:
    """Give a child `grace` seconds to exit, then SIGTERM, then SIGKILL."""
    for escalate, patience in ((process.terminate, grace), (process.kill, 8.0)):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(patience)
        escalate()
    return process.wait()


class Rpc:
    """Pi in `--mode rpc`. `events` holds every record Pi printed, responses included."""

    def __init__(self, argv: Sequence[str], host: PiHost) -> None:
        self.events: list[Json] = []
        self._cursor = 0
        self._sent = 0
        with tempfile.NamedTemporaryFile(dir=host.root, suffix=".stderr", delete=False) as log:
            self._log = Path(log.name)
            pipe = subprocess.PIPE
            self.process = subprocess.Popen(
                argv, cwd=host.cwd, env=host.env, stdin=pipe, stdout=pipe, stderr=log
            )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def stderr(self) -> str:
        return self._log.read_text(errors="replace")

    def send(self, record: Json) -> None:
        """Write one raw record, such as an `extension_ui_response`."""
        assert self.process.stdin
        self.process.stdin.write(json.dumps(record).encode() + b"\n")
        self.process.stdin.flush()

    def command(self, kind: str, /, timeout: float = TIMEOUT, **fields: Any) -> Json:
        """Send a command and return the `data` of its response; raise if Pi refuses it."""
        self._sent += 1
        key = f"cmd-{self._sent}"
        self.send({"id": key, "type": kind, **fields})
        response = self.events[self._find("response", lambda e: e.get("id") == key, 0, timeout)]
        if not response["success"]:
            raise RuntimeError(f"Pi refused {kind}: {response.get('error')}")
        return response.get("data") or {}

    def prompt(self, message: str, **fields: Any) -> Json:
        """Submit text or a /command. While Pi is busy, pass streamingBehavior="steer" or "followUp"."""
        return self.command("prompt", message=message, **fields)

    def abort(self) -> None:
        """Abort the run. Unlike Escape in the TUI, this leaves Pi's message queues alone."""
        self.command("abort")

    def wait_event(self, kind: str, where: Callable[[Json], bool] = bool, timeout: float = TIMEOUT) -> Json:
        """Return the first matching event after the one that the previous wait returned."""
        index = self._find(kind, where, self._cursor, timeout)
        self._cursor = index + 1
        return self.events[index]

    def close(self) -> int:
        """Ask for an orderly shutdown (stdin EOF) and return Pi's exit status."""
        assert self.process.stdin
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        return _stop(self.process, grace=10.0)

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                try:
                    self.events.append(json.loads(line))
                except ValueError:
                    self.events.append({"type": "not_json", "line": line.decode(errors="replace")})

    def _find(self, kind: str, where: Callable[[Json], bool], start: int, timeout: float) -> int:
        def probe() -> list[int]:
            alive = self._reader.is_alive()
            hits = [n for n, e in enumerate(self.events[start:], start) if e["type"] == kind and where(e)]
            if not hits and not alive:
                raise RuntimeError(f"Pi exited before {kind}: {self.stderr}")
            return hits

        return wait_until(probe, lambda: f"{kind}; last: {[e['type'] for e in self.events[-8:]]}", timeout)[0]


class Tui:
    """Interactive Pi on a tmux server of its own. The screen stays readable after Pi exits."""

    def __init__(self, argv: Sequence[str], host: PiHost, size: tuple[int, int]) -> None:
        folder = Path(tempfile.mkdtemp(dir=host.root))
        config = folder / "tmux.conf"
        config.write_text("set -g remain-on-exit on\nset -g status off\nset -g extended-keys on\n")
        self._base = [toolchain.program("tmux"), "-u", "-S", str(folder / "s"), "-f", str(config)]
        self._env = host.env
        self.tmux("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), "-c", str(host.cwd), *argv)
        self.pid = int(self.tmux("display", "-p", "#{pane_pid}"))

    @property
    def alive(self) -> bool:
        return self.tmux("display", "-p", "#{pane_dead}").strip() == "0"

    def tmux(self, *args: str) -> str:
        return subprocess.check_output(
            [*self._base, *args], env=self._env, stdin=subprocess.DEVNULL, encoding="utf-8", timeout=TIMEOUT
        )

    def keys(self, *names: str) -> None:
        """Press keys by tmux name: Enter, Escape, C-c, Up, PageUp, x."""
        for name in names:
            self.tmux("send-keys", name)
            time.sleep(0.1)  # or Escape and the next key read as one Alt chord

    def write(self, text: str) -> None:
        """Send text byte for byte; it may hold escape sequences."""
        self.tmux("send-keys", "-H", *(f"{byte:02x}" for byte in text.encode()))

    def submit(self, text: str) -> None:
        """Paste a prompt or /command into the editor (a paste opens no completion list), then Enter."""
        self.write(f"\x1b[200~{text}\x1b[201~")
        self.keys("Enter")

    def resize(self, columns: int, rows: int) -> None:
        self.tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def screen(self, ansi: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *(["-e"] if ansi else []))

    def wait_text(self, text: str, gone: bool = False, timeout: float = TIMEOUT) -> str:
        """Wait until `text` is on the screen (with `gone`: no longer is) and return that screen."""

        def probe() -> str | None:
            alive, screen = self.alive, self.screen()
            if (text in screen) != gone:
                # A capture can fall in the middle of a redraw.
                later = self.screen() if alive else screen
                return later if (text in later) != gone else screen
            if not alive:
                raise RuntimeError(f"Pi exited while waiting for {text!r}:\n{screen}")
            return None

        return wait_until(probe, lambda: f"{text!r} (gone={gone}) on:\n{self.screen()}", timeout)

    def close(self) -> None:
        """SIGTERM Pi (an orderly shutdown), SIGKILL it if it stays, and end the tmux server."""
        with contextlib.suppress(subprocess.CalledProcessError):
            for number in (signal.SIGTERM, signal.SIGKILL):
                with contextlib.suppress(TimeoutError, ProcessLookupError):
                    if self.alive:
                        os.kill(self.pid, number)
                        wait_until(lambda: not self.alive, lambda: "Pi to exit", 8.0)
            self.tmux("kill-server")


@functools.cache
def _set_up_engine() -> None:
    """Run the launcher once with the real environment, which knows how to reach the package index."""
    env = os.environ | {"XDG_CACHE_HOME": str(toolchain.CACHE.parent)}
    subprocess.run([sys.executable, toolchain.LAUNCHER, "--help"], env=env, capture_output=True, check=True)
    (toolchain.CACHE / "jiti").mkdir(exist_ok=True)


class PiHost:
    """A throwaway Pi set-up: own config, HOME, TMPDIR and project folder, and one scripted model.

    `extensions` are files or package folders, loaded with `-e` (this checkout, unless given);
    `settings` go into settings.json.
    Pi inherits only PATH, so no provider key reaches it; pass anything else in `env`.
    """

    def __init__(
        self,
        script: Script = (),
        extensions: Sequence[str | Path] = (toolchain.ROOT,),
        settings: Json | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._pi = toolchain.pi()
        _set_up_engine()
        self._flags = ["--model", f"scripted/{MODEL_ID}", "--no-context-files"]
        self._flags += [word for path in extensions for word in ("-e", os.path.abspath(path))]
        self._cleanup = contextlib.ExitStack()
        self.root = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="pihost-"))).resolve()
        self.cwd, self.agent_dir, home, tmp = (
            self.root / name for name in ("project", "agent", "home", "tmp")
        )
        for folder in (self.cwd, self.agent_dir, home, tmp):
            folder.mkdir()
        self.tmp = tmp
        # Pi compiles extensions into TMPDIR/jiti. Sharing that saves each test a second.
        (tmp / "jiti").symlink_to(toolchain.CACHE / "jiti")
        self.env = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), toolchain.path()]),
            "HOME": str(home),
            "TMPDIR": str(tmp),
            "LANG": "C.UTF-8",
        }
        self.env |= {
            "PI_CODING_AGENT_DIR": str(self.agent_dir),
            "PI_OFFLINE": "1",
            "PI_SKIP_VERSION_CHECK": "1",
        }
        self.env |= {"XDG_CACHE_HOME": str(toolchain.CACHE.parent)}
        self.env |= {name: os.environ[name] for name in ["BGTERM_BACKEND"] if name in os.environ}
        self.env |= env or {}
        self._cleanup.callback(self._kill_leftovers)
        self.model = ScriptedModel(script)
        self._cleanup.callback(self.model.close)
        provider = {"baseUrl": self.model.url, "api": "openai-completions", "apiKey": "unused"}
        models = {"providers": {"scripted": {**provider, "models": [{"id": MODEL_ID}]}}}
        defaults = {"quietStartup": True, "retry": {"enabled": False}}
        (self.agent_dir / "models.json").write_text(json.dumps(models))
        (self.agent_dir / "settings.json").write_text(json.dumps(defaults | (settings or {})))

    def cli(self, *args: str, timeout: float = 60.0) -> subprocess.CompletedProcess[str]:
        """Run `pi <args>` to its end with stdin closed, for example cli("install", path)."""
        argv, closed = [self._pi, *args], subprocess.DEVNULL
        with (
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):  # a stray child could hold a pipe
            process = subprocess.Popen(argv, cwd=self.cwd, env=self.env, stdin=closed, stdout=out, stderr=err)
            try:
                status = process.wait(timeout)
            finally:
                _stop(process, grace=0.0)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(
                argv, status, *(f.read().decode(errors="replace") for f in (out, err))
            )

    def run_print(self, prompt: str, *flags: str, timeout: float = 60.0) -> subprocess.CompletedProcess[str]:
        return self.cli(*self._flags, *flags, "-p", "--", prompt, timeout=timeout)

    def rpc(self, *flags: str) -> Rpc:
        """Start RPC mode and wait until it answers."""
        rpc = Rpc([self._pi, *self._flags, *flags, "--mode", "rpc"], self)
        self._cleanup.callback(rpc.close)
        rpc.command("get_state")
        return rpc

    def tui(self, *flags: str, mode: str = "fullscreen", size: tuple[int, int] = (100, 30)) -> Tui:
        """Start the TUI (`mode`: fullscreen or regular; `size`: columns, rows) and wait for its footer."""
        tui = Tui([self._pi, *self._flags, *flags, "--tui-mode", mode], self, size)
        self._cleanup.callback(tui.close)
        tui.wait_text(MODEL_ID)
        # Pi draws its editor before it accepts a prompt, and sets the window's title after.
        wait_until(lambda: " - " in tui.tmux("display", "-p", "#{pane_title}"), lambda: "Pi's title", TIMEOUT)
        return tui

    def leftovers(self) -> list[int]:
        """Pids whose working folder is under `root`: Pi and what it started (Linux only; else empty)."""
        pids = []
        for link in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (link / "cwd").readlink().is_relative_to(self.root):
                    pids.append(int(link.name))
        return [pid for pid in pids if pid != os.getpid()]

    def close(self) -> None:
        self._cleanup.close()

    def _kill_leftovers(self) -> None:
        for pid in self.leftovers():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()
        if self.model.errors:
            raise self.model.errors[0]
