"""Reads and writes JSON-RPC messages over stdio, for the servers with and without the SDK.

The SDK's own transport cannot say when a result has been written. Morse must know that before it
counts the result's mail as read.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import Any

from morse_core.limits import REQUEST_BYTES
from morse_core.mcp_server.calls import MAX_PARKS, Calls
from morse_core.mcp_server.schemas import PARKING_TOOLS
from morse_core.mcp_server.stdio import Stdio

PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602

Message = dict[str, Any]


class Transport:
    def __init__(self, calls: Calls, at_end_of_input: Callable[[], Awaitable[None]]) -> None:
        self._calls, self._at_end_of_input = calls, at_end_of_input
        self._stdio = Stdio()
        self._lines = self._stdio.lines()
        self.broken = asyncio.Event()
        """Set when the output can no longer be written."""

    async def receive(self) -> Message | None:
        """Returns the next request or notification, or `None` at the end of the input."""
        await self._calls.room_for_another()
        async for line in self._lines:
            if (message := await self._parse(line)) and await self._admit(message):
                return message
        await self._at_end_of_input()
        return None

    async def send(self, message: Message) -> None:
        """Writes a message. For a response, tells `Calls` whether a result reached the client."""
        arrived = False
        try:
            arrived = await self._write(message) and "error" not in message
        finally:
            if "method" not in message:
                self._calls.answered(message.get("id"), arrived=arrived)

    async def _admit(self, message: Message) -> bool:
        """Reports a request or cancel to `Calls`. Returns false after refusing a park too many."""
        params = message.get("params") or {}
        if "id" in message:
            if params.get("name") in PARKING_TOOLS and self._calls.parks >= MAX_PARKS:
                cause = f"The limit is {MAX_PARKS:,} open parks. One is enough."
                await self._write(failure(message["id"], INVALID_REQUEST, cause))
                return False
            self._calls.requested(message["id"], params.get("name"))
        elif message["method"] == "notifications/cancelled":
            self._calls.cancelled(params.get("requestId"))
        return True

    async def _parse(self, line: bytes | None) -> Message | None:
        """Returns the message on a line. Answers a bad line with an error, and returns `None`."""
        if line is None:
            cause = f"The request is over {REQUEST_BYTES >> 20} MiB. A body's limit is 1 MiB."
            await self._write(failure(None, INVALID_REQUEST, cause))
            return None
        if not line.strip():
            return None
        try:
            # Unlike pydantic's parser, this accepts a lone surrogate, so a tool can name the fault.
            decoded = json.loads(line)
        except (ValueError, RecursionError):
            await self._write(failure(None, PARSE_ERROR, "The request is not JSON in UTF-8."))
            return None
        if message := well_formed(decoded):
            return message
        await self._refuse_malformed(decoded if isinstance(decoded, dict) else {})
        return None

    async def _refuse_malformed(self, message: Message) -> None:
        is_response = "method" not in message and ("result" in message or "error" in message)
        if not is_response:  # morse sends no requests, so a response is ignored
            request_id = message["id"] if type(message.get("id")) in (str, int) else None
            await self._write(failure(request_id, INVALID_REQUEST, "Not a JSON-RPC 2.0 request."))

    async def _write(self, message: Message) -> bool:
        """Writes a message as one line, and returns false if the output is broken."""
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        try:
            # An error may echo a lone surrogate, which can only be written as an escape.
            await self._stdio.write(text.encode(errors="backslashreplace") + b"\n")
        except OSError:
            self.broken.set()
            return False
        return True


def well_formed(decoded: object) -> Message | None:
    """Returns a valid request (with an id) or notification (without), and otherwise `None`."""
    match decoded:
        case {"jsonrpc": "2.0", "method": str(method)} if isinstance(decoded, dict):
            if not isinstance(decoded.get("params"), dict | None):
                return None
            if "id" not in decoded or type(decoded["id"]) in (str, int):
                return decoded
            if method.startswith("notifications/"):
                return {key: value for key, value in decoded.items() if key != "id"}
    return None


def failure(request_id: str | int | None, code: int, cause: str, **data: object) -> Message:
    """Returns an error response. An unknown id is left out, as MCP asks, and is not null."""
    known = {} if request_id is None else {"id": request_id}
    return {"jsonrpc": "2.0", **known, "error": {"code": code, "message": cause, **data}}
