"""Says whom operations are done for: this process, or one of a server's clients."""

from typing import NamedTuple

from morse_core.config.settings import Settings
from morse_core.service.direct.connection import Connection, OpenSession
from morse_core.store import rooms
from morse_core.store.transaction import Transaction
from morse_core.types.tokens import Token


class RemoteClient(NamedTuple):
    """A client of the server, and the token that it signed in with."""

    token: Token
    id: str
    """It stays the same when the client reconnects, to this server or another."""
    host: str
    pid: int
    link: int = 0
    """How many times the client has connected."""
    yields_name: bool = False
    """The client has no connection that could hold a name, and gives way to a process that does."""


class Requester:
    """The settings and sessions of whoever asks, and the connection that serves them.

    In a server, many requesters share one connection to a room.
    """

    def __init__(
        self, connection: Connection, settings: Settings, remote: RemoteClient | None = None
    ) -> None:
        self.connection, self.settings, self.remote = connection, settings, remote
        self.sessions: set[OpenSession] = set()

    @property
    def sees_all_rooms(self) -> bool:
        return self.remote is None or self.remote.token.room is None

    @property
    def is_agents_token(self) -> bool:
        return self.remote is not None and not self.remote.token.is_person

    def visible_rooms(self, tx: Transaction) -> list[rooms.Room]:
        """Returns the rooms that the requester may see."""
        return (
            rooms.every(tx) if self.sees_all_rooms else [rooms.find(tx, self.connection.location)]
        )
