"""The command that a harness runs."""

import asyncio


def mcp() -> None:
    """Serve the MCP tools over standard input and output."""
    from morse_core.mcp_server.server import serve

    asyncio.run(serve())
