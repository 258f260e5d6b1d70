"""MCP's few methods without the SDK, for a `morse mcp` whose room is behind a server.

Importing the SDK takes most of such a process's start-up and half of its memory. The tools stay
here, and not in the server, so that the harness's session outlives any outage. A test holds these
answers to the SDK's.
"""

import asyncio
from functools import partial
from typing import Any

from morse_core import __version__
from morse_core.mcp_server import schemas
from morse_core.mcp_server.calls import Calls, unknown_tool
from morse_core.mcp_server.transport import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Message,
    Transport,
    failure,
)

HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
REVISION = "2026-07-28"
"""It has no handshake: each request says who its client is."""
_UNSUPPORTED_REVISION, _INTERNAL_ERROR = -32022, -32603
_META = "io.modelcontextprotocol/"
_SERVER = {"name": "morse", "version": __version__}
_OFFER = {"capabilities": {"tools": {"listChanged": False}}, "instructions": schemas.INSTRUCTIONS}
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}


async def serve(transport: Transport, calls: Calls) -> None:
    session, running = _Session(transport, calls), dict[str, asyncio.Task[None]]()
    try:
        while message := await transport.receive():
            if "id" in message:
                key = str(message["id"])
                running[key] = asyncio.create_task(session.answer(message))
                running[key].add_done_callback(partial(running.pop, key))
            elif message["method"] == "notifications/cancelled":
                cancelled = str(_object(message, "params").get("requestId"))
                if task := running.get(cancelled):
                    task.cancel()
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


class _Session:
    def __init__(self, transport: Transport, calls: Calls) -> None:
        self._transport, self._calls = transport, calls
        self._client: dict[str, Any] = {}

    async def answer(self, request: Message) -> None:
        try:
            response = await self._response(request)
        except Exception as error:  # noqa: BLE001 - a bug must not leave the client waiting
            response = failure(request["id"], _INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        await self._transport.send(response)

    async def _response(self, request: Message) -> Message:
        number, method, params = request["id"], request["method"], _object(request, "params")
        meta = _object(params, "_meta")
        revision = None if method == "initialize" else meta.get(f"{_META}protocolVersion")
        if revision not in (None, REVISION):
            data = {"supported": [REVISION], "requested": revision}
            return failure(number, _UNSUPPORTED_REVISION, "Unsupported protocol version", data=data)
        self._client = _object(meta, f"{_META}clientInfo") or self._client
        result: Message
        if method == "initialize":
            self._client, asked = _object(params, "clientInfo"), params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_REVISIONS else HANDSHAKE_REVISIONS[-1]
            result = _OFFER | {"protocolVersion": agreed, "serverInfo": _SERVER}
        elif method == "server/discover" and revision:
            result = _OFFER | _UNCACHED | {"supportedVersions": [REVISION]}
        elif method == "ping" and not revision:
            result = {}
        elif method == "tools/list":
            result = {"tools": schemas.listing(), **(_UNCACHED if revision else {})}
        elif method != "tools/call":
            return failure(number, METHOD_NOT_FOUND, "Method not found", data=method)
        elif not (
            isinstance(params.get("name"), str) and isinstance(params.get("arguments"), dict | None)
        ):
            return failure(number, INVALID_PARAMS, "Invalid request parameters", data="")
        elif cause := unknown_tool(params["name"]):
            return failure(number, INVALID_PARAMS, cause)
        else:
            result = await self._call(number, params, meta.get("progressToken"))
        if revision:
            result |= {"resultType": "complete", "_meta": {f"{_META}serverInfo": _SERVER}}
        return {"jsonrpc": "2.0", "id": number, "result": result}

    async def _call(self, number: object, params: Message, progress_token: object) -> Message:
        async def report(seconds: float) -> None:
            told = {"progressToken": progress_token, "progress": seconds}
            await self._transport.send(
                {"jsonrpc": "2.0", "method": "notifications/progress", "params": told}
            )

        text, is_error = await self._calls.result(
            number,
            params["name"],
            _object(params, "arguments"),
            client_name=str(self._client.get("name")),
            report_progress=None if progress_token is None else report,
        )
        return {"content": [{"type": "text", "text": text}], "isError": is_error}


def _object(holder: Message, key: str) -> Message:
    found = holder.get(key)
    return found if isinstance(found, dict) else {}
