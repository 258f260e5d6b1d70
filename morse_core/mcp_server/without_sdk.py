"""Answers MCP requests without the SDK, for a `morse mcp` whose room is behind `morse serve`.

Importing the SDK would take most of such a process's start-up and half of its memory. The tools
still run in this process, so that the harness's session outlives an outage of `morse serve`.
`tests/mcp_server/test_transport.py` checks that the answers and refusals here equal the SDK's.
"""

import asyncio
from functools import partial

from morse_core import __version__
from morse_core.mcp_server import dispatch
from morse_core.mcp_server.calls import Calls
from morse_core.mcp_server.dispatch import ProtocolError
from morse_core.mcp_server.transport import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    Message,
    Transport,
    failure,
)

HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
"""The revisions of MCP in which a connection begins with `initialize`."""
ENVELOPE_REVISION = "2026-07-28"
"""The revision with no handshake. Each request describes its client in `_meta`, the envelope."""

_UNSUPPORTED_REVISION, _INTERNAL_ERROR = -32022, -32603
_REVISION_KEY = "io.modelcontextprotocol/protocolVersion"
_CAPABILITIES_KEY = "io.modelcontextprotocol/clientCapabilities"
_CLIENT_KEY = "io.modelcontextprotocol/clientInfo"
_SERVER_KEY = "io.modelcontextprotocol/serverInfo"
_SERVER = {"name": "morse", "version": __version__}
_CAPABILITIES = {"tools": {"listChanged": False}}
_UNCACHED = {"cacheScope": "private", "ttlMs": 0}


async def serve(transport: Transport, calls: Calls) -> None:
    """Answers each request in a task of its own, until the input ends."""
    connection, running = _Connection(transport, calls), dict[str, asyncio.Task[None]]()
    try:
        while message := await transport.receive():
            if "id" in message:
                key = str(message["id"])
                running[key] = asyncio.create_task(connection.answer(message))
                running[key].add_done_callback(partial(running.pop, key))
            elif message["method"] == "notifications/initialized":
                connection.is_initialized = True
            elif message["method"] == "notifications/cancelled":
                cancelled = str(_object(message, "params").get("requestId"))
                if task := running.get(cancelled):
                    task.cancel()
    finally:
        for task in running.values():
            task.cancel()
        await asyncio.gather(*running.values(), return_exceptions=True)


