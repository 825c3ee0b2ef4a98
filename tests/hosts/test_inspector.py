"""The MCP inspector, as a client that shares no code with the server."""

import json
import os
import subprocess
import sys

from support import toolchain


def inspect(folder, *arguments):
    server = {"command": sys.executable, "args": ["-m", "bgterm", "mcp"]}
    (folder / "servers.json").write_text(json.dumps({"mcpServers": {"bgterm": server}}))
    command = [toolchain.inspector(), "--cli", "--config", "servers.json", "--server", "bgterm", *arguments]
    env = os.environ | {"PATH": toolchain.path(), "HOME": str(folder)}
    ran = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def test_the_inspector_lists_the_tools(tmp_path):
    names = [tool["name"] for tool in inspect(tmp_path, "--method", "tools/list")["tools"]]
    assert names == ["start_terminal", "read_terminal", "write_terminal", "list_terminals", "stop_terminal"]


def test_the_inspector_calls_a_tool(tmp_path):
    arguments = ["--tool-name", "start_terminal", "--tool-arg", "command=echo $((6 * 7))", "until=exit"]
    (answer,) = inspect(tmp_path, "--method", "tools/call", *arguments)["content"]
    assert answer["text"].startswith("term-1 done, exit 0") and "\n42\n" in answer["text"]
