"""The tools behind the official SDK's server, for stdio and for HTTP."""

from collections.abc import Callable
from typing import Any, Self

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.runner import serve_loop
from mcp.shared.exceptions import MCPError
from mcp.shared.message import SessionMessage

from morse_core import __version__
from morse_core.mcp_server import schemas
from morse_core.mcp_server.calls import Calls, unknown_tool
from morse_core.mcp_server.transport import Message, Transport

Context = ServerRequestContext[Any]


def server_for(caller_of: Callable[[Context], tuple[Calls, str | None]]) -> Server[Any]:
    """`caller_of` gives a request's calls, and its client's name if the request may not have it."""

    async def list_tools(context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(types.Tool.model_validate, schemas.listing())))

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> Message:
        if cause := unknown_tool(params.name):
            raise MCPError(types.INVALID_PARAMS, cause)
        (calls, known_name), client = caller_of(context), context.session.client_params
        wants_progress = "progress_token" in (context.meta or {})
        text, is_error = await calls.result(
            context.request_id,
            params.name,
            params.arguments or {},
            client_name=client.client_info.name if client else known_name,
            report_progress=context.session.report_progress if wants_progress else None,
        )
        # The SDK would turn a `CallToolResult` into this, and checks it either way.
        content = [{"type": "text", "text": text}]
        return {"content": content, "isError": is_error, "resultType": "complete"}

    server: Server[Any] = Server(
        "morse",
        version=__version__,
        instructions=schemas.INSTRUCTIONS,
        on_list_tools=list_tools,
    )
    server.add_request_handler("tools/call", types.CallToolRequestParams, call_tool)
    server.middleware.clear()  # tracing, which morse does not export
    return server


async def serve(transport: Transport, calls: Calls) -> None:
    server, streams = server_for(lambda context: (calls, None)), _Streams(transport, calls)
    while not streams.have_ended:
        if await streams.next_method() == "initialize":
            # `run` would find this out too, but then relays every request through another task.
            await serve_loop(server, streams, streams, lifespan_state=None)
        else:
            await server.run(streams, streams, server.create_initialization_options())


class _Streams:
    """The transport as both the read stream and the write stream that the SDK serves."""

    def __init__(self, transport: Transport, calls: Calls) -> None:
        self._transport, self._calls = transport, calls
        self.have_ended = self._has_begun = self._was_probed = False
        self._next: list[Message | None] = []

    async def next_method(self) -> str | None:
        """Waits for a message, and leaves it to be received."""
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
        # An error promises that nothing was filed. Of a call cut off by shutdown, nobody knows.
        if message.get("error", {}).get("code") != types.CONNECTION_CLOSED:
            await self._transport.send(message)

    async def aclose(self) -> None:
        """The descriptors close with the process."""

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
