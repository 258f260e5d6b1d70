"""Keeps a few connections, and lends each to a thread for the length of one transaction."""

import asyncio
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import InputError
from morse_core.store.engines.postgres import adapters, failures, poolers, schema
from morse_core.store.engines.postgres.failures import Disconnected
from morse_core.store.engines.postgres.pipeline import Pipeline

CONNECTIONS = 8
_RETRY_SECONDS = 0.25
_DEFAULTS = {
    # Of several hosts, the one that is the primary now.
    "target_session_attrs": "read-write",
    "connect_timeout": 5,
    # A host that vanishes closes no connection, and the system would wait for hours.
    "tcp_user_timeout": 10_000,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
}

T = TypeVar("T")


class Connection(psycopg.Connection[Any]):
    @cached_property
    def statements(self) -> Pipeline:
        return Pipeline(self)


def options(url: DatabaseUrl) -> dict[str, Any]:
    """Returns the arguments for psycopg's `connect`. The URL's options override the defaults."""
    try:
        given = conninfo_to_dict(url.secret)
    except (psycopg.Error, ValueError):  # the error's text would quote the password
        raise InputError(
            f"The URL of {url} has an unknown option, or a % that begins no escape (write %25)."
        ) from None
    name = {"application_name": f"morse on {os.uname().nodename}, pid {os.getpid()}"}
    fixed = {"client_encoding": "UTF8", "autocommit": True, "context": adapters.ADAPTERS}
    return {**_DEFAULTS, **name, **given, **fixed, "prepare_threshold": None}


def connect(url: DatabaseUrl, *, is_first: bool = True) -> Connection:
    """Returns a connection to a database that is up to date. The first also checks for a pooler."""

    def prepare(connection: Connection) -> None:
        if is_first:
            poolers.check(connection, lambda: _open(url), url)
        schema.prepare(connection, url)

    connection = _open(url)
    try:
        using(connection, url, prepare)
    except BaseException:
        connection.close()
        raise
    return connection


def _open(url: DatabaseUrl) -> Connection:
    try:
        return Connection.connect(**options(url), cursor_factory=psycopg.RawCursor)
    except (psycopg.Error, UnicodeError) as error:
        why = failures.cause(error) if isinstance(error, psycopg.Error) else "no such host"
        raise Disconnected(why) from None


def using(connection: Connection, url: DatabaseUrl, function: Callable[[Connection], T]) -> T:
    """Calls `function`, and turns psycopg's errors into morse's."""
    try:
        return function(connection)
    except psycopg.Error as error:
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):  # no longer the primary
            connection.close()
        if connection.closed:
            raise Disconnected(failures.cause(error)) from None
        raise failures.explain(error, url) from error


class Pool:
    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        self._threads = ThreadPoolExecutor(CONNECTIONS, "morse-postgres")
        self._idle: list[Connection] = []
        self._reconnecting: asyncio.Task[None] | None = None
        self._why = Disconnected()
        self.has_connected = False

    @property
    def outage(self) -> Disconnected | None:
        """Why the database cannot be reached, while the pool is trying to reconnect."""
        return self._why if self._reconnecting and not self._reconnecting.done() else None

    async def call(self, function: Callable[[Connection], T], deadline: Callable[[], float]) -> T:
        """Calls `function` with a connection, and again if that is lost, until the deadline."""
        while True:
            while self._reconnecting and self.outage:
                if (left := deadline() - time.monotonic()) <= 0:
                    raise Disconnected(self._why)
                await asyncio.wait([self._reconnecting], timeout=min(left, 1))
            try:
                return await self._on_a_thread(function)
            except Disconnected as why:
                if not self.has_connected:  # a wrong URL is likelier than an outage
                    raise
                self._why = why
                if not self.outage:
                    self._reconnecting = asyncio.create_task(self._reconnect())

    async def close(self) -> None:
        if self._reconnecting:
            self._reconnecting.cancel()
        await asyncio.to_thread(self._threads.shutdown)
        self._close_idle()

    async def _reconnect(self) -> None:
        """Tries to connect until it succeeds, on behalf of all the calls that wait."""
        with suppress(Exception):  # each waiting call will meet the same error, and report it
            while True:
                try:
                    return await self._on_a_thread(lambda connection: None)
                except Disconnected as why:
                    self._why = why
                await asyncio.sleep(_RETRY_SECONDS)

    def _on_a_thread(self, function: Callable[[Connection], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, self._lend, function)

    def _lend(self, function: Callable[[Connection], T]) -> T:
        try:
            connection = self._idle.pop()  # the latest, whose statements are prepared
        except IndexError:
            connection = connect(self._url, is_first=not self.has_connected)
            self.has_connected = True
        try:
            return using(connection, self._url, function)
        finally:
            if connection.closed:
                self._close_idle()  # whatever ended this connection has ended the idle ones too
            else:
                self._idle.append(connection)

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
