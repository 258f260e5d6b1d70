"""`morse serve`: the service over WebSockets, and the tools at `/mcp`. No command imports it."""
