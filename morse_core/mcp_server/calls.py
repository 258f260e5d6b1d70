"""Follows each tool call across the wire, to learn whether its result arrived.

These are told in the order in which things cross the wire. A handler runs later than that, by
when a cancel and the next request could no longer be told apart.
"""

import asyncio
from collections.abc import Callable

from morse_core.handover import FINAL_AFTER_SECONDS
from morse_core.harnesses.clients import Client
from morse_core.mcp_server.schemas import PARKING_TOOLS
from morse_core.mcp_server.toolbox import Call


class Calls:
    def __init__(self, on_lost: Callable[[Call], None]) -> None:
        self._on_lost = on_lost
        self._running: dict[str, Call] = {}
        self._written: dict[str, tuple[Call, asyncio.TimerHandle]] = {}
        self._quick: set[str] = set()
        self._no_quick = asyncio.Event()
        self._no_quick.set()

    def requested(self, request_id: object, tool: object) -> None:
        self.keep_written()
        self._running[str(request_id)] = Call(Client())
        if tool not in PARKING_TOOLS:
            self._quick.add(str(request_id))
            self._no_quick.clear()

    async def only_parks_left(self) -> None:
        await self._no_quick.wait()

    def running(self, request_id: object) -> Call | None:
        """`None` once it has been cancelled."""
        return self._running.get(str(request_id))

    def answered(self, request_id: object, *, arrived: bool) -> None:
        key = str(request_id)
        if (call := self._end(key)) is None:
            return
        if not arrived:
            self._on_lost(call)
        elif call.told or (call.handover and call.handover.holds_mail):
            timer = asyncio.get_running_loop().call_later(FINAL_AFTER_SECONDS, self._keep, key)
            self._written[key] = (call, timer)

    def cancelled(self, request_id: object) -> None:
        key = str(request_id)
        if call := self._end(key):
            self._on_lost(call)
        elif key in self._written and not self._written[key][0].client.cancels_after_success:
            call, timer = self._written.pop(key)
            timer.cancel()
            self._on_lost(call)

    def keep_written(self) -> None:
        for key in list(self._written):
            self._keep(key)

    def _end(self, key: str) -> Call | None:
        self._quick.discard(key)
        if not self._quick:
            self._no_quick.set()
        return self._running.pop(key, None)

    def _keep(self, key: str) -> None:
        call, timer = self._written.pop(key)
        timer.cancel()
        if call.handover:
            call.handover.keep()
