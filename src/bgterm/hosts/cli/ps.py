"""The control center in any terminal."""

import sys

import click

from bgterm.errors import BadCall
from bgterm.hosts import client
from bgterm.hosts.cli.sessions import describe


@click.command()
@click.option("--session", "-s", envvar="BGTERM_SESSION", metavar="NAME", help="The session to show first.")
def ps(session: str | None) -> None:
    """Watch, type into and stop the terminals of every live session: Pi's, MCP's and the shell's.

    Into a pipe, it prints them as a list.

    \b
    Example:
      bgterm ps
    """
    name = client.session_name(session) if session else None
    found = client.live_sessions()
    if name and all(about.name != name for about in found):
        live = f"Live sessions:\n{describe(found)}" if found else "There are no live sessions."
        raise BadCall(f"No session named {name} is running. {live}")
    if sys.stdin.isatty() and sys.stdout.isatty():
        import asyncio

        from bgterm.hosts.cli.watcher import Watcher

        asyncio.run(Watcher(name, found).run())
    else:
        listings = [_listing(about) for about in found if name in (None, about.name)]
        click.echo("\n\n".join(listings) or "No live sessions.")


def _listing(about: client.About) -> str:
    return f"{describe([about])}\n{client.request(about.name, 'listing', {})}"
