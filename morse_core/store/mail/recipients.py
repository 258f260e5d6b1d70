"""Gathers what filing must know of a message's recipients, in two queries however many they are."""

from typing import NamedTuple

from morse_core.rules import attention
from morse_core.store.members import roster
from morse_core.store.transaction import Row, Transaction


class Recipient(NamedTuple):
    agent: Row
    is_online: bool
    has_mutes: bool
    has_written_unseen: bool
    """Whether the sender has mail from this recipient that it has neither read nor had quoted."""
    was_asked_lately: bool
    """Whether the sender has an open ask to this recipient from the last minute."""
    duplicate_of: int | None
    """The id of the first message that the new message repeats."""


def describe(tx: Transaction, sender: Row, agents: list[Row], message_id: int) -> list[Recipient]:
    """Returns the facts about each agent, for a message that has its row but no deliveries yet."""
    sql = f"""
        SELECT a.id, (SELECT 1 FROM mutes WHERE agent_id = a.id LIMIT 1) AS has_mutes,
               (SELECT 1 FROM deliveries {tx.using("deliveries_unseen")}
                WHERE agent_id = :sender AND sender_id = a.id AND read_at IS NULL AND NOT inlined
                LIMIT 1) AS has_written_unseen,
               (SELECT steady {open_asks(tx, ":sender", "a.id")}
                ORDER BY message_id DESC LIMIT 1) AS asked_at,
               coalesce(d.copy_of, m.id) AS original, d.steady,
               d.read_at IS NULL AND NOT d.announced AS waiting,
               NOT d.is_ask AND coalesce(copy.parent, 0) IN (coalesce(m.parent, 0), m.id)
                   AND coalesce(m.subject, '') = coalesce(copy.subject, '')
                   AND m.person = copy.person AND m.length = copy.length
                   AND m.body = copy.body AS same_words
        FROM messages copy CROSS JOIN agents a
        LEFT JOIN last_words w ON w.sender_id = :sender AND w.agent_id = a.id
        LEFT JOIN messages m ON m.id = w.message_id
        LEFT JOIN deliveries d ON d.message_id = m.id AND d.agent_id = a.id
        WHERE copy.id = :message AND a.id {tx.among(":agents")}"""
    values = {
        "room": sender["room_id"],
        "sender": sender["id"],
        "message": message_id,
        "agents": tx.array(agent["id"] for agent in agents),
    }
    tx.prefetch(sql, **values)
    presences = roster.presences(tx, agents)
    facts = {row["id"]: row for row in tx.rows(sql, **values)}
    return [
        _recipient(tx, agent, facts[agent["id"]], is_online=presence != "offline")
        for agent, presence in zip(agents, presences, strict=True)
    ]


def open_asks(tx: Transaction, asker: str, asked: str) -> str:
    """Returns the FROM and WHERE for the open asks between two ids, given as SQL, in `:room`."""
    return f"""FROM deliveries {tx.using("deliveries_open_asks")}
               WHERE room_id = :room AND agent_id = {asked} AND sender_id = {asker}
                 AND is_ask AND replied_at IS NULL"""


def is_recent(tx: Transaction, asked_at: float | None) -> bool:
    return asked_at is not None and tx.now.since(asked_at) < attention.WINDOW


def _recipient(tx: Transaction, agent: Row, facts: Row, *, is_online: bool) -> Recipient:
    is_duplicate = facts["steady"] is not None and attention.is_duplicate(
        same_words=facts["same_words"],
        previous_age=tx.now.since(facts["steady"]),
        previous_waiting=facts["waiting"],
    )
    return Recipient(
        agent,
        is_online=is_online,
        has_mutes=bool(facts["has_mutes"]),
        has_written_unseen=bool(facts["has_written_unseen"]),
        was_asked_lately=is_recent(tx, facts["asked_at"]),
        duplicate_of=facts["original"] if is_duplicate else None,
    )
