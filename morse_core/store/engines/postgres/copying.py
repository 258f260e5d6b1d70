"""Copies a SQLite store into an empty database, in one transaction, and checks the copy."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import InputError, StoreError
from morse_core.store.engines.postgres import failures, pool, search, settings
from morse_core.store.engines.sqlite import backups
from morse_core.store.mail import words
from morse_core.system.clock import system_clock

OWN_TABLES = ("morse_store", "leases", "writes", "search")
"""The tables that SQLite does not have, or has in another form."""
_BATCH_ROWS = 2000
_BATCH_CHARACTERS = 4_000_000

Report = Callable[[str, int, int], None]


def copy(source: Path, url: DatabaseUrl, on_progress: Report) -> dict[str, int]:
    """Copies the store into the database. Returns how many rows each table has."""
    try:
        with pool.connect(url) as target:
            return pool.using(target, url, lambda _: _copy(source, target, url, on_progress))
    except failures.Disconnected as why:
        raise failures.outage(url, why) from None


def _copy(path: Path, target: pool.Connection, url: DatabaseUrl, report: Report) -> dict[str, int]:
    tables = _columns(target)
    with target.transaction():
        target.execute(f"SELECT {settings.EXACT_FLOATS}, {settings.SYNCED_COMMIT}")
        target.execute("LOCK TABLE morse_store")  # a server that was started early waits
        if any(target.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchall() for table in tables):
            raise InputError(f"The database {url} is not empty. Create a new one for the copy.")
        with backups.snapshot(path, lambda *done: report("Upgrading", *done)) as source:
            counts = {t: source.execute(f"SELECT count(*) FROM {t}").fetchone()[0] for t in tables}
            target.execute("ALTER TABLE deliveries DISABLE TRIGGER USER")  # tallies are copied
            copying = _Meter("Copying", sum(counts.values()), report)
            sums = {}
            for table, columns in tables.items():
                rows = copying.count(source.execute(f"SELECT {columns} FROM {table}"))
                sums[table] = _checksum(_write_through(target, f"{table} ({columns})", rows))
            target.execute("ALTER TABLE deliveries ENABLE TRIGGER USER")
            indexing = _Meter("Indexing", counts["messages"], report)
            _checksum(_write_through(target, "search", indexing.count(_search_rows(source))))
            _continue_ids_and_clock(source, target)
            checking = _Meter("Checking", copying.total, report)
            for table, columns in tables.items():
                if _checksum(checking.count(_read(target, table, columns))) != sums[table]:
                    raise StoreError(f"The copy of {table} differs, so {url} was left empty.")
            target.execute(f"ANALYZE search, {', '.join(tables)}")
    return counts


def _columns(target: pool.Connection) -> dict[str, str]:
    """Returns the tables to copy, each with its columns joined by commas."""
    found = target.execute(
        """SELECT CAST(table_name AS TEXT), string_agg(column_name, ', ' ORDER BY ordinal_position)
           FROM information_schema.columns c
           WHERE table_schema = current_schema AND is_generated = 'NEVER' AND NOT EXISTS (
               SELECT 1 FROM pg_depend WHERE deptype = 'e'
               AND objid = to_regclass(quote_ident(table_name)))
           GROUP BY 1 ORDER BY 1"""
    )
    return {table: columns for table, columns in found if table not in OWN_TABLES}


def _write_through(
    target: pool.Connection, into: str, rows: Iterable[Sequence[Any]]
) -> Iterator[Sequence[Any]]:
    """Writes each row to a table with COPY, and yields it."""
    with target.cursor().copy(f"COPY {into} FROM STDIN".encode()) as copying:
        for row in rows:
            copying.write_row(row)
            yield row


def _read(target: pool.Connection, table: str, columns: str) -> Iterator[Sequence[Any]]:
    with target.cursor(f"check_{table}") as cursor:
        yield from cursor.execute(f"SELECT {columns} FROM {table}".encode())


def _checksum(rows: Iterable[Sequence[Any]]) -> int:
    """Returns a hash of the rows that ignores their order. SQLite's 1 hashes like `True`."""
    return sum(hash(tuple(row)) for row in rows)


def _search_rows(source: sqlite3.Connection) -> Iterator[tuple[int, str, str]]:
    rows = source.execute("SELECT id, room_id, subject, body FROM messages ORDER BY id")
    while batch := _next_batch(rows):
        entries = search.entries([(room, words.words(*text)) for _, room, *text in batch])
        yield from ((row[0], *entry) for row, entry in zip(batch, entries, strict=True))


def _next_batch(rows: Iterator[Any]) -> list[Any]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        if (size := size + len(row[-1])) > _BATCH_CHARACTERS or len(batch) == _BATCH_ROWS:
            break
    return batch


def _continue_ids_and_clock(source: sqlite3.Connection, target: pool.Connection) -> None:
    """Sets the database's id sequences and steady clock to go on from the source's.

    So no id is used twice, even that of a pruned message, and no 60 s span starts afresh.
    """
    last_ids = source.execute(
        """SELECT name, seq FROM sqlite_sequence
           UNION ALL SELECT 'requests', max(id) FROM requests
           UNION ALL SELECT 'status_changes', max(id) FROM status_changes"""
    )
    for table, last in last_ids:
        target.execute("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)", [table, last or None])
    sql = "UPDATE morse_store SET wall = date_part('epoch', clock_timestamp()), steady = $1"
    target.execute(sql, [system_clock().steady])


class _Meter:
    """Reports progress as rows pass through `count`."""

    def __init__(self, label: str, total: int, report: Report) -> None:
        self._label, self.total, self._report, self._done = label, total, report, 0

    def count(self, rows: Iterable[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        for row in rows:
            self._done += 1
            if self._done % _BATCH_ROWS == 0:
                self._report(self._label, self._done, self.total)
            yield row
