"""Copies what a restore must not undo from the live store into the backup that replaces it."""

from morse_core.config.location import Location
from morse_core.store import rooms
from morse_core.store.access import grants
from morse_core.store.members import agents
from morse_core.store.transaction import Transaction

# Leaves room for what is filed between reading the store's last id and replacing the store.
_IDS_SKIPPED = 1000


def preserve(live: Transaction, backup: Transaction) -> None:
    _preserve_ids(live, backup)
    _preserve_notices(live, backup)
    _preserve_stops(live, backup)
    _preserve_tokens(live, backup)


def _preserve_ids(live: Transaction, backup: Transaction) -> None:
    """Keeps an id that a process remembers from coming to mean another message or token."""
    sql = "SELECT name, seq FROM sqlite_sequence WHERE name IN ('messages', 'tokens')"
    for table, last in live.rows(sql):
        sql = "DELETE FROM sqlite_sequence WHERE name = :table RETURNING seq"
        last_used = max([last + _IDS_SKIPPED, *backup.column(sql, table=table)])
        backup.execute(
            "INSERT INTO sqlite_sequence VALUES (:table, :id)", table=table, id=last_used
        )


def _preserve_notices(live: Transaction, backup: Transaction) -> None:
    """Keeps each agent's recent notices, so that the ceiling does not lift."""
    for notices, agent, room in live.rows(
        """SELECT notices, a.key, r.key FROM agents a JOIN rooms r ON r.id = room_id
           WHERE notices != '[]'"""
    ):
        backup.execute(
            """UPDATE agents SET notices = :notices
               WHERE key = :agent AND room_id = (SELECT id FROM rooms WHERE key = :room)""",
            notices=notices,
            agent=agent,
            room=room,
        )


def _preserve_stops(live: Transaction, backup: Transaction) -> None:
    """Keeps each stopped agent stopped, even if it joined after the backup was made."""
    for stopped in live.rows("SELECT * FROM agents WHERE stop IS NOT NULL"):
        room = rooms.enter(backup, Location(rooms.name(live, stopped["room_id"])))
        agent = agents.ensure(backup, room.id, stopped["name"])
        stop = {column: stopped[column] for column in ("stop", "stop_note", "stop_ended_park")}
        agents.revise(backup, agents.update(backup, agent, joined=True, **stop))


def _preserve_tokens(live: Transaction, backup: Transaction) -> None:
    """Puts the live tokens in place of the backup's, of which any may have been revoked since."""
    backup.execute("DELETE FROM tokens")
    for row in live.rows("SELECT * FROM tokens"):
        token = dict(row)
        values = ", ".join(f":{column}" for column in token)
        backup.execute(f"INSERT INTO tokens ({', '.join(token)}) VALUES ({values})", **token)
    for grant in grants.every(live):
        grants.record(backup, grant)
