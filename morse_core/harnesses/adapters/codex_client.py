"""Speaks JSON-RPC to the app server of one Codex agent, over a WebSocket on its private socket.

The server's interface is experimental, so every way in which it can fail is an `AppServerError`.
"""

import asyncio
import itertools
import json
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any

from morse_core import __version__, lazy
from morse_core.errors import MorseError
from morse_core.harnesses.documents import Document

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

SOCKET_VARIABLE = "MORSE_CODEX_SOCKET"
"""The variable that tells a hook where its agent's app server listens."""
HELLO = {
    "clientInfo": {"name": "morse", "version": __version__},
    "capabilities": {"experimentalApi": True},
}

_PATIENCE_SECONDS = 10


class AppServerError(MorseError):
    """The app server could not be reached, refused a request, or gave an unexpected answer."""


def fallback_note(cause: Exception) -> str:
    return f"Codex is nudged through `codex queue`, and not woken by its app server, as {cause}."


class Client:
    def __init__(self, connection: "ClientConnection") -> None:
        self._connection, self._ids = connection, itertools.count()
        self._notifications: deque[Document] = deque()

    async def call(self, method: str, params: Document) -> Any:
        """Sends a request, and returns its result."""
        number = next(self._ids)
        await self._connection.send(json.dumps({"id": number, "method": method, "params": params}))
        answer = await asyncio.wait_for(self._answer(number), _PATIENCE_SECONDS)
        if "error" in answer:
            raise AppServerError(f"it refused {method}: {answer['error']['message']}")
        return answer["result"]

    async def notification(self, thread: str) -> tuple[str, Document]:
        """Returns the method and parameters of the server's next message about a thread.

        That includes a request for approval, which is left for the person's interface to answer.
        """
        while True:
            message = self._notifications.popleft() if self._notifications else await self._next()
            if (params := message.get("params") or {}).get("threadId") == thread:
                return message["method"], params

    async def until_idle(self, thread: str) -> None:
        """Waits until no turn is running on a thread."""
        status = (await self.call("thread/read", {"threadId": thread}))["thread"]["status"]
        while status["type"] == "active":
            method, params = await self.notification(thread)
            if method == "thread/status/changed":
                status = params["status"]

    async def start_turn(self, thread: str, text: str) -> str:
        """Starts a turn whose model reads `text` as a tool's result, and returns the turn's id."""
        params = {"threadId": thread, "input": [], "toolOutput": {"name": "morse", "output": text}}
        return str((await self.call("turn/start", params))["turn"]["id"])

    async def latest_turn(self, thread: str) -> str:
        page = await self.call("thread/turns/list", {"threadId": thread, "limit": 1})
        return str(page["data"][0]["id"])

    async def _answer(self, number: int) -> Document:
        while True:
            message = await self._next()
            if "method" in message:
                self._notifications.append(message)
            elif message["id"] == number:
                return message

    async def _next(self) -> Document:
        message: Document = json.loads(await self._connection.recv())
        return message


@asynccontextmanager
async def connect(socket: str) -> AsyncIterator[Client]:
    unreachable = (OSError, TimeoutError, lazy.websockets.WebSocketException)
    try:
        async with lazy.websockets.unix_connect(
            socket, compression=None, max_size=None, ping_interval=None, close_timeout=1
        ) as connection:
            client = Client(connection)
            await client.call("initialize", HELLO)
            await connection.send(json.dumps({"method": "initialized"}))
            yield client
    except unreachable as error:
        raise AppServerError(f"it cannot be reached: {str(error) or 'no answer'}") from None
    except (ValueError, LookupError, TypeError) as error:
        raise AppServerError(f"its answer was not understood: {error!r}") from None
