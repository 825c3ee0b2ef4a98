import click


@click.command()
def mcp() -> None:
    """Serve the tools over MCP, on standard input and output.

    \b
    Example, in an MCP client's settings:
      {"command": "bgterm", "args": ["mcp"]}
    """
    from bgterm.hosts.mcp import main

    main()
