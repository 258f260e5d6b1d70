"""Keeps one WebSocket to the server, and opens it again whenever it drops. Calls carry on.

A call keeps its id when it is repeated, which is how the server makes it take effect once.
"""

import asyncio
import itertools
import math
import os
import random
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from websockets.asyncio.client import ClientConnection
from websockets.exceptions import InvalidStatus, WebSocketException

from morse_core import limits
from morse_core.errors import InputError, MorseError, RefusedError, UnreachableError
from morse_core.service import codec
from morse_core.service.remote import dialing
from morse_core.system.processes import this_host
from morse_core.text import one_line

PATIENCE_SECONDS = 30.0
_CONNECT_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 1.0
_ROUND_TRIP_SECONDS = 0.5
_SLOWEST_BYTES_A_SECOND = 40_000

Frame = dict[str, Any]


class Owner(Protocol):
    """What a link needs from the room that uses it."""

    async def token(self, *, renew: bool) -> str:
        """Returns the token to sign in with. `renew` says that the last was refused."""

    def hello(self) -> Frame: ...

    def welcomed(self, welcome: Frame) -> None: ...

    def dropped(self) -> None: ...


class _Down(Exception):
    """There is no link just now, and the text says why."""


class Link:
    def __init__(self, url: str, owner: Owner, ca_file: str | None) -> None:
        self.url, self._owner, self._dialer = url, owner, dialing.Dialer(url, ca_file)
        self.loop: asyncio.AbstractEventLoop | None = None
        self.is_closed = self._has_been_up = False
        self._client_id, self._ids = os.urandom(12).hex(), itertools.count(1)
        self._links, self._numbers = itertools.count(1), itertools.count(1)
        self._outbox: asyncio.Queue[str] | None = None
        self._up: asyncio.Future[asyncio.Queue[str]] | None = None
        self._running: asyncio.Task[None] | None = None
        self._answers: dict[int, asyncio.Future[Frame]] = {}
        self._limits: set[asyncio.Timeout] = set()
        self._hurry = math.inf

    @property
    def is_up(self) -> bool:
        return self._outbox is not None

    def new_number(self) -> int:
        """Returns a number by which the server can know one of this client's members or streams."""
        return next(self._numbers)

    async def call(self, frame: Callable[[], Frame] | None, *, waits: float, writes: bool) -> Frame:
        """Sends a frame, again after each reconnection, and returns its answer.

        `frame` makes it anew for each try; with `None`, the link only connects. `waits` is how long
        the operation itself may take, and `writes` whether it may change anything.
        """
        number, loop = next(self._ids), asyncio.get_running_loop()
        was_sent, cause, pause = False, "it did not answer in time", 0.05
        down_at, patience = math.inf, min(waits + PATIENCE_SECONDS, self._hurry)
        # A park carries on to its own timeout. What has none gives up as a plain call does.
        retry_for = PATIENCE_SECONDS if waits == math.inf else math.inf
        with suppress(TimeoutError):
            async with asyncio.timeout(None if patience == math.inf else patience) as limit:
                self._limits.add(limit)
                try:
                    while loop.time() < down_at + retry_for:
                        try:
                            outbox = await self._connected()
                            if frame is None:
                                return {}
                            text, down_at = _checked(frame() | {"id": number}), math.inf
                            if not was_sent:
                                self._allow_for_sending(limit, len(text))
                            was_sent = True
                            return await self._exchange(outbox, number, text)
                        except _Down as down:
                            cause, down_at = str(down), min(down_at, loop.time())
                        if not self._has_been_up or self.is_closed:
                            break
                        await asyncio.sleep(pause * random.uniform(0.5, 1))
                        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
                finally:
                    self._limits.discard(limit)
        outcome = "Nothing was changed."
        if was_sent and writes:
            outcome = "Whether the call took effect is unknown: look before you repeat it."
        raise UnreachableError(f"Cannot reach the server at {self.url} ({cause}). {outcome}")

    def tell(self, frame: Frame) -> None:
        """Sends a frame that gets no answer. If the link is down, the frame is dropped."""
        if self._outbox is not None:
            self._outbox.put_nowait(codec.dumps(frame))

    def hurry(self, seconds: float) -> None:
        """Makes every call, running or still to come, give up within about `seconds`."""
        self._hurry = min(self._hurry, seconds + _ROUND_TRIP_SECONDS)
        for limit in self._limits:
            if not limit.expired():
                limit.reschedule(min(limit.when() or math.inf, time.monotonic() + self._hurry))

    async def close(self) -> None:
        self.is_closed = True
        if running := self._running:
            running.cancel()
            await asyncio.wait([running])
        self.is_closed = self._has_been_up = False

    def _allow_for_sending(self, limit: asyncio.Timeout, size: int) -> None:
        """Adds to a call's time what a slow link takes to carry its request."""
        if (end := limit.when()) and self._hurry == math.inf and not limit.expired():
            limit.reschedule(end + size // _SLOWEST_BYTES_A_SECOND)

    async def _exchange(self, outbox: asyncio.Queue[str], number: int, text: str) -> Frame:
        if outbox is not self._outbox:
            raise _Down("the link dropped")
        answer = self._answers[number] = asyncio.Future[Frame]()
        outbox.put_nowait(text)
        try:
            return await answer
        except asyncio.CancelledError:
            self.tell({"cancel": number})
            raise
        finally:
            del self._answers[number]

    async def _connected(self) -> asyncio.Queue[str]:
        if self._outbox is not None:
            return self._outbox
        if self._up is None:
            self.loop = asyncio.get_running_loop()
            self._up = self.loop.create_future()
            self._up.add_done_callback(asyncio.Future.exception)  # its callers may all have gone
            self._running = asyncio.create_task(self._run(self._up))
        return await asyncio.shield(self._up)

    async def _run(self, up: asyncio.Future[asyncio.Queue[str]]) -> None:
        socket, writing = None, None
        failure: Exception = _Down("the link was closed")
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                socket = await self._open()
                await self._greet(socket)
            self._outbox, self._has_been_up = asyncio.Queue(), True
            writing = asyncio.create_task(_write(socket, self._outbox))
            up.set_result(self._outbox)
            await self._read(socket)
        except MorseError as error:
            failure = error
        except (OSError, WebSocketException, ValueError, KeyError, TypeError) as error:
            failure = _Down(dialing.cause(error) if socket else self._dialer.why_not(error))
        finally:
            was_up, self._outbox, self._up = self.is_up, None, None
            if writing:
                writing.cancel()
            if socket:
                socket.transport.abort()
            futures: list[asyncio.Future[Any]] = [up, *self._answers.values()]
            for waiting in futures:
                if not waiting.done():
                    waiting.set_exception(failure)
        if was_up:
            self._owner.dropped()

    async def _read(self, socket: ClientConnection) -> None:
        """Gives each answer to its call. The start of a long list comes ahead, under `more`."""
        ahead: dict[int, list[object]] = {}
        async for text in socket:
            frame = codec.loads(text)
            items, answer = ahead.pop(frame["id"], []), self._answers.get(frame["id"])
            if answer is None or answer.done():
                continue
            if "more" in frame:
                ahead[frame["id"]] = items + frame["more"]
            else:
                answer.set_result(frame | {"result": items + frame["result"]} if items else frame)

    async def _open(self, *, was_refused: bool = False) -> ClientConnection:
        token = await self._owner.token(renew=False)
        try:
            return await self._dialer.dial(token)
        except InvalidStatus as error:
            status = error.response.status_code
            # One that is revoked while in use stays so.
            may_renew = status == 401 and not (was_refused or self._has_been_up)
            if may_renew and token != await self._owner.token(renew=True):
                return await self._open(was_refused=True)
            said = one_line(bytes(error.response.body).decode(errors="replace"), 200)
            if status in (401, 403, 429):
                raise RefusedError(f"The server at {self.url} refused: {said}") from None
            if status == 503 and "text/plain" in error.response.headers.get("content-type", ""):
                raise ConnectionError(said.rstrip(".")) from None  # a proxy's own page is HTML
            raise

    async def _greet(self, socket: ClientConnection) -> None:
        hello = {
            "protocol": codec.PROTOCOL,
            "client": self._client_id,
            "host": this_host(),
            "pid": os.getpid(),
            "link": next(self._links),
            "pages": True,
        }
        await socket.send(codec.dumps(hello | self._owner.hello()))
        welcome = codec.loads(await socket.recv())
        if "error" in welcome:
            raise codec.error_of(welcome["error"])
        self._owner.welcomed(welcome)


async def _write(socket: ClientConnection, outbox: asyncio.Queue[str]) -> None:
    with suppress(OSError, WebSocketException):  # the reader meets it too
        while True:
            await socket.send(await outbox.get())


def _checked(frame: Frame) -> str:
    if len(text := codec.dumps(frame)) > limits.REQUEST_BYTES:
        raise InputError(
            f"The request is over the limit of {limits.REQUEST_BYTES >> 20} MiB. "
            "A body's limit is 1 MiB."
        )
    return text
