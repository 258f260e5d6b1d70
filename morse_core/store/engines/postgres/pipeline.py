"""Sends several statements to PostgreSQL in one round trip, with libpq's pipeline mode.

psycopg's own `Pipeline` does not fit. It writes each statement to the socket by itself, forgets
its prepared statements at a rollback, and fetches without a Sync message, so that PostgreSQL never
takes a frozen server for idle and never frees its lock.
"""

import itertools
import select
from collections.abc import Sequence
from typing import Any

import psycopg
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ConnStatus, ExecStatus, PipelineStatus
from psycopg.pq.abc import PGresult

from morse_core.store.engines.postgres import adapters

_PREPARED_STATEMENTS = 1000

_Key = tuple[bytes, tuple[int, ...] | None]
"""A statement's SQL and the types of its parameters."""


class Result:
    """A statement's outcome, which is filled in by `Pipeline.wait`."""

    def __init__(self) -> None:
        self.rows: list[Any] = []
        self.rowcount = 0
        self.is_ready = False


class Pipeline:
    """Queues statements on one connection, and prepares each the first time that it is sent."""

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._libpq, self._values = connection.pgconn, Transformer(connection.adapters)
        self._names: dict[_Key, bytes] = {}
        self._numbers = itertools.count()
        self._awaited: list[Result | _Key] = []
        """For each answer to come: its `Result`, or the key of the statement being prepared."""

    def send(self, sql: bytes, values: Sequence[object] = ()) -> Result:
        """Queues a statement. Its result, or its error, comes with the next `wait`."""
        if self._libpq.pipeline_status == PipelineStatus.OFF:
            self._libpq.enter_pipeline_mode()
        dumped = self._values.dump_sequence(values, [PyFormat.AUTO] * len(values))
        types, formats = self._values.types, self._values.formats
        if name := self._prepared((sql, types)):
            self._libpq.send_query_prepared(name, dumped, formats)
        else:
            self._libpq.send_query_params(sql, dumped, types, formats)
        self._awaited.append(result := Result())
        return result

    def wait(self) -> None:
        """Runs the queued statements. Raises the first error, after which none is run."""
        awaited, self._awaited = self._awaited, []
        if not awaited:
            return
        answers = self._exchange()
        self._libpq.exit_pipeline_mode()
        for wanted, answer in zip(awaited, answers, strict=True):
            if answer.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
                if not isinstance(wanted, Result):
                    del self._names[wanted]
            elif isinstance(wanted, Result):
                self._fill(wanted, answer)
        _raise_first_error(answers)

    def _prepared(self, key: _Key) -> bytes | None:
        """Returns the statement's name, or `None` if there is no room to prepare another."""
        if key not in self._names and len(self._names) < _PREPARED_STATEMENTS:
            self._names[key] = b"morse_%d" % next(self._numbers)
            self._libpq.send_prepare(self._names[key], *key)
            self._awaited.append(key)
        return self._names.get(key)

    def _fill(self, result: Result, answer: PGresult) -> None:
        if answer.ntuples:
            self._values.set_pgresult(answer)
            result.rows = self._values.load_rows(0, answer.ntuples, adapters.row_class(answer))
        result.rowcount, result.is_ready = answer.command_tuples or 0, True

    def _exchange(self) -> list[PGresult]:
        """Writes what is queued, and returns the answers. If that fails, it ends the connection."""
        answers: list[PGresult] = []
        try:
            self._libpq.pipeline_sync()
            while self._libpq.status == ConnStatus.OK:
                if self._libpq.is_busy():
                    self._await_socket()
                elif answer := self._libpq.get_result():
                    if answer.status == ExecStatus.PIPELINE_SYNC:
                        return answers
                    answers.append(answer)
            raise psycopg.OperationalError("the connection was lost")
        except psycopg.Error:
            self._libpq.finish()
            _raise_first_error(answers)  # PostgreSQL may have said why it hung up
            raise

    def _await_socket(self) -> None:
        has_more_to_write, ready = self._libpq.flush(), select.poll()
        ready.register(self._libpq.socket, select.POLLIN | select.POLLOUT * has_more_to_write)
        if self._libpq.is_busy():  # a flush may read too
            ready.poll()
            self._libpq.consume_input()


def _raise_first_error(answers: list[PGresult]) -> None:
    for answer in answers:
        if answer.status == ExecStatus.FATAL_ERROR:
            raise psycopg.errors.error_from_result(answer)
