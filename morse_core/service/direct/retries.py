"""Makes a remote client's write take effect once, however often the client sends it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar, cast

from morse_core.service import codec
from morse_core.store.access import requests
from morse_core.store.transaction import Transaction
from morse_core.types.sessions import NotYet

P = ParamSpec("P")
T = TypeVar("T")


class Request(NamedTuple):
    """A remote client's call, which keeps its key when it is sent again."""

    key: str
    room: str
    retried_for: float
    """How many seconds its client may go on sending it."""


current_request: ContextVar[Request | None] = ContextVar("current_request", default=None)


def once(
    work: Callable[Concatenate[Transaction, P], T],
) -> Callable[Concatenate[Transaction, P], T]:
    """Wraps `work` so that a repeat of the current request gets the first result back.

    The result is stored in the transaction that made it. A local call is never repeated, so for
    it `work` is returned as it is.
    """
    request = current_request.get()
    if request is None:
        return work

    def run(tx: Transaction, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if (earlier := requests.result(tx, request.key)) is not None:
            return cast(T, codec.loads(earlier))
        changes = tx.changes
        result = work(tx, *args, **kwargs)
        if tx.has_changed(since=changes) and not isinstance(result, NotYet):
            encoded = codec.dumps(result)
            requests.remember(
                tx, request.key, encoded, room=request.room, for_seconds=request.retried_for
            )
        return result

    return run
