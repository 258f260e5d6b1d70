"""Finds and creates rooms."""

import itertools
from typing import NamedTuple

from morse_core import limits, names
from morse_core.config.location import Location
from morse_core.store.transaction import Transaction
from morse_core.types.overview import RoomSummary


class Room(NamedTuple):
    id: int
    """0 for a room that nobody has entered, in which every query finds nothing."""
    name: str
    revision: int = 0
    origin: bytes | None = None


_ROOMS = "SELECT id, name, revision, origin FROM rooms"


def find(tx: Transaction, location: Location) -> Room:
    """Returns the location's room, without creating it.

    If another folder's room already has the name, the name gets a number, as in `shop-2`.
    """
    for origin in filter(None, (location.origin, location.former_origin)):
        if row := tx.row(f"{_ROOMS} WHERE origin = :origin", origin=origin):
            return Room(*row)
    for number in itertools.count(1):
        suffix = f"-{number}" if number > 1 else ""
        name = location.name[: limits.NAME_CHARS - len(suffix)] + suffix
        row = tx.row(f"{_ROOMS} WHERE key = :key", key=names.key(name))
        if row is None:
            break
        if not (location.origin and row["origin"]):
            return Room(*row)
    return Room(0, name)


def enter(tx: Transaction, location: Location) -> Room:
    """Finds or creates the room, and ties it to the folder that it is named after."""
    room = find(tx, location)
    if not room.id:
        made = tx.value(
            "INSERT INTO rooms (key, name, origin) VALUES (:key, :name, :origin) RETURNING id",
            key=names.key(room.name),
            name=room.name,
            origin=location.origin,
        )
        return Room(made, room.name)
    if location.origin not in (None, room.origin):
        tx.execute(
            "UPDATE rooms SET origin = :origin WHERE id = :id", origin=location.origin, id=room.id
        )
    return room


def every(tx: Transaction) -> list[Room]:
    return [Room(*row) for row in tx.rows(f"{_ROOMS} ORDER BY key")]


def name(tx: Transaction, room_id: int) -> str:
    return str(tx.value("SELECT name FROM rooms WHERE id = :room", room=room_id))


def deleted(tx: Transaction, room_id: int) -> int:
    """Returns how many messages have ever been deleted from the room."""
    return tx.value("SELECT deleted FROM rooms WHERE id = :room", room=room_id) or 0


def summaries(tx: Transaction) -> list[RoomSummary]:
    rows = tx.rows(
        """SELECT r.name,
                  (SELECT count(*) FROM agents WHERE room_id = r.id AND joined AND NOT is_operator),
                  (SELECT CAST(coalesce(sum(total), 0) AS BIGINT) FROM agents a
                   JOIN tallies t ON t.agent_id = a.id AND t.name = 'unread'
                   WHERE a.room_id = r.id AND a.is_operator),
                  (SELECT at FROM messages WHERE room_id = r.id ORDER BY id DESC LIMIT 1)
           FROM rooms r ORDER BY r.key"""
    )
    return [RoomSummary(*row) for row in rows]