class _Connection:
    """Answers one client, in the style of its first request: with a handshake or with envelopes."""

    def __init__(self, transport: Transport, calls: Calls) -> None:
        self._transport, self._calls = transport, calls
        self._tools = dispatch.list_tools(is_woken=calls.is_woken)
        instructions = dispatch.instructions(is_woken=calls.is_woken)
        self._offer: Message = {"capabilities": _CAPABILITIES, "instructions": instructions}
        self._first_method: str | None = None
        self._uses_envelopes = False
        self._client_name: str | None = None
        self.is_initialized = False

    async def answer(self, request: Message) -> None:
        request_id = request["id"]
        try:
            result = await self._result(request_id, request["method"], _object(request, "params"))
            response = {"jsonrpc": "2.0", "id": request_id, "result": result}
        except ProtocolError as error:
            data = {} if error.data is None else {"data": error.data}
            response = failure(request_id, error.code, error.cause, **data)
        except Exception as error:  # noqa: BLE001 - a bug must not leave the client waiting
            response = failure(request_id, _INTERNAL_ERROR, f"{type(error).__name__}: {error}")
        await self._transport.send(response)

    async def _result(self, request_id: object, method: str, params: Message) -> Message:
        has_envelope = method != "initialize" and _REVISION_KEY in _object(params, "_meta")
        if self._first_method is None:
            self._uses_envelopes = has_envelope
            if method != "server/discover":  # this probe commits the client to neither style
                self._first_method = method
        if self._uses_envelopes:
            result = await self._envelope_result(request_id, method, params)
            return result | {"resultType": "complete", "_meta": {_SERVER_KEY: _SERVER}}
        if has_envelope and self._first_method != "initialize":
            raise ProtocolError(
                INVALID_REQUEST,
                "this connection serves the handshake protocol era; "
                f"requests carrying the {ENVELOPE_REVISION} envelope are not accepted on it",
            )
        return await self._handshake_result(request_id, method, params)

    async def _handshake_result(self, request_id: object, method: str, params: Message) -> Message:
        _check_request(method, params, served=("initialize", "ping", "tools/list", "tools/call"))
        if method == "initialize":
            return self._initialize(params)
        if method == "ping":
            return {}
        if not self.is_initialized:
            cause = "Received request before initialization was complete"
            raise ProtocolError(INVALID_PARAMS, cause, data="")
        if method == "tools/list":
            return self._tools
        return await self._call_tool(request_id, params, self._client_name)

    async def _envelope_result(self, request_id: object, method: str, params: Message) -> Message:
        if method == "initialize":
            raise _late_handshake(params.get("protocolVersion"))
        envelope = _checked_envelope(params)
        _check_request(method, params, served=("server/discover", "tools/list", "tools/call"))
        client = envelope.get(_CLIENT_KEY)
        _require(isinstance(envelope[_CAPABILITIES_KEY], dict))
        _require(client is None or _is_client_info(client))
        if method == "server/discover":
            return self._offer | _UNCACHED | {"supportedVersions": [ENVELOPE_REVISION]}
        if method == "tools/list":
            return self._tools | _UNCACHED
        return await self._call_tool(request_id, params, client["name"] if client else None)

    def _initialize(self, params: Message) -> Message:
        asked = params.get("protocolVersion")
        _require(isinstance(asked, str) and isinstance(params.get("capabilities"), dict))
        _require(_is_client_info(params.get("clientInfo")))
        self._client_name, self.is_initialized = params["clientInfo"]["name"], True
        agreed = asked if asked in HANDSHAKE_REVISIONS else HANDSHAKE_REVISIONS[-1]
        return self._offer | {"protocolVersion": agreed, "serverInfo": _SERVER}

    async def _call_tool(
        self, request_id: object, params: Message, client_name: str | None
    ) -> Message:
        progress_id = _object(params, "_meta").get("progressToken")

        async def report_progress(seconds: float) -> None:
            progress = {"progressToken": progress_id, "progress": seconds}
            await self._transport.send(
                {"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}
            )

        return await dispatch.call_tool(
            self._calls,
            request_id,
            params["name"],
            params.get("arguments"),
            client_name=client_name,
            report_progress=report_progress if type(progress_id) in (str, int) else None,
        )


def _check_request(method: str, params: Message, *, served: tuple[str, ...]) -> None:
    """Refuses a method that is not served, and parameters of the wrong type."""
    if method not in served:
        raise ProtocolError(METHOD_NOT_FOUND, "Method not found", data=method)
    _require(isinstance(params.get("_meta"), dict | None))
    _require(isinstance(_object(params, "_meta").get("progressToken"), str | int | None))
    if method == "tools/list":
        _require(isinstance(params.get("cursor"), str | None))
    elif method == "tools/call":
        _require(isinstance(params.get("name"), str))
        _require(isinstance(params.get("arguments"), dict | None))


def _checked_envelope(params: Message) -> Message:
    """Returns a request's envelope. Refuses one that is incomplete or of another revision."""
    envelope = params.get("_meta")
    if not isinstance(envelope, dict):
        raise ProtocolError(
            INVALID_PARAMS,
            "params._meta must be an object carrying the required "
            f"{_REVISION_KEY!r} and {_CAPABILITIES_KEY!r} envelope keys",
        )
    if missing := [key for key in (_REVISION_KEY, _CAPABILITIES_KEY) if key not in envelope]:
        cause = f"params._meta is missing the required envelope key(s): {', '.join(missing)}"
        raise ProtocolError(INVALID_PARAMS, cause)
    revision = envelope[_REVISION_KEY]
    if not isinstance(revision, str):
        raise ProtocolError(INVALID_PARAMS, "the protocol-version envelope value must be a string")
    if revision != ENVELOPE_REVISION:
        data = {"supported": [ENVELOPE_REVISION], "requested": revision}
        raise ProtocolError(_UNSUPPORTED_REVISION, "Unsupported protocol version", data)
    return envelope


def _late_handshake(asked: object) -> ProtocolError:
    """Returns the refusal of an `initialize` from a client that began with envelopes."""
    requested = {"requested": asked} if isinstance(asked, str) else {}
    return ProtocolError(
        _UNSUPPORTED_REVISION,
        f"connection is serving the {ENVELOPE_REVISION} protocol; "
        "the initialize handshake is not accepted",
        {"supported": [ENVELOPE_REVISION], **requested},
    )


def _is_client_info(given: object) -> bool:
    return isinstance(given, dict) and all(
        isinstance(given.get(key), str) for key in ("name", "version")
    )


def _require(is_valid: bool) -> None:
    if not is_valid:
        raise ProtocolError(INVALID_PARAMS, "Invalid request parameters", data="")


def _object(holder: Message, key: str) -> Message:
    """Returns the JSON object under `key`, or an empty one if anything else is there."""
    found = holder.get(key)
    return found if isinstance(found, dict) else {}
