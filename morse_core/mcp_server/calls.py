"""Follows each tool call, to learn whether its result arrived.

The transport calls these methods in the order in which messages are read and written. A handler
runs later than that, by when the order of a cancel and the next request could no longer be told.
"""

import asyncio
from collections.abc import Callable

from morse_core.handover import Unconfirmed
from morse_core.harnesses.clients import Client
from morse_core.mcp_server.schemas import PARKING_TOOLS
from morse_core.mcp_server.toolbox import Call

PARKS = 1000
"""Open on one connection."""
_QUICK_CALLS = 32


class Calls:
    def __init__(self, on_lost: Callable[[Call], None]) -> None:
        self._on_lost = on_lost
        self._running: dict[str, Call] = {}
        self._written: dict[str, Call] = {}
        self._unconfirmed = Unconfirmed()
        self._quick: set[str] = set()
        self._ended = asyncio.Event()

    @property
    def parks(self) -> int:
        return len(self._running) - len(self._quick)

    def requested(self, request_id: object, tool: object) -> None:
        self.keep_written()
        self._running[str(request_id)] = Call(Client())
        if tool not in PARKING_TOOLS:
            self._quick.add(str(request_id))

    async def only_parks_left(self) -> None:
        await self._quick_calls_under(1)

    async def room_for_another(self) -> None:
        """A client that writes requests and reads no results must wait in its own pipe."""
        await self._quick_calls_under(_QUICK_CALLS)

    def running(self, request_id: object) -> Call | None:
        """`None` once it has been cancelled."""
        return self._running.get(str(request_id))

    def answered(self, request_id: object, *, arrived: bool) -> None:
        key = str(request_id)
        if (call := self._end(key)) is None:
            return
        if not arrived:
            self._on_lost(call)
        else:
            self._written[key] = call
            if call.handover:
                self._unconfirmed.add(call.handover)

    def cancelled(self, request_id: object) -> None:
        key = str(request_id)
        if call := self._end(key):
            self._on_lost(call)
        elif key in self._written and not self._written[key].client.cancels_after_success:
            self._on_lost(self._written.pop(key))

    def keep_written(self) -> None:
        self._written.clear()
        self._unconfirmed.confirm()

    def _end(self, key: str) -> Call | None:
        self._quick.discard(key)
        self._ended.set()
        return self._running.pop(key, None)

    async def _quick_calls_under(self, count: int) -> None:
        while len(self._quick) >= count:
            self._ended.clear()
            await self._ended.wait()
