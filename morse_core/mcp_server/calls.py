"""Tracks each tool call from request to response, so that mail in a lost result is offered again.

The transport reports each request, cancel and response as it reads or writes it. A handler could
not do that: it runs later, when the order of a cancel and the next request is no longer known.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from morse_core.api.handover import Unconfirmed
from morse_core.errors import MorseError
from morse_core.harnesses import clients
from morse_core.harnesses.clients import McpClient
from morse_core.mcp_server.schemas import PARKING_TOOLS
from morse_core.mcp_server.toolbox import Call, Toolbox
from morse_core.text import visible

MAX_PARKS = 1000
"""The most parks that one connection may have open."""
_MAX_QUICK_CALLS = 32
_PROGRESS_EVERY_SECONDS = 5

ReportProgress = Callable[[float], Awaitable[object]]
"""Tells the client for how many seconds a call has run."""


class Calls:
    """The requests of one connection that are running, or whose results may yet be cancelled.

    A call is "quick" unless its tool parks.
    """

    def __init__(self, toolbox: Toolbox, *, final_by_time: bool = True) -> None:
        """With `final_by_time`, mail in a written result counts as read after a few seconds."""
        self._toolbox, self._on_lost = toolbox, toolbox.lost
        self.is_woken = toolbox.is_woken
        self._running: dict[str, Call] = {}
        self._written: dict[str, Call] = {}
        self._unconfirmed = Unconfirmed(by_time=final_by_time)
        self._quick: set[str] = set()
        self._ended = asyncio.Event()

    @property
    def parks(self) -> int:
        return len(self._running) - len(self._quick)

    def requested(self, request_id: object, tool: object) -> None:
        """Records a new request, which also shows that the client received the earlier results."""
        self.keep_written()
        self._running[str(request_id)] = Call(McpClient())
        if tool not in PARKING_TOOLS:
            self._quick.add(str(request_id))

    async def only_parks_left(self) -> None:
        """Waits until every quick call has ended."""
        await self._quick_calls_under(1)

    async def room_for_another(self) -> None:
        """Waits while too many quick calls are open, which holds back a client that floods."""
        await self._quick_calls_under(_MAX_QUICK_CALLS)

    async def result(
        self,
        request_id: object,
        tool: str,
        arguments: Mapping[str, Any],
        *,
        client_name: str | None,
        report_progress: ReportProgress | None,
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
        """Records that a request has ended, and whether its result was written to the client."""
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
        """Gives back the mail of a cancelled call, even if its result was just written."""
        key = str(request_id)
        if call := self._end(key):
            self._on_lost(call)
        elif key in self._written and not self._written[key].client.cancels_after_success:
            self._on_lost(self._written.pop(key))

    def keep_written(self) -> None:
        """Counts every result written so far as received, so that its mail stays read."""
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


async def _keep_reporting(report: ReportProgress) -> None:
    """Reports progress until cancelled, because some harnesses give up on a silent call."""
    for seconds in itertools.count(1, _PROGRESS_EVERY_SECONDS):
        await asyncio.sleep(1 if seconds == 1 else _PROGRESS_EVERY_SECONDS)
        await report(seconds)
