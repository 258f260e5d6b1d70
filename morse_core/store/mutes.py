"""Senders and threads that an agent does not want to be told about, for a while."""

from morse_core import names
from morse_core.model import Mute
from morse_core.rules import attention
from morse_core.store import agents, handovers
from morse_core.store.transaction import Transaction

_SECONDS_LEFT = "min(until_at - :now, steady - :steady)"


def active(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    return [mute for mute in _all(tx, agent_id) if mute.seconds_left > 0]


def in_force(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    """As `active`, and it frees the mail that was set aside for mutes that have ended."""
    found = _all(tx, agent_id)
    if any(mute.seconds_left <= 0 for mute in found):
        _forget_ended(tx, agent_id)
    return [mute for mute in found if mute.seconds_left > 0]


def listed(tx: Transaction, agent_id: int) -> list[Mute]:
    return [
        Mute(
            sender=agents.get(tx, mute.sender)["name"] if mute.sender else None,
            thread_id=names.thread_id(mute.thread) if mute.thread else None,
            minutes=mute.seconds_left / 60,
        )
        for mute in active(tx, agent_id)
    ]


def put(
    tx: Transaction, agent_id: int, sender_id: int | None, thread: int | None, seconds: float
) -> None:
    tx.execute(
        "DELETE FROM mutes WHERE agent_id = :agent AND sender_id IS :sender AND thread IS :thread",
        agent=agent_id,
        sender=sender_id,
        thread=thread,
    )
    if seconds:
        tx.execute(
            """INSERT INTO mutes (agent_id, sender_id, thread, until_at, steady)
               VALUES (:agent, :sender, :thread, :until_at, :until_steady)""",
            agent=agent_id,
            sender=sender_id,
            thread=thread,
            until_at=tx.now.wall + seconds,
            until_steady=tx.now.steady + seconds,
        )
    _forget_ended(tx, agent_id)
    handovers.ring(tx, agent_id)


def _all(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    rows = tx.rows(
        f"SELECT sender_id, thread, {_SECONDS_LEFT} FROM mutes WHERE agent_id = :agent",
        now=tx.now.wall,
        steady=tx.now.steady,
        agent=agent_id,
    )
    return [attention.ActiveMute(*row) for row in rows]


def _forget_ended(tx: Transaction, agent_id: int) -> None:
    tx.execute(
        f"DELETE FROM mutes WHERE agent_id = :agent AND {_SECONDS_LEFT} <= 0",
        now=tx.now.wall,
        steady=tx.now.steady,
        agent=agent_id,
    )
    tx.execute(
        """UPDATE deliveries INDEXED BY deliveries_to_tell SET muted = 0
           WHERE agent_id = :agent AND read_at IS NULL AND announced = 0 AND muted = 1
             AND NOT EXISTS (SELECT 1 FROM mutes m WHERE m.agent_id = :agent
                 AND coalesce(m.sender_id, deliveries.sender_id) = deliveries.sender_id
                 AND coalesce(m.thread, deliveries.thread) = deliveries.thread)""",
        agent=agent_id,
    )
