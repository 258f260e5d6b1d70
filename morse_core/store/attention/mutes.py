"""Keeps the senders and threads that an agent does not want to be told about, for a while."""

from morse_core import names
from morse_core.rules import attention
from morse_core.store.mail import handovers
from morse_core.store.members import agents
from morse_core.store.transaction import Transaction
from morse_core.types.mail import Mute

_ALL = "SELECT sender_id, thread, until_at, steady FROM mutes WHERE agent_id = :agent"


def prefetch(tx: Transaction, agent_id: int) -> None:
    tx.prefetch(_ALL, agent=agent_id)


def active(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    return [mute for mute in _all(tx, agent_id) if mute.seconds_left > 0]


def in_force(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    """Returns the active mutes, and frees the mail that was set aside for any that has ended."""
    found = _all(tx, agent_id)
    remaining = [mute for mute in found if mute.seconds_left > 0]
    if len(remaining) < len(found):
        _forget_ended(tx, agent_id, remaining)
    return remaining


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
    """Sets or replaces a mute. With 0 seconds, it lifts the mute."""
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
    _forget_ended(tx, agent_id, active(tx, agent_id))
    handovers.ring(tx, agent_id)


def _all(tx: Transaction, agent_id: int) -> list[attention.ActiveMute]:
    return [
        attention.ActiveMute(sender, thread, min(until_at - tx.now.wall, steady - tx.now.steady))
        for sender, thread, until_at, steady in tx.rows(_ALL, agent=agent_id)
    ]


def _forget_ended(tx: Transaction, agent_id: int, remaining: list[attention.ActiveMute]) -> None:
    """Deletes the mutes that have ended, and frees the mail that no remaining mute covers.

    This reads all the mail that was set aside, so it runs only when a mute is set or ends.
    """
    tx.execute(
        "DELETE FROM mutes WHERE agent_id = :agent AND (until_at <= :now OR steady <= :steady)",
        now=tx.now.wall,
        steady=tx.now.steady,
        agent=agent_id,
    )
    set_aside = tx.rows(
        f"""SELECT message_id, sender_id, thread FROM deliveries {tx.using("deliveries_to_tell")}
            WHERE agent_id = :agent AND read_at IS NULL AND announced = FALSE AND muted = TRUE""",
        agent=agent_id,
    )
    freed = [
        message_id
        for message_id, sender, thread in set_aside
        if not attention.mute_left(remaining, sender, thread)
    ]
    if freed:
        handovers.update(tx, agent_id, freed, "muted = FALSE")
