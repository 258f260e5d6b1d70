"""JSON-RPC over stdio.

The SDK's own transport cannot say when a result has been written, which two-step reading needs.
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
        """The next request or notification, or `None` at the end of the input."""
        await self._calls.room_for_another()
        async for line in self._lines:
            if (message := await self._parse(line)) and await self._admit(message):
                return message
        await self._at_end_of_input()
        return None

    async def send(self, message: Message) -> None:
        arrived = False
        try:
            arrived = await self._write(message) and "error" not in message
        finally:
            if "method" not in message:
                self._calls.answered(message.get("id"), arrived=arrived)

    async def _admit(self, message: Message) -> bool:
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
        if line is None:
            cause = f"The request is over {REQUEST_BYTES >> 20} MiB. A body's limit is 1 MiB."
            await self._write(failure(None, INVALID_REQUEST, cause))
        elif line.strip():
            try:
                # Unlike pydantic's parser, this passes a lone surrogate on for a clear refusal.
                decoded = json.loads(line)
            except (ValueError, RecursionError):
                await self._write(failure(None, PARSE_ERROR, "The request is not JSON in UTF-8."))
                return None
            if message := well_formed(decoded):
                return message
            found = decoded if isinstance(decoded, dict) else {}
            if "method" in found or not {"result", "error"} & found.keys():  # morse asks nothing
                request_id = found.get("id") if type(found.get("id")) in (str, int) else None
                await self._write(
                    failure(request_id, INVALID_REQUEST, "Not a JSON-RPC 2.0 request.")
                )
        return None

    async def _write(self, message: Message) -> bool:
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        try:
            # An error may echo a lone surrogate, which can only be written as an escape.
            await self._stdio.write(text.encode(errors="backslashreplace") + b"\n")
        except OSError:
            self.broken.set()
            return False
        return True


def well_formed(decoded: object) -> Message | None:
    """A request, which has an id, or a notification, which has none."""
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
    """MCP has an unknown id left out, where JSON-RPC has null."""
    known = {} if request_id is None else {"id": request_id}
    return {"jsonrpc": "2.0", **known, "error": {"code": code, "message": cause, **data}}
