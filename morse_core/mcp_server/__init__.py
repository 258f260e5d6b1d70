"""The MCP server. Only `server` and `transport` import the SDK, so commands can share the rest."""
