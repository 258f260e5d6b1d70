"""`/mcp`: the tools over Streamable HTTP, for a client with no morse installed.

The SDK runs stateless, and a caller is remembered by its token. So a restart, or another server,
strands nobody. What stateless mode leaves out is done here: the GET stream, and cancelling.
"""

import asyncio
import json
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, suppress
from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import SUPPORTED_PROTOCOL_VERSIONS
from sse_starlette import EventSourceResponse
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import Message, Receive, Scope, Send

from morse_core import limits
from morse_core.config.settings import Settings
from morse_core.errors import MorseError, RefusedError
from morse_core.mcp_server import sdk, transport
from morse_core.mcp_server.calls import Calls
from morse_core.mcp_server.toolbox import Toolbox
from morse_core.server import deadlines
from morse_core.server.state import ServerState, refusal
from morse_core.service.direct.requester import RemoteClient
from morse_core.system.processes import this_host
from morse_core.text import one_line
from morse_core.types.tokens import Token

_REFRESH_SECONDS = 240
_VERSIONS = (None, *SUPPORTED_PROTOCOL_VERSIONS)


class _Caller:
    """What the server remembers of one token's client between requests."""

    def __init__(self, state: ServerState, token: Token, format: str, address: object) -> None:
        # Only this server knows whether its answers arrived, so only its own restart takes over.
        self.on_any_server = f"{token.id} mcp "
        here = f"{self.on_any_server}{this_host()} {address}"
        self.remote = RemoteClient(token, here, "unknown", 0, yields_name=True)
        self.room = state.store.room_for(self.remote, "", {"MORSE_FORMAT": format})
        self.toolbox = Toolbox(self.room)
        self.calls = Calls(self.toolbox, final_by_time=False)
        self.client_name: str | None = None
        self.requests: dict[object, asyncio.Task[None]] = {}


