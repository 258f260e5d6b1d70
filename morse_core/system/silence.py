"""Drops a network connection from which nothing has come for too long."""

import asyncio
import time
from typing import cast


class DropsWhenSilent(asyncio.Protocol):
    """Mixed into a protocol, it aborts the connection after `silence_seconds` without a byte.

    Waiting for a pong would not do: on a slow link, the pong is queued behind a large message.
    """

    silence_seconds: float

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._watched, self._heard_at = cast(asyncio.Transport, transport), time.monotonic()
        self._check_silence()
        super().connection_made(transport)

    def data_received(self, data: bytes) -> None:
        self._heard_at = time.monotonic()
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_check.cancel()
        super().connection_lost(exc)

    def _check_silence(self) -> None:
        left = self._heard_at + self.silence_seconds - time.monotonic()
        if left > 0:
            self._next_check = asyncio.get_running_loop().call_later(left, self._check_silence)
        else:
            self._watched.abort()
