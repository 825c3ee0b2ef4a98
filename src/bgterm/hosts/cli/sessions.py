"""Choosing, listing and ending sessions."""

from collections.abc import Sequence

import click
import msgspec

from bgterm.errors import BadCall
from bgterm.hosts import client
from bgterm.output.text import plain

session_option = click.option(
    "--session",
    "-s",
    envvar="BGTERM_SESSION",
    metavar="NAME",
    help="The session to use. Default: BGTERM_SESSION, else this project folder's.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def describe(sessions: Sequence[client.About]) -> str:
    return "\n".join(
        f"{about.name} ({about.host}, {about.running} of {about.tracked} running, {plain(about.folder)})"
        for about in sessions
    )


def others(name: str) -> str:
    """A paragraph on where else terminals may be; empty if nowhere."""
    found = [about for about in client.live_sessions() if about.name != name and about.tracked]
    return f"\n\nOther live sessions, for --session NAME:\n{describe(found)}" if found else ""


@click.command()
@json_option
def sessions(as_json: bool) -> None:
    """List this user's live sessions: Pi's, MCP's and the shell's.

    \b
    Example:
      bgterm sessions
      bgterm list --session pi-4242
    """
    found = client.live_sessions()
    if as_json:
        print_json(found)
    else:
        click.echo(describe(found) or "No live sessions.")


@click.command()
@session_option
@json_option
def shutdown(session: str | None, as_json: bool) -> None:
    """Stop every terminal of a shell session, remove its logs and end it.

    \b
    Example:
      bgterm shutdown
    """
    name = client.session_name(session)
    try:
        if (host := client.request(name, "about", {})["host"]) != "shell":
            raise BadCall(
                f"Session {name} belongs to {host} and ends with it. Use bgterm stop for its terminals."
            )
        stopped = client.request(name, "shutdown", {})
        text = f"Session {name} has ended. Terminals stopped: {stopped}."
    except client.NoSession as error:
        stopped, text = 0, str(error)
    if as_json:
        print_json({"session": name, "stopped": stopped})
    else:
        click.echo(text)
