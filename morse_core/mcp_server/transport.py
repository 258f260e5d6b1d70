"""JSON-RPC over stdio, as the pair of streams that the SDK serves.

The SDK's own transport cannot say when a result has been written, which two-step reading needs.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Self

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

from morse_core.mcp_server.calls import PARKS, Calls
from morse_core.mcp_server.schemas import PARKING_TOOLS
from morse_core.mcp_server.stdio import LINE_BYTES, Stdio


class Transport:
    """Both the read stream and the write stream."""

    def __init__(self, calls: Calls, at_end_of_input: Callable[[], Awaitable[None]]) -> None:
        self._calls, self._at_end_of_input = calls, at_end_of_input
        self._stdio = Stdio()
        self._lines = self._stdio.lines()
        self.broken = asyncio.Event()
        """Set when the output can no longer be written."""
        self.has_ended = False
        self._has_begun = self._was_probed = False

    async def receive(self) -> SessionMessage:
        if self._was_probed:
            # The SDK fixes the protocol's revision at the first request, but `server/discover`
            # commits a client to none. So the probe gets a run of the server to itself.
            self._was_probed = False
            await self._calls.only_parks_left()
            raise anyio.EndOfStream
        await self._calls.room_for_another()
        async for line in self._lines:
            if (message := await self._parse(line)) and await self._admit(message):
                return SessionMessage(message)
        self.has_ended = True
        await self._at_end_of_input()
        raise anyio.EndOfStream

    async def send(self, item: SessionMessage, /) -> None:
        message = item.message
        is_error = isinstance(message, types.JSONRPCError)
        # An error promises that nothing was filed. Of a call cut off by shutdown, nobody knows.
        if (
            isinstance(message, types.JSONRPCError)
            and message.error.code == types.CONNECTION_CLOSED
        ):
            return
        arrived = False
        try:
            arrived = await self._write(message) and not is_error
        finally:
            if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
                self._calls.answered(message.id, arrived=arrived)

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

    async def _admit(self, message: types.JSONRPCMessage) -> bool:
        if isinstance(message, types.JSONRPCRequest):
            tool = (message.params or {}).get("name")
            if tool in PARKING_TOOLS and self._calls.parks >= PARKS:
                cause = f"The limit is {PARKS:,} open parks. One is enough."
                await self._refuse(message.id, types.INVALID_REQUEST, cause)
                return False
            self._was_probed = message.method == "server/discover" and not self._has_begun
            self._has_begun = not self._was_probed
            self._calls.requested(message.id, tool)
        elif (
            isinstance(message, types.JSONRPCNotification)
            and message.method == "notifications/cancelled"
        ):
            self._calls.cancelled((message.params or {}).get("requestId"))
        return True

    async def _parse(self, line: bytes | None) -> types.JSONRPCMessage | None:
        if line is None:
            cause = f"The request is over {LINE_BYTES >> 20} MiB. A body's limit is 1 MiB."
            await self._refuse(None, types.INVALID_REQUEST, cause)
        elif line.strip():
            try:
                # Unlike pydantic's parser, this passes a lone surrogate on for a clear refusal.
                decoded = json.loads(line)
            except (ValueError, RecursionError):
                await self._refuse(None, types.PARSE_ERROR, "The request is not JSON in UTF-8.")
                return None
            try:
                return _message(decoded)
            except ValueError:
                found = decoded.get("id") if isinstance(decoded, dict) else None
                request_id = found if type(found) in (str, int) else None
                await self._refuse(request_id, types.INVALID_REQUEST, "Not a JSON-RPC 2.0 request.")
        return None

    async def _refuse(self, request_id: str | int | None, code: int, cause: str) -> None:
        error = types.ErrorData(code=code, message=cause)
        await self._write(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))

    async def _write(self, message: types.JSONRPCMessage) -> bool:
        try:
            await self._stdio.write(_line(message))
        except OSError:
            self.broken.set()
            return False
        return True


def _line(message: types.JSONRPCMessage) -> bytes:
    """An error may echo a lone surrogate, which can only be written as an escape."""
    fields = message.model_dump(by_alias=True, exclude_unset=True)
    if fields.get("id", 0) is None:  # MCP has an unknown id left out, where JSON-RPC has null
        del fields["id"]
    text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace") + b"\n"


def _message(decoded: object) -> types.JSONRPCMessage:
    # Left to the union, a request with a bad id would pass for a notification and get no answer.
    match decoded:
        case {"id": _, "method": method} if not str(method).startswith("notifications/"):
            return types.JSONRPCRequest.model_validate(decoded)
    return types.jsonrpc_message_adapter.validate_python(decoded)
