"""An agent's own row: its name, profile and status, and the log lines that mark its comings."""

import json

from morse_core import names
from morse_core.errors import InputError
from morse_core.model import Status
from morse_core.settings import DEFAULT_OPERATOR, Profile
from morse_core.store import counters, messages
from morse_core.store.transaction import Row, Transaction


def find(tx: Transaction, room_id: int, name: str) -> Row | None:
    return tx.row("SELECT * FROM agents WHERE room_id = ? AND key = ?", room_id, names.key(name))


def get(tx: Transaction, agent_id: int) -> Row:
    return tx.rows("SELECT * FROM agents WHERE id = ?", agent_id)[0]


def ensure(tx: Transaction, room_id: int, name: str, *, is_operator: bool = False) -> Row:
    """The agent's row. A new one is off the roster until the agent arrives."""
    found = find(tx, room_id, name)
    if is_operator and not (found and found["is_operator"]):
        found = _seat_the_person(tx, room_id, name, found)
    return (
        found
        or tx.rows(
            "INSERT INTO agents (room_id, key, name, is_operator) VALUES (?, ?, ?, ?) RETURNING *",
            *(room_id, names.key(name), name, is_operator),
        )[0]
    )


def arrive(tx: Transaction, agent: Row) -> None:
    if not agent["present"]:
        tx.execute("UPDATE agents SET joined = 1, present = 1 WHERE id = ?", agent["id"])
        _announce(tx, agent, "is back" if agent["joined"] else "joined")


def depart(tx: Transaction, agent: Row, how: str) -> None:
    if agent["present"]:
        tx.execute("UPDATE agents SET present = 0, by_command = 0 WHERE id = ?", agent["id"])
        _announce(tx, agent, how)


def set_profile(tx: Transaction, agent: Row, profile: Profile) -> None:
    skills = None if profile.skills is None else json.dumps(profile.skills)
    given = {**profile._asdict(), "skills": skills}
    for column, value in given.items():
        if value is not None and value != agent[column]:
            tx.execute(f"UPDATE agents SET {column} = ? WHERE id = ?", value, agent["id"])
            revise(tx, agent)


def set_status(tx: Transaction, agent: Row, status: Status, note: str | None) -> None:
    tx.execute("UPDATE agents SET status = ?, note = ? WHERE id = ?", status, note, agent["id"])
    revise(tx, agent)


def revise(tx: Transaction, agent: Row) -> None:
    """Marks a change that the other agents will be told of."""
    revision = tx.value(
        "UPDATE rooms SET revision = revision + 1 WHERE id = ? RETURNING revision", agent["room_id"]
    )
    tx.execute("UPDATE agents SET revision = ? WHERE id = ?", revision, agent["id"])


def _seat_the_person(tx: Transaction, room_id: int, name: str, namesake: Row | None) -> Row | None:
    """A person who is new here takes over what was written ahead: to them, else to `operator`."""
    if namesake and namesake["joined"]:
        raise InputError(f"MORSE_OPERATOR is '{name}', which is an agent's name. Choose another.")
    return tx.row(
        """UPDATE agents SET key = ?, name = ?, is_operator = 1
           WHERE room_id = ? AND key = ? AND NOT joined RETURNING *""",
        *(names.key(name), name, room_id, namesake["key"] if namesake else DEFAULT_OPERATOR),
    )


def _announce(tx: Transaction, agent: Row, what: str) -> None:
    revise(tx, agent)
    if not agent["is_operator"]:  # a person opening and closing a window is not news
        messages.insert(tx, agent, "system", f"{agent['name']} {what}")
        counters.count(tx, agent["id"], "presence_lines")
