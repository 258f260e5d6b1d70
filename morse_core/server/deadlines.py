"""Limits how long the server waits for a client to send something."""

import asyncio

from starlette.requests import Request
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.protocols.websockets.websockets_sansio_impl import WebSocketsSansIOProtocol

from morse_core import limits
from morse_core.system.silence import DropsWhenSilent
from morse_core.system.small_reads import ReadsSmallPieces

SILENCE_SECONDS = 10
"""The longest wait for a request's headers, for a hello, or for the next piece of a body."""
BODY_SECONDS = 300
"""The longest wait for a whole body. The largest takes 170 s at 400 kbit/s."""


class TooLargeError(Exception):
    pass


async def read_body(request: Request) -> bytes:
    """Returns a request's body. Raises `TimeoutError` or `TooLargeError` past a limit."""
    body, pieces = bytearray(), request.stream()
    async with asyncio.timeout(BODY_SECONDS):
        while piece := await asyncio.wait_for(anext(pieces, b""), SILENCE_SECONDS):
            body += piece
            if len(body) > limits.REQUEST_BYTES:
                raise TooLargeError
    return bytes(body)


class HttpWithDeadline(H11Protocol, ReadsSmallPieces):
    """Closes a connection that does not send its next request's headers in time.

    uvicorn has no setting for this: its own timer covers only silence after a response.
    """

    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_headers()

    def on_response_complete(self) -> None:
        self._await_headers()
        super().on_response_complete()

    def _await_headers(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(SILENCE_SECONDS, self._close_if_idle, self.cycle)

    def _close_if_idle(self, last_request: object) -> None:
        is_websocket = self.transport.get_protocol() is not self
        if self.cycle is last_request and not is_websocket:
            self.transport.close()


class WebSocketWithDeadline(DropsWhenSilent, WebSocketsSansIOProtocol, ReadsSmallPieces):
    """With `sockets.GRACE_SECONDS`, a client that goes silent is offline within 20 s."""

    silence_seconds = 16
