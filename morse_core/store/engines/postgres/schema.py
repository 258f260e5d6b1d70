"""Creates the tables, recognises them, and brings them up to date."""

from pathlib import Path
from typing import Any

import psycopg

from morse_core.config.settings import DatabaseUrl
from morse_core.errors import StoreError

MIGRATIONS = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
_OLDEST_SERVER = 14_0000
_LOCK = 0x4D525345  # "MRSE"
# An extension's tables, such as those of a managed database's monitoring, make it no less empty.
_TABLES = """SELECT relname FROM pg_class c
             WHERE relnamespace = to_regnamespace(quote_ident(current_schema))
               AND relkind IN ('r', 'p')
               AND NOT EXISTS (SELECT 1 FROM pg_depend WHERE objid = c.oid AND deptype = 'e')"""


def prepare(connection: psycopg.Connection[Any], url: DatabaseUrl) -> None:
    """Checks the server, and runs the migrations that the database lacks.

    Servers that start together take turns, so that only the first migrates.
    """
    _check_server(connection, url)
    if _format(connection, url) == len(MIGRATIONS):
        return
    with connection.transaction():
        connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        connection.execute(f"SELECT pg_advisory_xact_lock({_LOCK})")
        if known := _format(connection, url):
            connection.execute("LOCK TABLE morse_store")  # every transaction reads it first
        else:
            _check_may_create(connection, url)
        for migration in MIGRATIONS[known:]:
            connection.execute(migration.read_bytes())
        connection.execute(f"UPDATE morse_store SET format = {len(MIGRATIONS)}")


def check_format(found: int, url: DatabaseUrl) -> None:
    if found > len(MIGRATIONS):
        raise StoreError(
            f"The database {url} was written by a newer morse (format {found}; this one reads up "
            f"to {len(MIGRATIONS)}). Upgrade morse and restart this program."
        )


def _format(connection: psycopg.Connection[Any], url: DatabaseUrl) -> int:
    tables = [row[0] for row in connection.execute(_TABLES)]
    if not tables:
        return 0
    if "morse_store" not in tables:
        raise StoreError(
            f"The database {url} is not morse's: it has other tables. It was left untouched. "
            "Give morse an empty database of its own."
        )
    found: int = connection.execute("SELECT format FROM morse_store").fetchall()[0][0]
    check_format(found, url)
    return found


def _check_may_create(connection: psycopg.Connection[Any], url: DatabaseUrl) -> None:
    user, schema, may_create = connection.execute(
        """SELECT quote_ident(current_user), quote_ident(current_schema),
                  has_schema_privilege(current_schema, 'CREATE')"""
    ).fetchall()[0]
    if schema is None:
        raise StoreError(
            f"In {url}, the search_path has no schema that {user} may use. Have the database's "
            f"owner run CREATE SCHEMA AUTHORIZATION {user}, or correct the search_path."
        )
    if not may_create:
        raise StoreError(
            f"In {url}, {user} may not create tables in the schema {schema}. Have that schema's "
            f"owner run: GRANT CREATE ON SCHEMA {schema} TO {user}"
        )


def _check_server(connection: psycopg.Connection[Any], url: DatabaseUrl) -> None:
    if connection.info.server_version < _OLDEST_SERVER:
        version = connection.info.parameter_status("server_version")
        raise StoreError(f"Morse needs PostgreSQL 14 or later, and {url} is on {version}.")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise StoreError(
            f"The database {url} is in {encoding}, which cannot hold every message. "
            "Create one with ENCODING 'UTF8'."
        )
