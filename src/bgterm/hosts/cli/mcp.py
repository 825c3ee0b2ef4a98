import click


@click.command()
@click.option(
    "--host",
    type=click.Choice(["codex", "claude"], case_sensitive=False),
    help="Answer this host's hooks and allow long waits. `bgterm install` sets it.",
)
def mcp(host: str | None) -> None:
    """Serve the tools over MCP, on standard input and output.

    \b
    Example, in an MCP client's settings:
      {"command": "bgterm", "args": ["mcp"]}
    """
    from bgterm.hosts.mcp import main

    main(host)
