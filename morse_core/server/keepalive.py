"""uvicorn's WebSocket protocol, with cheaper pings. They are most of what an idle server does."""

import asyncio
import math

from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

_READ_BYTES = 64 * 1024
"""asyncio would ask for 256 KiB, which the system maps and unmaps again for each pong."""


class WebSocketProtocol(WebSocketsSansIOProtocol, asyncio.BufferedProtocol):
    def schedule_ping(self) -> None:
        """On a whole second, so that the loop wakes once for all the pings that are due."""
        assert self.ping_interval
        due = math.floor(self.loop.time() + self.ping_interval)
        self.ping_timer = self.loop.call_at(due, self.send_keepalive_ping)

    def get_buffer(self, sizehint: int) -> memoryview:
        self._buffer = memoryview(bytearray(_READ_BYTES))
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        data = bytes(self._buffer[:nbytes])
        del self._buffer  # or each idle link would hold one
        self.data_received(data)
