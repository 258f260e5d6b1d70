"""Runs work in a transaction and commits it, on the thread that has borrowed a connection."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.pq import TransactionStatus

from morse_core.store.engines.postgres import failures, listener
from morse_core.store.engines.postgres.pool import Connection
from morse_core.store.engines.postgres.queues import Outcome, Write, WriteQueue
from morse_core.store.engines.postgres.transaction import Owner, PostgresTransaction
from morse_core.store.members import sessions
from morse_core.store.transaction import Transaction

_NOTE_WRITE = b"""INSERT INTO writes VALUES ($1, $2, $3, now()) ON CONFLICT (lock, process)
                  DO UPDATE SET number = excluded.number, at = excluded.at"""

T = TypeVar("T")
_Group = dict[Write[Any], Outcome]
"""The writes that share a commit, in order."""


class Runner:
    def __init__(self, owner: Owner, own_listener: listener.Listener) -> None:
        self._owner, self._listener = owner, own_listener
        self._numbers = itertools.count(1)

    def read(self, work: Callable[[Transaction], T], connection: Connection) -> T:
        with self._transaction(connection, None) as tx:
            return work(tx)

    def write(self, write: Write[T], queue: WriteQueue, connection: Connection) -> Outcome:
        """Runs the work under the room's lock, unless an unconfirmed commit of it took effect."""
        if write.is_cancelled:
            raise failures.locked(self._owner.url)
        with self._transaction(connection, queue.lock) as tx:
            # With the lock held, the connection that was lost has ended, one way or the other.
            latest = "SELECT number FROM writes WHERE lock = :lock AND process = :process"
            lost, mine = write.outcome, {"lock": queue.lock, "process": self._owner.process}
            if lost and lost.commit == tx.value(latest, **mine):
                self._commit(connection, queue.lock, {write: lost})  # so that a standby has it
                return lost
            write.outcome = None
            outcome = Outcome(next(self._numbers), tx, write.work(tx))
            tx.finish()
            if tx.changes or tx.rings:
                joined = _run_joiners(connection, tx, queue, outcome.commit)
                self._commit(connection, queue.lock, {write: outcome} | joined)
            return outcome

    def _commit(self, connection: Connection, lock: int, group: _Group) -> None:
        """Commits a group of writes, and rings the sessions that they wake."""
        statements, (first, *_) = connection.statements, group
        done = [outcome.tx for outcome in group.values()]
        rings = [session_id for tx in done for session_id in tx.rings]
        has_changes = any(tx.changes for tx in done)
        followers = statements.send(sessions.FOLLOWERS.encode()) if has_changes else None
        statements.send(_NOTE_WRITE, [lock, self._owner.process, group[first].commit])
        statements.send(b"COMMIT")
        # After the commit: within it, NOTIFY would make every room's commits wait for each other.
        listener.notify(statements, rings, self._owner.process)
        for write, outcome in group.items():
            write.outcome = outcome
        statements.wait()
        following = [row[0] for row in followers.rows] if followers else []
        listener.notify(statements, following, self._owner.process)
        statements.wait()
        for write, outcome in group.items():
            write.is_committed = True
            self._owner.left.difference_update(outcome.tx.ended)
        if rings or following:
            first.loop.call_soon_threadsafe(self._listener.ring, rings + following)

    @contextmanager
    def _transaction(
        self, connection: Connection, lock: int | None
    ) -> Iterator[PostgresTransaction]:
        """Yields a transaction: a read or, with `lock`, a write, which `_commit` may end."""
        statements = connection.statements
        try:
            tx = PostgresTransaction.begin(statements, self._owner, lock)
            yield tx
            tx.finish()
            if connection.info.transaction_status != TransactionStatus.IDLE:
                statements.send(b"COMMIT")  # it changed nothing
                statements.wait()
        finally:
            roll_back(connection)


def _run_joiners(
    connection: Connection, first: PostgresTransaction, queue: WriteQueue, commit: int
) -> _Group:
    """Runs the writes that wait behind the first in its transaction, until one of them fails.

    That write is undone. It runs again in its own turn, where its caller gets the error.
    """
    group = _Group()
    for write in queue.joiners():
        tx = first.nested()
        try:
            outcome = Outcome(commit, tx, write.work(tx))
            tx.finish()
        except Exception:
            if connection.closed:
                raise
            first.undo_nested()
            break
        group[write] = outcome
    return group


def roll_back(connection: Connection) -> None:
    """Ends a transaction that an error left open. If that fails, it ends the connection."""
    with suppress(psycopg.Error):  # the error that ended the work is the one to report
        connection.statements.wait()
    try:
        if connection.info.transaction_status != TransactionStatus.IDLE:
            connection.statements.send(b"ROLLBACK")
            connection.statements.wait()
    except psycopg.Error:
        connection.close()
