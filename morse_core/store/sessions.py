"""Live processes: taking a seat in a room, giving it up, and clearing up after the dead."""

import os
from typing import Literal, NamedTuple

from morse_core import names
from morse_core.errors import NameTakenError
from morse_core.store import agents, handovers, roster
from morse_core.store.sqlite import doorbell
from morse_core.store.transaction import Row, Transaction

SessionKind = Literal["holder", "command", "waker", "dashboard", "follower"]


class Session(NamedTuple):
    kind: SessionKind
    token: str
    started: float


def is_open(tx: Transaction, session: Session) -> bool:
    return tx.row("SELECT 1 FROM sessions WHERE token = ?", session.token) is not None


def begin(tx: Transaction, session: Session, agent: Row | None) -> None:
    if agent and session.kind == "holder":
        check_name_is_free(tx, agent)
        tx.execute("UPDATE agents SET by_command = 0 WHERE id = ?", agent["id"])
    tx.execute(
        "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)",
        *(session.token, session.kind, agent and agent["room_id"], agent and agent["id"]),
        *(os.getpid(), session.started),
    )


def end(tx: Transaction, token: str, how: str = "left") -> None:
    """Whatever the session still held provisionally is offered again."""
    agent_id = tx.value("DELETE FROM sessions WHERE token = ? RETURNING agent_id", token)
    if agent_id:
        tx.execute("DELETE FROM parks WHERE agent_id = ? AND token = ?", agent_id, token)
        handovers.give_back(tx, agent_id, token)
        depart_if_offline(tx, agent_id, how)


def stop_commanding(tx: Transaction, agent: Row) -> None:
    tx.execute("UPDATE agents SET by_command = 0 WHERE id = ?", agent["id"])
    depart_if_offline(tx, agent["id"], "left")


def depart_if_offline(tx: Transaction, agent_id: int, how: str) -> None:
    agent = agents.get(tx, agent_id)
    if roster.presence(tx, agent) == "offline":
        agents.depart(tx, agent, how)
        # A waker shows that the harness lives on. It will not say again that it is idle.
        if agent["idle"] and not _live(tx, agent, "waker"):
            tx.execute("UPDATE agents SET idle = 0 WHERE id = ?", agent_id)


def holder(tx: Transaction, agent: Row) -> Row | None:
    return _live(tx, agent, "holder")


def check_name_is_free(tx: Transaction, agent: Row) -> None:
    if agent["is_operator"]:
        raise names.persons_name(agent["name"])
    if other := holder(tx, agent):
        raise name_taken(agent["name"], other["pid"], agent["harness"])


def name_taken(name: str, pid: int, harness: str | None = None) -> NameTakenError:
    under = f", under {harness}" if harness else ""
    return NameTakenError(
        f"The name '{name}' is held by a live process (pid {pid}{under}). "
        "Use another name, or end that process."
    )


def bury_own(tx: Transaction, agent_id: int, own_token: str | None) -> bool:
    """Ends an agent's dead sessions, so that what they held is offered again.

    Returns whether the caller's own is among the rest.
    """
    found = tx.rows("SELECT * FROM sessions WHERE agent_id = ?", agent_id)
    others = [session for session in found if session["token"] != own_token]
    _bury(tx, others)
    return len(others) < len(found)


def sweep(tx: Transaction, room_id: int) -> None:
    """Records the departures that nobody was there to record."""
    _bury(tx, tx.rows("SELECT * FROM sessions WHERE coalesce(room_id, ?1) = ?1", room_id))
    for agent_id in tx.column(
        "SELECT id FROM agents WHERE room_id = ? AND by_command AND abs(? - seen_at) >= ?",
        *(room_id, tx.now.wall, roster.COMMAND_PRESENCE_SECONDS),
    ):
        depart_if_offline(tx, agent_id, "went quiet")


def _live(tx: Transaction, agent: Row, kind: SessionKind) -> Row | None:
    found = tx.rows("SELECT * FROM sessions WHERE agent_id = ? AND kind = ?", agent["id"], kind)
    return next(filter(tx.is_alive, found), None)


def _bury(tx: Transaction, sessions: list[Row]) -> None:
    dead = [session["token"] for session in sessions if not tx.is_alive(session)]
    for token in dead:
        end(tx, token, "went offline")
        doorbell.remove(tx.bells, token)
