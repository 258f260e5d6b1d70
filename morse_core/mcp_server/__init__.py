"""The MCP server, which gives an agent morse's tools.

A request passes through `stdio` (lines), `transport` (JSON-RPC), `sdk` or `without_sdk` (MCP),
`dispatch`, `calls` (did the result arrive?) and `toolbox` (the tools). `server` starts and ends the
process. Only `sdk` imports the MCP SDK, so commands can use the other modules cheaply.
"""
