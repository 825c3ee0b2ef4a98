"""`install`, `uninstall` and `doctor`."""

import sys
from collections.abc import Iterator, Sequence
from importlib import import_module
from types import ModuleType

import click

from bgterm.errors import BadCall
from bgterm.hosts.install.changes import Change, apply, check_writable, remove_if_empty
from bgterm.hosts.install.finding import Finding
from bgterm.output.text import plain

HOSTS = ("codex", "claude", "pi")

host_argument = click.argument("host", type=click.Choice(HOSTS, case_sensitive=False))
dry_run_option = click.option("--dry-run", "-n", is_flag=True, help="Show the changes and make none.")


@click.command()
@host_argument
@dry_run_option
def install(host: str, dry_run: bool) -> None:
    """Add bgterm to Codex, Claude Code or Pi.

    It honours CODEX_HOME, CLAUDE_CONFIG_DIR and PI_CODING_AGENT_DIR, keeps your other settings,
    and approves no tool or hook for you.

    \b
    Example:
      bgterm install codex --dry-run
    """
    target = _target(host)
    _make(target.install(), dry_run, f"bgterm is already installed in {target.folder()}.")
    if not dry_run:
        click.echo(f"\n{target.NEXT}\nThen bgterm doctor checks the result.")


@click.command()
@host_argument
@dry_run_option
def uninstall(host: str, dry_run: bool) -> None:
    """Take bgterm out of Codex, Claude Code or Pi.

    \b
    Example:
      bgterm uninstall codex
    """
    target = _target(host)
    _make(target.uninstall(), dry_run, f"bgterm is not installed in {target.folder()}.")
    if not dry_run and target.folder().name == "bgterm":
        remove_if_empty(target.folder())


@click.command()
def doctor() -> None:
    """Run a real terminal, check each host that has bgterm, and say how to fix what is wrong.

    Exit status: 1 if something is wrong.

    \b
    Example:
      bgterm doctor
    """
    from bgterm.hosts.doctor import check

    wrong = False
    for subject, findings in [("bgterm", check()), *((host, _check(host)) for host in HOSTS)]:
        for finding in findings:
            mark = click.style("FAIL", fg="red") if finding.fix else click.style("ok  ", fg="green")
            click.echo(f"{mark} {subject}: {plain(finding.text)}")
            if finding.fix:
                click.echo(f"     fix: {plain(finding.fix)}")
                wrong = True
    sys.exit(int(wrong))


def _target(host: str) -> ModuleType:
    return import_module(f"bgterm.hosts.install.{host}")


def _check(host: str) -> Iterator[Finding]:
    target = _target(host)
    try:
        if target.installed():
            yield from target.check()
        else:
            yield Finding(f"nothing to check; bgterm install {host} adds it")
    except (BadCall, OSError) as error:
        yield Finding(
            str(error).removesuffix(" Nothing was changed."), "mend that, then run bgterm doctor again"
        )


def _make(changes: Sequence[Change], dry_run: bool, if_none: str) -> None:
    check_writable(changes)
    if not dry_run:
        apply(changes)
    for change in changes:
        click.secho(f"{'would ' * dry_run}{change.verb} {plain(str(change.path))}", bold=True)
        for line in change.shown:
            click.secho(f"  {plain(line)}", fg={"+": "green", "-": "red"}.get(line[0]))
    if not changes:
        click.echo(f"{if_none} Nothing to change.")
