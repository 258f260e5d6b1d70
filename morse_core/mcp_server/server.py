"""Runs `morse mcp`: serves the tools over stdio, and ends promptly when told to."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

from morse_core import service
from morse_core.mcp_server.ancestors import Ancestors
from morse_core.mcp_server.calls import Calls
from morse_core.mcp_server.toolbox import Toolbox
from morse_core.mcp_server.transport import Transport
from morse_core.service.interfaces import Room
from morse_core.system import garbage
from morse_core.work.project import Project

_LOCK_PATIENCE_AT_EXIT_SECONDS = 0.7
_LAST_CALLS_SECONDS = 0.8


async def serve(room_name: str | None = None) -> None:
    """Serves until EOF, SIGINT, SIGTERM, SIGHUP or a broken output."""
    async with service.connect(room_name) as room:
        ancestors = Ancestors(room.settings)
        # Only one of the two servers is imported, because the SDK is slow to import.
        if room.url:
            from morse_core.mcp_server.without_sdk import serve as answer  # noqa: PLC0415
        else:
            from morse_core.mcp_server.sdk import serve as answer  # noqa: PLC0415
        await room.close(vanished=await _Connection(room, answer, ancestors).run())


class _Connection:
    def __init__(
        self,
        room: Room,
        answer_requests: Callable[[Transport, Calls], Awaitable[None]],
        ancestors: Ancestors,
    ) -> None:
        self._room, self._answer_requests = room, answer_requests
        self._ancestors = ancestors
        self._was_signalled = False
        self._was_killed: bool | None = None
        self._toolbox = Toolbox(room, Project(room))
        self._calls = Calls(self._toolbox)
        self._transport = Transport(self._calls, self._finish_last_calls)

    async def run(self) -> bool:
        """Serves until the connection ends. Returns whether the harness was killed."""

        def stop(name: str) -> None:
            self._was_signalled |= name != "SIGHUP"
            self._transport.broken.set()

        serving = asyncio.create_task(self._serve())
        stopping = asyncio.create_task(self._transport.broken.wait())
        # SIGHUP comes when a harness that has a terminal to itself ends, however it does.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            with suppress(NotImplementedError, AttributeError):  # on Windows
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), stop, name)
        await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        was_killed = self._was_harness_killed()
        self._room.prepare_to_exit(_LOCK_PATIENCE_AT_EXIT_SECONDS)
        for task in (serving, stopping):
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        self._calls.keep_written()
        return was_killed

    def _was_harness_killed(self) -> bool:
        """Decides at the first sign of the end, since a harness that quits is soon gone too."""
        if self._was_killed is None:
            self._was_killed = self._ancestors.were_killed(was_signalled=self._was_signalled)
        return self._was_killed

    async def _serve(self) -> None:
        starting = asyncio.create_task(self._toolbox.start())
        try:
            # The wait for the join is short, so that a locked store cannot delay the handshake.
            await asyncio.wait([starting], timeout=0.5)
            garbage.end_start_up()
            await self._answer_requests(self._transport, self._calls)
        finally:
            starting.cancel()

    async def _finish_last_calls(self) -> None:
        """Gives quick calls a moment to end, since a script may write its requests and hang up."""
        self._was_harness_killed()
        self._room.prepare_to_exit(_LOCK_PATIENCE_AT_EXIT_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._calls.only_parks_left(), _LAST_CALLS_SECONDS)
