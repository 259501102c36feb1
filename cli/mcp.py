"""`reach mcp`."""

import asyncio

import typer

app = typer.Typer()


@app.command()
def mcp() -> None:
    """Serve the MCP tools over stdio, under REACH_URL and REACH_API_KEY."""
    from ..starter.mcp.server import serve_stdio

    asyncio.run(serve_stdio())
