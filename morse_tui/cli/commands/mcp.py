"""The command that a harness runs."""

import asyncio


def mcp() -> None:
    """Serve the MCP tools over standard input and output."""
    serve_tools()


def serve_tools() -> None:
    from morse_core.mcp_server.server import serve

    asyncio.run(serve())
