"""Whom operations are done for: this process, or one of a server's clients."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from morse_core.config.settings import Settings
from morse_core.service.direct.connection import Connection
from morse_core.store import rooms
from morse_core.store.transaction import Transaction
from morse_core.types.sessions import NotYet
from morse_core.types.tokens import Token

if TYPE_CHECKING:
    from morse_core.service.direct.session import Session

P = ParamSpec("P")
T = TypeVar("T")


class RemoteClient(NamedTuple):
    token: Token
    id: str
    """Stays the same when the client reconnects, to this server or another."""
    host: str
    pid: int
    link: int = 0
    """How many times it has connected."""
    yields_name: bool = False
    """It has no connection that could hold a name, and gives way to a process that does."""


class Requester:
    def __init__(
        self, connection: Connection, settings: Settings, remote: RemoteClient | None = None
    ) -> None:
        self.connection, self.settings, self.remote = connection, settings, remote
        self.sessions: set[Session] = set()

    @property
    def sees_all_rooms(self) -> bool:
        return self.remote is None or self.remote.token.room is None

    def visible_rooms(self, tx: Transaction) -> list[rooms.Room]:
        return (
            rooms.every(tx) if self.sees_all_rooms else [rooms.find(tx, self.connection.location)]
        )


class Request(NamedTuple):
    key: str
    retried_for: float
    """How many seconds its client may go on asking for."""


current_request: ContextVar[Request | None] = ContextVar("current_request", default=None)


def once(
    work: Callable[Concatenate[Transaction, P], T],
) -> Callable[Concatenate[Transaction, P], T]:
    """Makes `work` take effect once for the current request, however often a client repeats it."""
    request = current_request.get()
    if request is None:
        return work
    from morse_core.service import codec
    from morse_core.store.access import requests

    def run(tx: Transaction, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (earlier := requests.result(tx, request.key)) is not None:
            return cast(T, codec.loads(earlier))
        changes = tx.changes
        result = work(tx, *args, **kwargs)
        if tx.changes != changes and not isinstance(result, NotYet):
            requests.remember(tx, request.key, codec.dumps(result), for_seconds=request.retried_for)
        return result

    return run
