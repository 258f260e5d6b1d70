"""Answers MCP requests with the official SDK: over stdio for a local room, and over HTTP."""

from collections.abc import Callable
from typing import Any, Self

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.runner import serve_loop
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage

from morse_core import __version__
from morse_core.mcp_server import dispatch
from morse_core.mcp_server.calls import Calls
from morse_core.mcp_server.transport import Message, Transport

Context = ServerRequestContext[Any]


def server_for(
    caller_of: Callable[[Context], tuple[Calls, str | None]], *, is_woken: bool = False
) -> Server[Any]:
    """Returns an SDK server that offers morse's tools.

    `caller_of` returns the `Calls` of a request's connection, and the client's name for use when
    the request does not give one.
    """

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate(dispatch.list_tools(is_woken=is_woken))

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Message:
        (calls, known_name), client = caller_of(context), context.session.client_params
        wants_progress = "progress_token" in (context.meta or {})
        try:
            result = await dispatch.call_tool(
                calls,
                context.request_id,
                params.name,
                params.arguments,
                client_name=client.client_info.name if client else known_name,
                report_progress=context.session.report_progress if wants_progress else None,
            )
        except dispatch.ProtocolError as error:
            raise MCPError(error.code, error.cause) from None
        # A dictionary is enough: the SDK would turn a `CallToolResult` into one, and checks both.
        return result | {"resultType": "complete"}

    server: Server[Any] = Server(
        "morse",
        version=__version__,
        instructions=dispatch.instructions(is_woken=is_woken),
        on_list_tools=list_tools,
    )
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    server.middleware.clear()  # tracing, which morse does not export
    return server


async def serve(transport: Transport, calls: Calls) -> None:
    """Answers requests from the transport until the input ends."""
    server = server_for(lambda context: (calls, None), is_woken=calls.is_woken)
    streams = _Streams(transport, calls)
    while not streams.have_ended:
        if await streams.next_method() == "initialize":
            # `run` also handles a handshake, but relays every request through another task.
            await serve_loop(server, streams, streams, lifespan_state=None)
        else:
            await server.run(streams, streams, server.create_initialization_options())


class _Streams:
    """Adapts the transport to the read stream and the write stream that the SDK expects."""

    def __init__(self, transport: Transport, calls: Calls) -> None:
        self._transport, self._calls = transport, calls
        self.have_ended = self._has_begun = self._was_probed = False
        self._next: list[Message | None] = []

    async def next_method(self) -> str | None:
        """Waits for the next message and returns its method. `receive` still gets the message."""
        self._next.append(message := await self._transport.receive())
        return message["method"] if message else None

    async def receive(self) -> SessionMessage:
        if self._was_probed:
            # The SDK fixes the protocol's revision at the first request, but `server/discover`
            # commits a client to none. So the probe gets a run of the server to itself.
            self._was_probed = False
            await self._calls.only_parks_left()
            raise anyio.EndOfStream
        message = self._next.pop() if self._next else await self._transport.receive()
        if message is None:
            self.have_ended = True
            raise anyio.EndOfStream
        if "id" not in message:
            return SessionMessage(types.JSONRPCNotification.model_validate(message))
        self._was_probed = message["method"] == "server/discover" and not self._has_begun
        self._has_begun = not self._was_probed
        return SessionMessage(types.JSONRPCRequest.model_validate(message))

    async def send(self, item: SessionMessage, /) -> None:
        message = item.message.model_dump(by_alias=True, exclude_unset=True)
        # An error tells the client that nothing was filed. A call cut off by shutdown may have
        # filed something, so it gets no response.
        if message.get("error", {}).get("code") != types.CONNECTION_CLOSED:
            await self._transport.send(message)

    async def aclose(self) -> None:
        """Does nothing: standard input and output close with the process."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage:
        try:
            return await self.receive()
        except anyio.EndOfStream:
            raise StopAsyncIteration from None
