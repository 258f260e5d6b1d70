"""A doorbell and a session for a process that only listens, and has no mail to settle."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import TypeVar

from morse_core.errors import MorseError
from morse_core.store import sessions
from morse_core.store.sqlite.database import Database
from morse_core.store.sqlite.doorbell import Doorbell
from morse_core.store.transaction import Transaction

T = TypeVar("T")


class Listener:
    def __init__(self, database: Database, kind: sessions.SessionKind) -> None:
        self._database = database
        self.bell = Doorbell(database.bells)
        self.session = sessions.Session(kind, self.bell.token, self.bell.started)

    async def run(self, work: Callable[[Transaction], T]) -> T:
        """With the bell hung first, so that a session that `work` begins never looks dead."""
        await self._database.connect()
        self.bell.mend()
        return await self._database.run(work)


@asynccontextmanager
async def listening(database: Database, kind: sessions.SessionKind) -> AsyncIterator[Listener]:
    listener = Listener(database, kind)
    try:
        yield listener
    finally:
        with suppress(MorseError):  # whoever finds the session dead will end it
            await database.run(lambda tx: sessions.end(tx, listener.session.token))
        listener.bell.close()
