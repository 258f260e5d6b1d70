"""Keeps the rows of a room's people. `names.is_operator` says which names mean a person."""

from morse_core import names
from morse_core.errors import InputError
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Transaction
from morse_core.types.overview import LeftOff


def ensure(tx: Transaction, room_id: int, name: str) -> Row:
    """Returns the person's row, made if need be.

    A person who is new here takes over the mail that waits for their name, or for `operator`.
    """
    found = agents.find(tx, room_id, name)
    if found and found["is_operator"]:
        return found
    if found and found["joined"]:
        raise InputError(f"MORSE_OPERATOR is '{name}', which is an agent's name. Choose another.")
    return tx.row(
        """UPDATE agents SET key = :key, name = :name, is_operator = TRUE
           WHERE room_id = :room AND key = :waiting AND NOT joined RETURNING *""",
        key=names.key(name),
        name=name,
        room=room_id,
        waiting=found["key"] if found else names.DEFAULT_OPERATOR,
    ) or agents.ensure(tx, room_id, name, is_operator=True)


def addressed(tx: Transaction, room_id: int, operator: str) -> Row:
    """Returns the person who gets mail for `operator`, the name that the sender knows them by.

    A sender with no MORSE_OPERATOR knows no name, so the person who was seen last is meant.
    """
    sql = """SELECT * FROM agents WHERE room_id = :room AND is_operator
             ORDER BY seen_at DESC, key LIMIT 1"""
    latest = tx.row(sql, room=room_id) if names.key(operator) == names.DEFAULT_OPERATOR else None
    return latest or ensure(tx, room_id, operator)


def left_off(tx: Transaction, room_id: int, name: str) -> LeftOff:
    """Returns the message at which the person stopped reading, and when."""
    person = agents.find(tx, room_id, name)
    return LeftOff(person["left_off"], person["left_off_at"]) if person else LeftOff()


def mark_left_off(tx: Transaction, person: Row, message_id: int) -> None:
    sql = "UPDATE agents SET left_off = :message, left_off_at = :now WHERE id = :agent"
    tx.execute(sql, message=message_id, now=tx.now.wall, agent=person["id"])


def join(tx: Transaction, person: Row) -> None:
    """Puts the person on the roster, with no log line: opening a window is not news."""
    if not person["joined"]:
        tx.execute("UPDATE agents SET joined = TRUE WHERE id = :agent", agent=person["id"])
        agents.revise(tx, person)
