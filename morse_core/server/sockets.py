"""Serves `/ws`, one WebSocket for each client. `docs/internals/protocol.md` has the frames."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from starlette.websockets import WebSocket, WebSocketDisconnect

from morse_core import __version__, limits
from morse_core.errors import InputError, MorseError, RefusedError
from morse_core.server import admission, answers, arguments, deadlines
from morse_core.server.bugs import log_bug
from morse_core.server.dispatch import Dispatcher, Frame, Name
from morse_core.server.state import ServerState, refusal
from morse_core.service import codec
from morse_core.service.direct.requester import RemoteClient
from morse_core.service.operations import OPERATIONS
from morse_core.text import one_line
from morse_core.types.tokens import Token

GRACE_SECONDS = 3
"""How long a client whose link dropped stays online, so that it can come back unnoticed."""


class _Hello(NamedTuple):
    """A client's first frame."""

    client: str
    host: str
    pid: int
    link: int
    room: str
    environ: dict[str, str]
    pages: bool | None


class Sockets:
    """Signs clients in, and ends the sessions of those that do not come back."""

    def __init__(self, state: ServerState) -> None:
        self._state = state
        self._conversations: dict[str, _Conversation] = {}
        self._away: set[_Conversation] = set()

    async def serve(self, socket: WebSocket) -> None:
        with suppress(WebSocketDisconnect, TimeoutError):
            try:
                token = await self._state.sign_in(socket)
                with self._state.admission.connection(token.id):
                    await socket.accept()
                    await self._converse(socket, token)
            except MorseError as error:
                await socket.send_denial_response(refusal(error))

    async def _converse(self, socket: WebSocket, token: Token) -> None:
        try:
            hello = _hello(await asyncio.wait_for(_receive(socket), deadlines.SILENCE_SECONDS))
            store_id = await self._state.store.shared_id()
            await self._state.check_still_valid(token)
            remote = RemoteClient(
                token, f"{token.id} {hello.client}", hello.host, hello.pid, hello.link
            )
            room = self._state.store.room_for(remote, hello.room, hello.environ)
        except (MorseError, ValueError) as error:
            failed = error if isinstance(error, MorseError) else InputError("That is no hello.")
            await socket.send_text(codec.dumps({"error": codec.failure(failed)}))
            await socket.close()
            return
        conversation = _Conversation(
            self._state,
            socket,
            remote,
            Dispatcher(room, remote.id, token, partial(self._free, remote)),
            takes_pages=bool(hello.pages),
        )
        if earlier := self._conversations.get(remote.id):  # whose link may only look alive
            earlier.hang_up()
        self._conversations[remote.id] = conversation
        try:
            welcome = {"name": token.name, "is_person": token.is_person, "version": __version__}
            welcome |= {"store": store_id} if store_id else {}
            await socket.send_text(codec.dumps(welcome | {"now": time.time()}))
            with self._state.metrics.connection(room.given_name, "client"):
                await conversation.run()
        finally:
            if self._conversations.get(remote.id) is conversation:
                del self._conversations[remote.id]
            if not self._state.stopping.is_set():
                self._away.add(conversation)
                self._state.spawn(self._end_after_grace(conversation))

    async def _end_after_grace(self, conversation: "_Conversation") -> None:
        """Ends a departed client's sessions, unless it comes back and takes them over."""
        if conversation.dispatcher.has_sessions and not conversation.is_revoked:
            await asyncio.sleep(GRACE_SECONDS)
        await conversation.dispatcher.end_sessions(vanished=not conversation.is_revoked)
        self._away.discard(conversation)

    async def _free(self, newcomer: RemoteClient, name: Name) -> None:
        """Ends a departed client's grace early, because a newcomer wants its name or its mail."""
        for conversation in list(self._away):
            if conversation.remote.id != newcomer.id and conversation.dispatcher.holds(name):
                await conversation.dispatcher.end_sessions(vanished=True)


