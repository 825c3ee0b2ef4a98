"""The extension as Pi loads it.

Pi needs the tools before there is an engine, so they are written ahead into extension/tools.json.
After changing a definition, run `python -m bgterm.hosts.pi.package`.
"""

import json
import sys
from pathlib import Path
from typing import Any

from bgterm.hosts.pi.commands import SUBCOMMANDS
from bgterm.tools import bg, scripting, wording
from bgterm.tools.definitions import TOOL_SETS, BgKill, Stop, Tool, ToolSet

EXTENSION = Path(__file__).with_name("extension")


def extension_files(python: str = sys.executable) -> dict[str, str]:
    """The text of each file of a copy that runs this installation's engine.

    Pi finds the copy when the files are in `extensions/bgterm/` of its agent folder, which is
    `$PI_CODING_AGENT_DIR`, else `~/.pi/agent`. Removing that folder uninstalls it.
    """
    sources = sorted(path for path in EXTENSION.iterdir() if path.suffix in (".ts", ".json"))
    files = {path.name: path.read_text(encoding="utf-8") for path in sources}
    return files | {"engine.json": json.dumps([python, "-I", "-m", "bgterm.hosts.pi.bridge"]) + "\n"}


def tools_json() -> str:
    return json.dumps({name: _describe(tools) for name, tools in TOOL_SETS.items()}, indent=1) + "\n"


def _describe(tools: ToolSet) -> dict[str, Any]:
    return {
        "messageType": tools.message_type,
        "subcommands": [
            {"value": f"{name} ", "label": name, "description": text} for name, text in SUBCOMMANDS.items()
        ],
        "tools": [
            {
                "definition": _definition(tool, tools.guidelines if tool is tools.tools[0] else ()),
                "needsBash": tool.runs_code,
                "aborted": bg.KILL_ABORTED if tool.parameters in (BgKill, Stop) else wording.CANCELLED,
            }
            for tool in tools.tools
        ],
    }


def _definition(tool: Tool, guidelines: tuple[str, ...]) -> dict[str, Any]:
    output = scripting.schema(tool)
    return {
        "name": tool.name,
        "label": tool.name,
        "description": tool.description(),
        "promptSnippet": tool.summary.format(shell="bash").removesuffix("."),
        "promptGuidelines": guidelines,
        "parameters": tool.schema(),
        "exposure": "direct" if tool.read_only else "model-only",
        "annotations": {
            "readOnlyHint": tool.read_only,
            "destructiveHint": not tool.read_only,
            "openWorldHint": tool.runs_code,
        },
    } | ({"outputSchema": output} if output else {})


if __name__ == "__main__":
    (EXTENSION / "tools.json").write_text(tools_json(), encoding="utf-8")
