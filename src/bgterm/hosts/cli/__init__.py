"""The `bgterm` command. Each command's module is loaded only when it is run."""

import atexit
import gc
import sys
from importlib import import_module

import click

from bgterm import __version__
from bgterm.errors import BadCall
from bgterm.process.standard_streams import print_any_character

BAD_CALL = 2

_MODULES = {
    "start": "terminals",
    "read": "terminals",
    "write": "terminals",
    "list": "terminals",
    "stop": "terminals",
    "logs": "terminals",
    "ps": "ps",
    "sessions": "sessions",
    "shutdown": "sessions",
    "mcp": "mcp",
    "install": "setup",
    "uninstall": "setup",
    "doctor": "setup",
    "hook": "hook",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = import_module(f"{__name__}.{_MODULES[cmd_name]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            sys.exit(130)
        except BrokenPipeError:
            raise
        except (BadCall, OSError) as error:
            click.echo(f"bgterm: {error}", err=True)
            sys.exit(BAD_CALL)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="bgterm")
def bgterm() -> None:
    """Background terminals for coding agents.

    \b
    Examples:
      bgterm start 'npm run dev' --until port
      bgterm read term-1 --grep 'error|warn'
      bgterm stop term-1

    Exit status: 0; 1 if the terminal failed; 2 for a bad call; 124 if a condition timed out.
    """


def main() -> None:
    atexit.register(gc.freeze)  # Collecting at exit would be a tenth of a short command's time.
    print_any_character()
    bgterm(prog_name="bgterm", windows_expand_args=False)
