"""Holds what all of a server's endpoints share: the store, the limits and the metrics."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse

from morse_core.errors import MorseError, RefusedError, StoreError
from morse_core.server.admission import Admission, TooManyError
from morse_core.server.bugs import log_bug
from morse_core.server.metrics import Metrics
from morse_core.service import credentials
from morse_core.service.direct.shared_store import SharedStore
from morse_core.types.tokens import Token

_CHECK_TOKENS_SECONDS = 2
_MARK_USED_SECONDS = 60

log = logging.getLogger("morse")


class UnknownTokenError(RefusedError):
    pass


class ServerState:
    def __init__(self, store: SharedStore) -> None:
        self.store, self.admission, self.metrics = store, Admission(), Metrics()
        self.stopping = asyncio.Event()
        self._on_revoked: dict[Callable[[], object], int] = {}
        self._used: set[int] = set()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._store_error: str | None = None

    async def sign_in(self, request: HTTPConnection) -> Token:
        """Returns the request's token, or raises an error if it has no live one."""
        # Only a browser sends one, and morse has no page: so it is some other site's.
        if "origin" in request.headers and not _is_own_origin(request):
            raise RefusedError("Requests from another origin are not allowed.")
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        is_given = scheme.lower() == "bearer"
        token = None
        if is_given:
            with self.logging_store_errors():
                token = await self.store.token(credentials.digest(secret.strip()))
        if token is None:
            self.metrics.failed_sign_ins.inc()
            self.admission.failed_sign_ins.count(request.client and request.client.host)
            raise UnknownTokenError(
                "The token is missing, unknown, expired or revoked. A person can issue one with "
                "`morse token add`."
            )
        if time.time() - (token.used_at or 0) > _MARK_USED_SECONDS:
            self._used.add(token.id)
        return token

    async def check_still_valid(self, token: Token) -> None:
        """Raises if the token has ended since its sign-in, as it may while a client is slow."""
        with self.logging_store_errors():
            if not await self.store.still_valid([token.id]):
                raise UnknownTokenError("The token has expired or been revoked.")

    @contextmanager
    def while_valid(self, token: Token, on_revoked: Callable[[], object]) -> Iterator[None]:
        """Calls `on_revoked` if the token ends while the block runs."""
        self._on_revoked[on_revoked] = token.id
        try:
            yield
        finally:
            self._on_revoked.pop(on_revoked, None)

    @contextmanager
    def logging_store_errors(self) -> Iterator[None]:
        """Logs each new error of the store once, and its recovery. No client may see their text."""
        try:
            yield
        except StoreError as error:
            if self._store_error != str(error):
                self._store_error = str(error)
                log.error(error)
            raise
        if self._store_error:
            log.warning("The store can be used again.")
            self._store_error = None

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[Any]:
        """Starts work that outlives a request, and ends with the server."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log_bug("Work in the background", error)

    async def watch_tokens(self) -> None:
        """Checks the tokens in use every few seconds, since another process may revoke one."""
        while True:
            await asyncio.sleep(_CHECK_TOKENS_SECONDS)
            with suppress(MorseError):
                if watched := dict(self._on_revoked):
                    with self.logging_store_errors():
                        valid = await self.store.still_valid(set(watched.values()))
                    for on_revoked, token_id in watched.items():
                        if token_id not in valid and on_revoked in self._on_revoked:
                            on_revoked()
                if used := set(self._used):
                    await self.store.mark_used(used)
                    self._used -= used

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.store.close()


def refusal(error: MorseError) -> PlainTextResponse:
    """Returns the HTTP response for an error that comes before a request is let in."""
    if isinstance(error, UnknownTokenError):
        return PlainTextResponse(str(error), 401, {"WWW-Authenticate": "Bearer"})
    if isinstance(error, StoreError):  # its text has the store's path, and nobody is signed in yet
        return PlainTextResponse("The server cannot use its store. Its log says why.", 503)
    return PlainTextResponse(str(error), 429 if isinstance(error, TooManyError) else 403)


def _is_own_origin(request: HTTPConnection) -> bool:
    return request.headers["origin"].partition("://")[2] == request.headers.get("host")
