"""Follows each tool call, to learn whether its result arrived.

The transport calls these methods in the order in which messages are read and written. A handler
runs later than that, by when the order of a cancel and the next request could no longer be told.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from morse_core.api.handover import Unconfirmed
from morse_core.errors import MorseError
from morse_core.harnesses import clients
from morse_core.harnesses.clients import McpClient
from morse_core.mcp_server.schemas import PARKING_TOOLS, TOOLS
from morse_core.mcp_server.toolbox import Call, Toolbox
from morse_core.text import one_line, visible

MAX_PARKS = 1000
"""Open on one connection."""
_MAX_QUICK_CALLS = 32
_PROGRESS_EVERY_SECONDS = 5


class Calls:
    def __init__(self, toolbox: Toolbox, *, final_by_time: bool = True) -> None:
        self._toolbox, self._on_lost = toolbox, toolbox.lost
        self._running: dict[str, Call] = {}
        self._written: dict[str, Call] = {}
        self._unconfirmed = Unconfirmed(by_time=final_by_time)
        self._quick: set[str] = set()
        self._ended = asyncio.Event()

    @property
    def parks(self) -> int:
        return len(self._running) - len(self._quick)

    def requested(self, request_id: object, tool: object) -> None:
        self.keep_written()
        self._running[str(request_id)] = Call(McpClient())
        if tool not in PARKING_TOOLS:
            self._quick.add(str(request_id))

    async def only_parks_left(self) -> None:
        await self._quick_calls_under(1)

    async def room_for_another(self) -> None:
        """A client that writes requests and reads no results must wait in its own pipe."""
        await self._quick_calls_under(_MAX_QUICK_CALLS)

    async def result(
        self,
        request_id: object,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        client_name: str | None,
        report_progress: Callable[[float], Awaitable[object]] | None,
    ) -> tuple[str, bool]:
        """Runs a call that was requested. Returns its text, and whether that is an error."""
        key = str(request_id)
        if (call := self._running.get(key)) is None:
            return "The call was cancelled.", True
        call.client, progress = clients.identify(client_name), None
        if report_progress and tool in PARKING_TOOLS:
            progress = asyncio.create_task(_keep_reporting(report_progress))
        try:
            return await self._toolbox.call(call, tool, arguments), False
        except MorseError as error:
            self._on_lost(call)
            return visible(str(error)), True
        finally:
            # A cancel is seen by the transport a moment before it stops the handler, which may by
            # then have begun to take mail.
            if self._running.get(key) is not call:
                self._on_lost(call)
            if progress:
                progress.cancel()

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


def unknown_tool(name: str) -> str | None:
    if name in TOOLS:
        return None
    return f"There is no tool '{one_line(name, 40)}'. Use: {', '.join(TOOLS)}."


async def _keep_reporting(report: Callable[[float], Awaitable[object]]) -> None:
    """Some harnesses give up on a call that stays silent."""
    for seconds in itertools.count(1, _PROGRESS_EVERY_SECONDS):
        await asyncio.sleep(1 if seconds == 1 else _PROGRESS_EVERY_SECONDS)
        await report(seconds)
