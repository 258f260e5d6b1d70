"""Which row is the person's. `names.is_operator` says which names mean them."""

from morse_core import names
from morse_core.errors import InputError
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Transaction
from morse_core.types.overview import LeftOff


def ensure(tx: Transaction, room_id: int, name: str) -> Row:
    """A person who is new here takes over the mail that waits for their name, or for `operator`."""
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
    """Who gets mail for the person, given the name by which the sender knows them.

    A sender with no MORSE_OPERATOR does not know it, so the room's latest person is meant.
    """
    sql = """SELECT * FROM agents WHERE room_id = :room AND is_operator
             ORDER BY seen_at DESC, key LIMIT 1"""
    latest = tx.row(sql, room=room_id) if names.key(operator) == names.DEFAULT_OPERATOR else None
    return latest or ensure(tx, room_id, operator)


def left_off(tx: Transaction, room_id: int, name: str) -> LeftOff:
    person = agents.find(tx, room_id, name)
    return LeftOff(person["left_off"], person["left_off_at"]) if person else LeftOff()


def mark_left_off(tx: Transaction, person: Row, message_id: int) -> None:
    sql = "UPDATE agents SET left_off = :message, left_off_at = :now WHERE id = :agent"
    tx.execute(sql, message=message_id, now=tx.now.wall, agent=person["id"])


def join(tx: Transaction, person: Row) -> None:
    """Puts them on the roster, with no log line: opening a window is not news."""
    if not person["joined"]:
        tx.execute("UPDATE agents SET joined = TRUE WHERE id = :agent", agent=person["id"])
        agents.revise(tx, person)
