"""Senders and threads that an agent does not want to be told about, for a while."""

from morse_core import names
from morse_core.model import Mute
from morse_core.rules import attention
from morse_core.store import agents, handovers
from morse_core.store.transaction import Transaction


def active(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    rows = tx.rows(
        """SELECT sender_id, thread, min(until_at - ?, steady - ?) AS seconds_left FROM mutes
           WHERE agent_id = ? AND seconds_left > 0""",
        *(tx.now.wall, tx.now.steady, agent_id),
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
        """DELETE FROM mutes WHERE agent_id = ?
           AND ((sender_id IS ? AND thread IS ?) OR until_at <= ?)""",
        *(agent_id, sender_id, thread, tx.now.wall),
    )
    if seconds:
        tx.execute(
            "INSERT INTO mutes VALUES (?, ?, ?, ?, ?)",
            *(agent_id, sender_id, thread, tx.now.wall + seconds, tx.now.steady + seconds),
        )
    handovers.ring(tx, agent_id)
