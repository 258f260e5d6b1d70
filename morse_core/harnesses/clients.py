"""How each harness behaves as an MCP client, which the server must allow for."""

import math
from functools import lru_cache
from typing import NamedTuple

from morse_core.config.settings import DEFAULT_PARK_SECONDS, Settings
from morse_core.harnesses import adapters

_MARGIN_SECONDS = 10
WOKEN_ASK_SECONDS = 110
"""How long a woken agent's ask waits. What the person types in its terminal waits as long."""


class McpClient(NamedTuple):
    """The timeouts and habits of the MCP client on a connection. The defaults suit any client."""

    harness: str | None = None
    default_park: float = DEFAULT_PARK_SECONDS
    tool_timeout: float = math.inf
    """The seconds after which the client gives up on a call, unless `morse join` started it."""
    cancels_after_success: bool = False

    def park_seconds(self, asked: float | None, settings: Settings) -> float:
        """Returns how long a park may last: as asked, but within the client's timeout."""
        default = WOKEN_ASK_SECONDS if settings.is_woken and settings.harness else self.default_park
        seconds = settings.park_seconds(asked, default)
        return seconds if settings.harness else min(seconds, self.tool_timeout - _MARGIN_SECONDS)


@lru_cache(maxsize=16)  # a server asks on every call
def identify(client_name: str | None) -> McpClient:
    """Returns what is known of the client that gave this name when it connected."""
    for harness in map(adapters.find, adapters.NAMES):
        if harness.client_name == client_name:
            return McpClient(
                harness=harness.name,
                default_park=harness.default_park,
                tool_timeout=harness.tool_timeout,
                cancels_after_success=harness.cancels_after_success,
            )
    return McpClient()
