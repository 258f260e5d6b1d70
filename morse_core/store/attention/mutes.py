"""Senders and threads that an agent does not want to be told about, for a while."""

from morse_core import names
from morse_core.rules import attention
from morse_core.store.mail import handovers
from morse_core.store.members import agents
from morse_core.store.transaction import Transaction
from morse_core.types.mail import Mute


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
        """DELETE FROM mutes WHERE agent_id = :agent
           AND coalesce(sender_id, 0) = :sender AND coalesce(thread, 0) = :thread""",
        agent=agent_id,
        sender=sender_id or 0,
        thread=thread or 0,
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
    sql = "SELECT sender_id, thread, until_at, steady FROM mutes WHERE agent_id = :agent"
    return [
        attention.ActiveMute(sender, thread, min(until_at - tx.now.wall, steady - tx.now.steady))
        for sender, thread, until_at, steady in tx.rows(sql, agent=agent_id)
    ]


def _forget_ended(tx: Transaction, agent_id: int) -> None:
    tx.execute(
        "DELETE FROM mutes WHERE agent_id = :agent AND (until_at <= :now OR steady <= :steady)",
        now=tx.now.wall,
        steady=tx.now.steady,
        agent=agent_id,
    )
    tx.execute(
        f"""UPDATE deliveries {tx.using("deliveries_to_tell")} SET muted = FALSE
           WHERE agent_id = :agent AND read_at IS NULL AND announced = FALSE AND muted = TRUE
             AND NOT EXISTS (SELECT 1 FROM mutes m WHERE m.agent_id = :agent
                 AND coalesce(m.sender_id, deliveries.sender_id) = deliveries.sender_id
                 AND coalesce(m.thread, deliveries.thread) = deliveries.thread)""",
        agent=agent_id,
    )
