"""Opens connections to the store, and runs whole functions on a connection's own thread."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import aiosqlite

T = TypeVar("T")


class Worker(aiosqlite.Connection):
    """A connection that runs a whole function on its thread.

    aiosqlite offers only single statements, and each would cost a thread hop.
    """

    async def start(self) -> None:
        self._thread.daemon = True  # or a script that never closes its mailbox could not exit
        try:
            await self
        except BaseException:
            self._thread.join()  # it reports its end to a loop that might close first
            raise

    async def call(self, function: Callable[[sqlite3.Connection], T]) -> T:
        return cast(T, await self._execute(function, self._conn))  # type: ignore[no-untyped-call]


def connect(store: Path) -> sqlite3.Connection:
    """Opens a store that exists. The connection waits for no lock, and begins no transaction."""
    return sqlite3.connect(
        f"{store.as_uri()}?mode=rw",
        uri=True,
        timeout=0,
        isolation_level=None,
        cached_statements=256,
    )