class _Conversation:
    """One signed-in WebSocket: it reads the client's frames, and answers each call."""

    def __init__(
        self,
        state: ServerState,
        socket: WebSocket,
        remote: RemoteClient,
        dispatcher: Dispatcher,
        *,
        takes_pages: bool,
    ) -> None:
        self._takes_pages = takes_pages
        self._state, self._socket, self.remote, self.dispatcher = state, socket, remote, dispatcher
        self._calls: dict[int, asyncio.Task[None]] = {}
        self._reading: asyncio.Task[None] | None = None
        self._unsent = 0
        self.is_revoked = False

    async def run(self) -> None:
        self._reading = asyncio.create_task(self._read())
        try:
            with self._state.while_valid(self.remote.token, self._revoke):
                await asyncio.wait([self._reading])
        finally:
            self.hang_up()
            await asyncio.gather(self._reading, *self._calls.values(), return_exceptions=True)
            await self.dispatcher.close_streams()

    def hang_up(self) -> None:
        self.dispatcher.detach()
        for task in (self._reading, *self._calls.values()):
            if task:
                task.cancel()

    def _revoke(self) -> None:
        self.is_revoked = True
        self.hang_up()

    async def _read(self) -> None:
        """Reads frames until the socket closes, or a frame comes that cannot even be answered."""
        with suppress(WebSocketDisconnect, ValueError):
            while True:
                match await _receive(self._socket):
                    case {"id": int(number)} as frame if number not in self._calls:
                        if len(self._calls) >= 2 * admission.CALLS_AT_ONCE:  # it reads no refusal
                            return
                        self._calls[number] = asyncio.create_task(self._answer(number, frame))
                        self._calls[number].add_done_callback(partial(self._calls.pop, number))
                        await asyncio.sleep(0)  # it makes its member before the next frame needs it
                    case {"cancel": int(number)}:
                        if call := self._calls.get(number):
                            call.cancel()
                    case {"settle": [int(member), int(handover), bool(arrived)]} if (
                        0 <= handover <= limits.LARGEST_ID
                    ):
                        self.dispatcher.settle(member, handover, arrived)
                    case {"forget": int(number)}:
                        await self.dispatcher.forget(number)
                    case _:
                        return

    async def _answer(self, number: int, frame: Frame) -> None:
        answer: Frame = {"id": number}
        operation, began = str(frame.get("op")), time.perf_counter()
        try:
            self._state.admission.operations.count(self.remote.token.id)
            if len(self._calls) > admission.CALLS_AT_ONCE:
                raise RefusedError(f"The limit is {admission.CALLS_AT_ONCE:,} calls at once.")
            answer["result"] = await self.dispatcher.perform(frame, answer)
        except MorseError as error:
            answer["error"] = codec.failure(error)
        except Exception as error:  # noqa: BLE001 - its text might hold a body
            what = operation if operation in OPERATIONS else "An operation"
            answer["error"] = codec.failure(log_bug(what, error))
        if operation in OPERATIONS and not OPERATIONS[operation].waits:
            seconds = time.perf_counter() - began
            self._state.metrics.observe(self.dispatcher.room_name, operation, seconds)
        async for text in answers.frames(answer, in_pages=self._takes_pages):
            await self._send(text)

    async def _send(self, text: str) -> None:
        if self._unsent > admission.UNREAD_ANSWER_BYTES:
            self.hang_up()
            return
        self._unsent += len(text)
        try:
            await self._socket.send_text(text)
        except (WebSocketDisconnect, RuntimeError):
            self.hang_up()
        finally:
            self._unsent -= len(text)


async def _receive(socket: WebSocket) -> Any:
    event = await socket.receive()
    if event["type"] != "websocket.receive":
        raise WebSocketDisconnect
    return codec.loads(event.get("text") or "")


def _hello(frame: Any) -> _Hello:
    theirs = arguments.typed(dict[str, Any], frame).get("protocol")
    if theirs != codec.PROTOCOL:
        side = "server" if isinstance(theirs, int) and theirs > codec.PROTOCOL else "client"
        raise RefusedError(
            f"The server, morse {__version__}, speaks protocol {codec.PROTOCOL}, and this client "
            f"does not. Upgrade the {side}."
        )
    hello = arguments.typed(_Hello, [frame.get(field) for field in _Hello._fields], "hello")
    for text in (hello.client, hello.host):
        limits.checked_text("client's name", text, limits.LINE_CHARS)
    limits.checked_number("The process id", hello.pid, limits.LARGEST_ID)
    limits.checked_number("The link's number", hello.link, limits.LARGEST_ID)
    return hello._replace(host=one_line(hello.host))