class Streamable:
    """The ASGI application behind `/mcp`."""

    def __init__(self, state: ServerState, settings: Settings) -> None:
        self._state, self._format = state, settings.format
        self._callers: dict[int, _Caller] = {}
        self.manager = StreamableHTTPSessionManager(
            sdk.server_for(_caller_of), stateless=True, max_request_body_size=limits.REQUEST_BYTES
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        with ExitStack() as held, suppress(ClientDisconnect):
            try:
                token = await self._state.sign_in(request)
                self._state.admission.operations.count(token.id)
                held.enter_context(self._state.admission.connection(token.id))
                body = await self._body(request, token) if request.method == "POST" else b""
                caller = self._caller(token, scope.get("server"))
            except (deadlines.TooLargeError, TimeoutError) as error:
                await _unread(error)(scope, receive, send)
                return
            except MorseError as error:
                await refusal(error)(scope, receive, send)
                return
            held.enter_context(self._state.metrics.connection(caller.room.given_name, "mcp"))
            if request.method == "POST":
                await self._post(caller, request, body, send)
            elif (version := request.headers.get("mcp-protocol-version")) not in _VERSIONS:
                cause = f"Unsupported protocol version: {one_line(str(version), 40)}."
                await PlainTextResponse(cause, 400)(scope, receive, send)
            elif request.method == "GET":
                stream = EventSourceResponse(self._stay(caller))
                await _Exchange(caller, object(), send).run(stream, scope, receive)
            else:  # a DELETE ends a session, of which there is none
                await Response()(scope, receive, send)

    def end_parks(self) -> None:
        """Answers each park as at its timeout, since some clients would hang on a cut stream."""
        for caller in self._callers.values():
            for session in caller.room.requester.sessions:
                session.expire()

    async def _body(self, request: Request, token: Token) -> bytes:
        body = await deadlines.read_body(request)
        await self._state.check_still_valid(token)
        return body

    def _caller(self, token: Token, address: object) -> _Caller:
        if token.room is None:
            raise RefusedError("/mcp needs a token for one room, and this is for all.")
        if token.id not in self._callers:
            self._callers[token.id] = _Caller(self._state, token, self._format, address)
            self._state.spawn(self._until_revoked(token))
        return self._callers[token.id]

    async def _until_revoked(self, token: Token) -> None:
        revoked = asyncio.Event()
        with self._state.while_valid(token, revoked.set):
            await revoked.wait()
        caller = self._callers.pop(token.id)
        for task in caller.requests.values():
            task.cancel()
        await caller.room.connection.end(caller.room.requester.sessions)
        with suppress(MorseError):
            await caller.room.act_as(token.name).leave()

    async def _stay(self, caller: _Caller) -> AsyncIterator[dict[str, str]]:
        """Keeps the agent online for as long as its client holds the GET stream."""
        while not self._state.stopping.is_set():
            await caller.toolbox.refresh()
            yield {"comment": "morse"}
            with suppress(TimeoutError):
                await asyncio.wait_for(self._state.stopping.wait(), _REFRESH_SECONDS)

    async def _post(self, caller: _Caller, request: Request, body: bytes, send: Send) -> None:
        message = _decoded(body)
        params, key = message.get("params") or {}, str(message.get("id", os.urandom(8)))
        if message.get("method") == "notifications/cancelled":
            caller.calls.cancelled(params.get("requestId"))
            if task := caller.requests.get(str(params.get("requestId"))):
                task.cancel()
            else:  # it may be for a park on another server, which would go on to take mail
                with suppress(MorseError):
                    await self._state.store.abandon_other_parks(caller.remote, caller.on_any_server)
        exchange = _Exchange(caller, key, send)
        if message.get("method") == "initialize" and isinstance(params.get("clientInfo"), dict):
            caller.client_name = str(params["clientInfo"].get("name"))
            # Never checked. Codex holds a stream only if it is given one.
            exchange.headers.append((b"mcp-session-id", os.urandom(16).hex().encode()))
        if "id" in message:
            caller.calls.requested(key, params.get("name"))
        first = [{"type": "http.request", "body": body}]

        async def receive() -> Message:
            return first.pop() if first else await request.receive()

        try:
            await exchange.run(
                self.manager.handle_request, {**request.scope, "morse": caller}, receive
            )
        finally:
            caller.calls.answered(key, arrived=exchange.has_result)


class _Exchange:
    """One request and its response, which a cancel or a revocation can end."""

    def __init__(self, caller: _Caller, key: object, send: Send) -> None:
        self._caller, self._key, self._send = caller, key, send
        self.headers: list[tuple[bytes, bytes]] = []
        self.has_result = self._has_begun = self._has_ended = False

    async def run(self, app: Any, scope: Scope, receive: Receive) -> None:
        task = self._caller.requests[self._key] = asyncio.create_task(
            app(scope, receive, self._pass)
        )
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            if self._caller.requests.get(self._key) is task:
                del self._caller.requests[self._key]
        if not task.cancelled():
            task.result()
        if not self._has_begun:
            await self._send({"type": "http.response.start", "status": 202})
        if not self._has_ended:
            await self._send({"type": "http.response.body"})

    async def _pass(self, event: Message) -> None:
        if event["type"] == "http.response.start":
            self._has_begun, event["headers"] = True, [*event.get("headers", ()), *self.headers]
        else:
            self._has_ended = not event.get("more_body")
            self.has_result |= b'"result":' in event.get("body", b"")
        await self._send(event)


def _unread(error: Exception) -> Response:
    """Returns the response to a request whose body was too slow or too large."""
    if isinstance(error, TimeoutError):
        return PlainTextResponse(
            "The request's body came too slowly.", 408, {"Connection": "close"}
        )
    cause = f"The limit is {limits.REQUEST_BYTES >> 20} MiB. A body's is 1 MiB."
    return PlainTextResponse(cause, 413)


def _decoded(body: bytes) -> transport.Message:
    """Returns a request's message, or an empty one if it is malformed, which the SDK refuses."""
    try:
        return transport.well_formed(json.loads(body)) or {}
    except (ValueError, RecursionError):
        return {}


def _caller_of(context: sdk.Context) -> tuple[Calls, str | None]:
    assert context.request is not None
    caller: _Caller = context.request.scope["morse"]
    return caller.calls, caller.client_name
