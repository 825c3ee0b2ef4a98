"""Jobs that end when a test says so, and questions about what Pi's model was sent."""

import re

import psutil

from support.agent import eventually
from support.pihost import call

DOCK = "Active work"


def gated(name="a", status=0):
    """A command that waits for `release`, then prints `result-NAME`, which its own text does not hold."""
    return f"until [ -e {name} ]; do sleep 0.02; done; printf 'result-%s\\n' {name}; exit {status}"


def start(name="a", status=0, **arguments):
    return call(
        "start_terminal", command=gated(name, status), title=f"job {name}", **{"wait_ms": 0} | arguments
    )


def release(host, *names):
    for name in names or "a":
        (host.cwd / name).touch()


def copies(request, name="a"):
    return "\n".join(request.texts()).count(f"result-{name}")


def answer(request):
    return request.texts("tool")[-1]


def notices(request):
    """The user-role messages that the test did not type: its prompts are single words."""
    return [text for text in request.texts("user") if " " in text]


def ui_requests(rpc, method):
    return [event for event in rpc.events if event.get("method") == method]


def docks(rpc):
    """Each dock that an RPC client was sent; None is a cleared one."""
    return [event.get("widgetLines") for event in ui_requests(rpc, "setWidget")]


def wait_all_ended(rpc):
    eventually(lambda: docks(rpc) and docks(rpc)[-1] is None)


def run(rpc, prompt="go"):
    rpc.prompt(prompt)
    return rpc.wait_event("agent_settled")


def command(rpc, line):
    """Run a slash command, and return what it told the person."""
    before = len(ui_requests(rpc, "notify"))
    rpc.prompt(line)
    return eventually(lambda: ui_requests(rpc, "notify")[before:])[0]["message"]


def custom_messages(rpc):
    return [message for message in rpc.command("get_messages")["messages"] if message["role"] == "custom"]


def engine_of(pi_pid):
    (engine,) = [
        child for child in psutil.Process(pi_pid).children() if "bgterm.hosts.pi.bridge" in child.cmdline()
    ]
    return engine


def written_pid(host, name="pid"):
    file = host.cwd / name
    return int(eventually(lambda: file.exists() and re.match(r"\d+\n", file.read_text()))[0])


def logs(host):
    return list(host.tmp.glob("bgterm*/**/*.log"))
