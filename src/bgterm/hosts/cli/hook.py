import sys

import click

from bgterm.errors import BadCall
from bgterm.hosts.claude.hook import ask, can_be_woken
from bgterm.hosts.cli.sessions import print_json

WAKE = 2


@click.command(hidden=True)
@click.option(
    "--wake", is_flag=True, help="Wait for a notice while Claude is idle, print it and exit with 2."
)
def hook(wake: bool) -> None:
    """Answer a Claude Code hook. The plugin runs this.

    \b
    Example:
      echo '{"hook_event_name": "Stop"}' | bgterm hook
    """
    raw_input = sys.stdin.buffer.read()
    try:
        if not wake:
            print_json(ask("hook", raw_input) or {})
        elif can_be_woken() and (news := ask("wake", raw_input)):
            click.echo(news.encode(), err=True)
            sys.exit(WAKE)
    except (BadCall, OSError) as error:
        # Not the usual status 2, which would block the user's prompt or wake the model.
        sys.exit(f"bgterm: {error}")
