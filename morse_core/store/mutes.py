"""Senders and threads that an agent does not want to be told about, for a while."""

from morse_core import names
from morse_core.model import Mute
from morse_core.rules import attention
from morse_core.store import agents, handovers
from morse_core.store.transaction import Transaction


def active(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    rows = tx.rows(
        """SELECT sender_id, thread, min(until_at - :now, steady - :steady) AS seconds_left
           FROM mutes
           WHERE agent_id = :agent AND seconds_left > 0""",
        now=tx.now.wall,
        steady=tx.now.steady,
        agent=agent_id,
    )
    return [attention.ActiveMute(*row) for row in rows]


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
           AND ((sender_id IS :sender AND thread IS :thread) OR until_at <= :now)""",
        agent=agent_id,
        sender=sender_id,
        thread=thread,
        now=tx.now.wall,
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
    handovers.ring(tx, agent_id)
