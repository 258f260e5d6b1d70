"""The MCP server. Only `server` and `wire` import the SDK, so commands can share the rest."""
