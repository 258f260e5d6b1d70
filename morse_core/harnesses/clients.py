"""How each harness behaves as an MCP client, which the server must allow for."""

import math
from typing import NamedTuple

from morse_core.settings import DEFAULT_PARK_SECONDS, Settings

_MARGIN_SECONDS = 10


class Client(NamedTuple):
    harness: str | None = None
    default_park: float = DEFAULT_PARK_SECONDS
    tool_timeout: float = math.inf
    """When it gives up on a call, unless `morse join` has configured it."""
    cancels_after_success: bool = False

    def park_seconds(self, asked: float | None, settings: Settings) -> float:
        seconds = settings.park_seconds(asked, self.default_park)
        return seconds if settings.harness else min(seconds, self.tool_timeout - _MARGIN_SECONDS)


_CLIENTS = {
    "claude-code": Client("claude", default_park=270, tool_timeout=1800),
    "codex-mcp-client": Client("codex", tool_timeout=300),
    "gemini-cli-mcp-client": Client("gemini", tool_timeout=600),
    "opencode": Client("opencode", tool_timeout=60, cancels_after_success=True),
}


def identify(client_name: str | None) -> Client:
    return _CLIENTS.get(client_name or "", Client())
