"""Keeps an agent's name, profile and status, and logs its arrivals and departures."""

import json

from morse_core import names
from morse_core.store.attention import counters
from morse_core.store.mail import messages
from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import Profile, Status

_STATUS_CHANGES_KEPT = 100


def find(tx: Transaction, room_id: int, name: str) -> Row | None:
    sql = "SELECT * FROM agents WHERE room_id = :room AND key = :key"
    return tx.row(sql, room=room_id, key=names.key(name))


def get(tx: Transaction, agent_id: int) -> Row:
    return tx.rows("SELECT * FROM agents WHERE id = :agent", agent=agent_id)[0]


def ensure(tx: Transaction, room_id: int, name: str, *, is_operator: bool = False) -> Row:
    """Returns the agent's row, made if need be. A new row is off the roster until `arrive`."""
    if found := find(tx, room_id, name):
        return found
    return tx.rows(
        """INSERT INTO agents (room_id, key, name, is_operator)
           VALUES (:room, :key, :name, :is_operator) RETURNING *""",
        room=room_id,
        key=names.key(name),
        name=name,
        is_operator=is_operator,
    )[0]


def update(tx: Transaction, agent: Row, **columns: object) -> Row:
    """Sets these columns of the agent's row, and returns the row."""
    assignments = ", ".join(f"{column} = :{column}" for column in columns)
    sql = f"UPDATE agents SET {assignments} WHERE id = :agent RETURNING *"
    return tx.rows(sql, agent=agent["id"], **columns)[0]


def arrive(tx: Transaction, agent: Row) -> None:
    if not agent["present"]:
        sql = "UPDATE agents SET joined = TRUE, present = TRUE, departure = NULL WHERE id = :agent"
        tx.execute(sql, agent=agent["id"])
        _log_presence(tx, agent, "is back" if agent["joined"] else "joined")


def depart(tx: Transaction, agent: Row, how: str) -> None:
    if agent["present"]:
        # A permission prompt makes an agent that uses commands go quiet, so that keeps its problem.
        tx.execute(
            """UPDATE agents SET present = FALSE, by_command = FALSE, departure = :how,
                   problem = CASE WHEN :how = 'went quiet' THEN problem END,
                   retry_at = CASE WHEN :how = 'went quiet' THEN retry_at END,
                   crashed = :how = 'went offline' AND (crashed OR turn_at IS NOT NULL)
               WHERE id = :agent""",
            how=how,
            agent=agent["id"],
        )
        _log_presence(tx, agent, how)


def set_profile(tx: Transaction, agent: Row, profile: Profile) -> None:
    skills = None if profile.skills is None else json.dumps(profile.skills)
    given = {**profile._asdict(), "skills": skills}
    for column, value in given.items():
        if value is not None and value != agent[column]:
            sql = f"UPDATE agents SET {column} = :value WHERE id = :agent"
            tx.execute(sql, value=value, agent=agent["id"])
            revise(tx, agent)


def set_status(tx: Transaction, agent: Row, status: Status, note: str | None) -> None:
    if agent["observed"] and agent["turn_at"] is not None and status in ("idle", "done"):
        status = "working"  # morse keeps its status, and settles that when the turn ends
    if (status, note) == (agent["status"], agent["note"]):
        return
    values = {"status": status, "note": note, "now": tx.now.wall, "agent": agent["id"]}
    for sql in (
        "UPDATE agents SET status = :status, note = :note, status_at = :now WHERE id = :agent",
        """INSERT INTO status_changes (agent_id, at, status, note)
           VALUES (:agent, :now, :status, :note)""",
        f"""DELETE FROM status_changes WHERE agent_id = :agent AND id <= (
                SELECT id FROM status_changes WHERE agent_id = :agent
                ORDER BY id DESC LIMIT 1 OFFSET {_STATUS_CHANGES_KEPT})""",
    ):
        tx.execute(sql, **values)
    revise(tx, agent)


def revise(tx: Transaction, agent: Row) -> None:
    """Marks a change that the other agents will be told of."""
    revision = tx.value(
        "UPDATE rooms SET revision = revision + 1 WHERE id = :room RETURNING revision",
        room=agent["room_id"],
    )
    sql = "UPDATE agents SET revision = :revision WHERE id = :agent"
    tx.execute(sql, revision=revision, agent=agent["id"])


def _log_presence(tx: Transaction, agent: Row, what: str) -> None:
    revise(tx, agent)
    messages.insert(tx, agent, "system", f"{agent['name']} {what}")
    counters.count(tx, agent["id"], "presence_lines")
