"""`morse mcp`: the tools served over stdio by the official SDK, and a prompt end to the process."""

import asyncio
import gc
import itertools
import signal
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError

from morse_core import __version__, service
from morse_core.errors import MorseError
from morse_core.harnesses import clients
from morse_core.mcp_server.calls import Calls
from morse_core.mcp_server.schemas import INSTRUCTIONS, PARKING_TOOLS, TOOLS
from morse_core.mcp_server.toolbox import Toolbox
from morse_core.mcp_server.transport import Transport
from morse_core.service.interfaces import Room
from morse_core.text import one_line, visible

_PROGRESS_EVERY_SECONDS = 5
_LOCK_PATIENCE_AT_EXIT_SECONDS = 0.7
_LAST_CALLS_SECONDS = 0.8

Context = ServerRequestContext[Any]


async def serve() -> None:
    """Serves until EOF, SIGINT, SIGTERM, SIGHUP or a broken output."""
    async with service.connect() as room:
        await _Connection(room).run()


class _Connection:
    def __init__(self, room: Room) -> None:
        self._room = room
        self._toolbox = Toolbox(room)
        self._calls = Calls(self._toolbox.lost)
        self._transport = Transport(self._calls, self._finish_last_calls)
        self._server = Server(
            "morse",
            version=__version__,
            instructions=INSTRUCTIONS,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
        )
        self._server.middleware.clear()  # tracing, which morse does not export

    async def run(self) -> None:
        serving = asyncio.create_task(self._serve())
        stopping = asyncio.create_task(self._transport.broken.wait())
        # SIGHUP comes when a harness that has a terminal to itself ends, however cleanly.
        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            with suppress(NotImplementedError, AttributeError):  # on Windows
                number = getattr(signal, name)
                asyncio.get_running_loop().add_signal_handler(number, self._transport.broken.set)
        await asyncio.wait([serving, stopping], return_when=asyncio.FIRST_COMPLETED)
        self._room.prepare_to_exit(_LOCK_PATIENCE_AT_EXIT_SECONDS)
        for task in (serving, stopping):
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
        self._calls.keep_written()

    async def _serve(self) -> None:
        starting = asyncio.create_task(self._toolbox.start())
        try:
            # Briefly, so that a locked store cannot keep the harness from its handshake.
            await asyncio.wait([starting], timeout=0.5)
            # What start-up allocated lives for ever; collecting it again would only stall a wake.
            gc.freeze()
            gc.enable()
            options = self._server.create_initialization_options()
            while not self._transport.has_ended:
                await self._server.run(self._transport, self._transport, options)
        finally:
            starting.cancel()

    async def _finish_last_calls(self) -> None:
        """A script may write its requests and hang up. Those that end at once are answered."""
        self._room.prepare_to_exit(_LOCK_PATIENCE_AT_EXIT_SECONDS)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._calls.only_parks_left(), _LAST_CALLS_SECONDS)

    async def _list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(
                    name=name,
                    description=tool.description,
                    input_schema=tool.schema,
                    annotations=types.ToolAnnotations(
                        read_only_hint=tool.only_looks,
                        destructive_hint=False,
                        open_world_hint=False,
                    ),
                )
                for name, tool in TOOLS.items()
            ]
        )

    async def _call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in TOOLS:
            cause = f"There is no tool '{one_line(params.name, 40)}'. Use: {', '.join(TOOLS)}."
            raise MCPError(types.INVALID_PARAMS, cause)
        call = self._calls.running(context.request_id)
        if call is None:
            return _result("The call was cancelled.", is_error=True)
        client = context.session.client_params
        call.client = clients.identify(client.client_info.name if client else None)
        progress = None
        if params.name in PARKING_TOOLS and "progress_token" in (context.meta or {}):
            progress = asyncio.create_task(_report_progress(context))
        try:
            return _result(await self._toolbox.call(call, params.name, params.arguments or {}))
        except MorseError as error:
            self._toolbox.lost(call)
            return _result(visible(str(error)), is_error=True)
        finally:
            # A cancel is seen by the transport a moment before it stops the handler, which may by
            # then have begun to take mail.
            if self._calls.running(context.request_id) is not call:
                self._toolbox.lost(call)
            if progress:
                progress.cancel()


async def _report_progress(context: Context) -> None:
    """Some harnesses give up on a call that stays silent."""
    for seconds in itertools.count(1, _PROGRESS_EVERY_SECONDS):
        await asyncio.sleep(1 if seconds == 1 else _PROGRESS_EVERY_SECONDS)
        await context.session.report_progress(seconds)


def _result(text: str, *, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
