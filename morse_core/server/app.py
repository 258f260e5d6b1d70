"""Sets out the server's routes, and runs them under uvicorn."""

import asyncio
import ipaddress
import resource
import socket
import ssl
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route, WebSocketRoute

from morse_core import limits, names
from morse_core.config.settings import Settings
from morse_core.errors import InputError, MorseError
from morse_core.server import permissions
from morse_core.server.bugs import keep_text_out_of_logs
from morse_core.server.deadlines import HttpWithDeadline, WebSocketWithDeadline
from morse_core.server.sockets import Sockets
from morse_core.server.state import ServerState, refusal
from morse_core.server.streamable import Streamable
from morse_core.service.direct.shared_store import SharedStore
from morse_core.service.operations import Access
from morse_core.system.clock import Clock, system_clock

_PING_SECONDS = 10
_SHUTDOWN_SECONDS = 3
_HEALTH_ROOM = "morse-health-check"
"""The room whose lock `/healthz` tries. Nobody writes there, so a busy room cannot fail it."""
_HEALTH_SECONDS, _HEALTH_PATIENCE_SECONDS = 1, 2


class Server(uvicorn.Server):
    """The server. `await server.run_on(listen(...))` serves until a signal or `should_exit`."""

    def __init__(
        self,
        settings: Settings,
        *,
        tls: tuple[Path, Path] | None = None,
        clock: Clock = system_clock,
        on_upgrade: Callable[[int, int], None] | None = None,
    ) -> None:
        self._state = ServerState(SharedStore(settings.store, clock, on_upgrade))
        self._mcp = Streamable(self._state, settings)
        self._health = -float(_HEALTH_SECONDS), False
        routes = [
            WebSocketRoute("/ws", Sockets(self._state).serve),
            Route("/mcp", self._mcp, methods=["GET", "POST", "DELETE"]),
            Route("/healthz", self._healthz),
            Route("/metrics", self._metrics),
        ]
        config = uvicorn.Config(
            Starlette(routes=routes, lifespan=self._lifespan),
            http=HttpWithDeadline,
            ws=WebSocketWithDeadline,
            ws_max_size=limits.REQUEST_BYTES,
            ws_ping_interval=_PING_SECONDS,
            ws_ping_timeout=None,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
            ssl_certfile=tls and tls[0],
            ssl_keyfile=tls and tls[1],
            log_level="warning",
            access_log=False,
            server_header=False,
        )
        try:
            config.load()
        except (OSError, ssl.SSLError) as error:
            raise InputError(
                f"Cannot use the certificate and key ({error.strerror or error}). Give PEM files."
            ) from None
        super().__init__(config)
        keep_text_out_of_logs()

    async def run_on(self, listener: socket.socket, on_ready: Callable[[], object]) -> None:
        try:
            await self._state.store.still_valid(())  # so that an unusable store is an error at once
            on_ready()
            await self.serve([listener])
        finally:
            await self._state.close()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._state.stopping.set()
        self._mcp.end_parks()
        await super().shutdown(sockets)
        await self._state.close()  # here too, since uvicorn ends by raising the signal again

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        self._state.spawn(self._state.watch_tokens())
        async with self._mcp.manager.run():
            yield

    async def _healthz(self, request: Request) -> Response:
        """Says whether the store can be written. It needs no token, so it checks once a second."""
        if time.monotonic() - self._health[0] >= _HEALTH_SECONDS:
            self._health, is_well = (time.monotonic(), self._health[1]), False
            with suppress(MorseError, TimeoutError), self._state.logging_store_errors():
                async with asyncio.timeout(_HEALTH_PATIENCE_SECONDS):
                    is_well = (
                        await self._state.store.own_room(_HEALTH_ROOM).queries.locked() is None
                    )
            self._health = time.monotonic(), is_well
        if self._health[1]:
            return PlainTextResponse("ok\n")
        return PlainTextResponse("The store cannot be used.\n", 503)

    async def _metrics(self, request: Request) -> Response:
        try:
            token = await self._state.sign_in(request)
            self._state.admission.operations.count(token.id)
            permissions.check(token, Access.PERSON)
            every = await self._state.store.own_room(names.SYSTEM).queries.rooms()
            rooms = {}
            for name in [token.room] if token.room else [room.name for room in every]:
                queries = self._state.store.own_room(name).queries
                rooms[name] = await queries.counters(), await queries.roster()
        except MorseError as error:
            return refusal(error)
        text = self._state.metrics.text(token.room, rooms)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)


def listen(host: str, port: int, *, is_protected: bool) -> socket.socket:
    """Returns a listening socket. An address off this machine is refused unless it is protected.

    Tokens and mail may leave the machine only under TLS, a proxy or a VPN.
    """
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not (is_protected or ipaddress.ip_address(address[0]).is_loopback):
            raise InputError(
                f"{host} can be reached from other machines. Give --tls-cert and --tls-key, or "
                "--plain if a proxy, a VPN or a container bridge protects it."
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except (OSError, OverflowError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise InputError(f"Cannot listen on {host}:{port} ({cause}). Choose another.") from None
    # asyncio sets this only on sockets that it made. Without it, an answer can wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def allow_many_connections() -> None:
    """Raises the limit on open files, which is often 1,024, since each connection takes one."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
