"""Tells whether a session's process is alive, and keeps the clock that all processes share.

A process with sessions renews a lease every two seconds, and a session's id begins with the
process's id. Each renewal moves two clocks on. `steady` times the 60 s rules, and never goes back,
whatever happens to the date. `uptime` times the leases, and stands still while nobody can renew a
lease, so an outage of the database kills no session.
"""

from collections.abc import Callable, Container, Iterable

from psycopg import sql

from morse_core.store.engines.bell import SERVER_GRACE_SECONDS

RENEW_SECONDS = 2
_NOW = "date_part('epoch', clock_timestamp())"
_IS_LIVE = f"leases.uptime > (SELECT uptime FROM morse_store) - {SERVER_GRACE_SECONDS}"
LIVE = f"SELECT process FROM leases WHERE {_IS_LIVE}"
CLOCK = f"""SELECT format, now, steady + greatest(0, now - wall) AS steady, ARRAY({LIVE}) AS live
            FROM morse_store, (SELECT {_NOW} AS now) clock"""
# If the date was set back, the time since the last renewal is unknown, and taken to be the most.
_RENEW = f"""
    WITH moved AS (
        UPDATE morse_store SET (wall, steady, uptime) = (
            SELECT now, steady + CASE WHEN now < wall THEN {2 * RENEW_SECONDS} ELSE now - wall END,
                   uptime + least(abs(now - wall), {2 * RENEW_SECONDS})
            FROM (SELECT {_NOW} AS now) clock)
        RETURNING uptime)
    INSERT INTO leases SELECT {{}}, uptime FROM moved
    ON CONFLICT (process) DO UPDATE SET uptime = excluded.uptime"""
END = "DELETE FROM leases WHERE process = $1"
FORGET_THE_DEAD = f"""DELETE FROM leases WHERE NOT {_IS_LIVE};
                      DELETE FROM writes WHERE at < now() - INTERVAL '1 hour'"""


def renewal(process: str) -> sql.Composed:
    """Returns the transaction that takes or renews a lease.

    A lease that a crash loses is renewed at once, so it waits for no disk or standby.
    """
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = off"
    return sql.SQL(f"{begin}; {_RENEW}; COMMIT").format(process)


def process_of(session_id: str) -> str:
    return session_id.partition("-")[0]


class Leases:
    """Implements `Liveness` for one transaction."""

    boot = None

    def __init__(
        self, own: str, left: Container[str], sources: Iterable[Callable[[], list[str]]]
    ) -> None:
        """Each of `sources` lists the processes with a lease, and is asked only if need be."""
        self._own, self._left, self._sources = own, left, iter(sources)
        self._live: set[str] = set()

    def is_alive(self, session_id: str, pid: int, started: float) -> bool:
        process = process_of(session_id)
        if process == self._own:
            return not self.has_left(session_id)
        while process not in self._live and (source := next(self._sources, None)):
            self._live.update(source())
        return process in self._live

    def has_left(self, session_id: str) -> bool:
        return session_id in self._left
