"""Deletes messages and agents, in batches so short that live agents hardly wait for the lock."""

import json

from morse_core import names
from morse_core.rules import attention
from morse_core.store.mail import handovers, words
from morse_core.store.members import agents, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import code

_BATCH_MESSAGES = 500
# Deleting writes about twice the text to the log, for which a nearly full disk must have room.
_BATCH_CHARACTERS = 250_000


def _old_and_finished(m: str) -> str:
    return f"""{m}.at < :cutoff AND NOT EXISTS (
        SELECT 1 FROM deliveries WHERE message_id = {m}.id
        AND (read_at IS NULL OR session_id IS NOT NULL OR (is_ask AND replied_at IS NULL)))"""


def _deletable(cutoff: float | None) -> str:
    """Returns the SQL condition for the messages to delete, which is all with no `cutoff`.

    A thread's first message stays for as long as anything else on the thread does. A task with
    unlanded commits stays too, since `land` needs it to refuse work that would bring them.
    """
    if cutoff is None:
        return "m.room_id = :room"
    return f"""m.room_id = :room AND {_old_and_finished("m")}
        AND NOT EXISTS (SELECT 1 FROM messages later WHERE later.parent = m.id
                        AND NOT ({_old_and_finished("later")}))
        AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = m.thread
                        AND (NOT finished OR {code.AWAITS_REVIEW}))
        AND NOT EXISTS (SELECT 1 FROM tasks WHERE id = m.id AND {code.HAS_UNLANDED_COMMITS})
        AND m.id NOT IN (SELECT thread FROM parks WHERE thread IS NOT NULL)"""


def count(tx: Transaction, room_id: int, cutoff: float | None) -> tuple[int, int]:
    """Returns how many messages would be deleted, and their highest id. No `cutoff` means all."""
    found = tx.rows(
        f"SELECT count(*), coalesce(max(id), 0) FROM messages m WHERE {_deletable(cutoff)}",
        room=room_id,
        cutoff=cutoff,
    )[0]
    return found[0], found[1]


def delete_batch(tx: Transaction, room_id: int, cutoff: float | None, up_to: int) -> list[int]:
    """Deletes a batch of messages, and returns their ids.

    The newest go first, so that no reply outlives its thread if the work is cut short.
    """
    ids, size = [], 0
    for message_id, length in tx.rows(
        f"""SELECT id, length FROM messages m {tx.using("messages_by_room")}
            WHERE id <= :up_to AND {_deletable(cutoff)} ORDER BY id DESC LIMIT {_BATCH_MESSAGES}""",
        room=room_id,
        cutoff=cutoff,
        up_to=up_to,
    ):
        ids.append(message_id)
        if (size := size + length) > _BATCH_CHARACTERS:
            break
    if ids:
        _delete(tx, room_id, ids)
    return ids


def retirable(tx: Transaction, room_id: int, cutoff: float) -> list[Row]:
    """Returns the offline agents that were last seen before `cutoff` and have no stop or own mail.

    Mail to everyone does not count, or one broadcast would keep every absent agent for ever.
    """
    inactive = tx.rows(
        f"""SELECT * FROM agents a WHERE room_id = :room AND joined AND NOT is_operator
            AND seen_at < :cutoff AND stop IS NULL AND NOT EXISTS (
                SELECT 1 FROM deliveries {tx.using("deliveries_unread")} CROSS JOIN messages m
                WHERE agent_id = a.id AND read_at IS NULL AND m.id = message_id
                  AND m.recipients != :everyone)
            ORDER BY key""",
        room=room_id,
        cutoff=cutoff,
        everyone=names.EVERYONE,
    )
    return [agent for agent in inactive if roster.presence(tx, agent) == "offline"]


def retire(tx: Transaction, agent: Row) -> None:
    """Takes an agent off the roster. Its row stays, for the history and the counters."""
    agents.depart(tx, agent, "was retired")
    tx.execute(
        """UPDATE agents SET joined = FALSE, status = 'idle', note = NULL, stop = NULL,
                             stop_note = NULL, problem = NULL WHERE id = :agent""",
        agent=agent["id"],
    )


def removable(tx: Transaction, room_id: int) -> list[Row]:
    """Returns the agents that a reset removes: those with no session and no stop.

    A stopped agent stays, since it would otherwise come back with its stop lifted.
    """
    return tx.rows(
        """SELECT * FROM agents a WHERE room_id = :room AND stop IS NULL
           AND NOT EXISTS (SELECT 1 FROM sessions WHERE agent_id = a.id) ORDER BY key""",
        room=room_id,
    )


def clear(tx: Transaction, room_id: int) -> int:
    """Empties the room, as the last step of a reset. Returns how many messages it deleted.

    Live processes keep their sessions. Every name keeps its recent notice times, so that a reset
    does not lift the ceiling.
    """
    deleted = 0
    while ids := delete_batch(tx, room_id, None, count(tx, room_id, None)[1]):
        deleted += len(ids)
    everyone = tx.column("SELECT id FROM agents WHERE room_id = :room", room=room_id)
    for agent_id in everyone:
        tx.execute("DELETE FROM tallies WHERE agent_id = :agent", agent=agent_id)
        tx.execute("DELETE FROM mutes WHERE agent_id = :agent", agent=agent_id)
        tx.execute("DELETE FROM last_words WHERE sender_id = :agent", agent=agent_id)
        tx.execute("DELETE FROM status_changes WHERE agent_id = :agent", agent=agent_id)
        tx.execute("DELETE FROM usage WHERE agent_id = :agent", agent=agent_id)
        tx.execute("UPDATE agents SET last_said = NULL WHERE id = :agent", agent=agent_id)
        handovers.ring(tx, agent_id)
    for agent in removable(tx, room_id):
        tx.execute("DELETE FROM agents WHERE id = :agent", agent=agent["id"])
        if attention.in_window(json.loads(agent["notices"]), tx.now):
            blank = agents.ensure(tx, room_id, agent["name"], is_operator=agent["is_operator"])
            tx.execute(
                "UPDATE agents SET notices = :notices WHERE id = :blank",
                notices=agent["notices"],
                blank=blank["id"],
            )
    for table in ("pulse", "ask_rates", "dismissals", "edits", "conflicts", "changes"):
        tx.execute(f"DELETE FROM {table} WHERE room_id = :room", room=room_id)
    if not tx.row("SELECT 1 FROM agents WHERE room_id = :room LIMIT 1", room=room_id):
        tx.execute("DELETE FROM rooms WHERE id = :room", room=room_id)
    return deleted


def _delete(tx: Transaction, room_id: int, ids: list[int]) -> None:
    chosen, listed = tx.among(":ids"), tx.array(ids)
    for agent_id, verdict, total, unread in tx.rows(
        f"""SELECT +agent_id, verdict || '', count(*), count(*) - count(read_at) FROM deliveries
            WHERE message_id {chosen} GROUP BY 1, 2""",
        ids=listed,
    ):
        tx.execute(
            """UPDATE tallies SET pruned = pruned + CASE name WHEN 'unread' THEN 0 ELSE :total END,
                                  total = total - CASE name WHEN 'unread' THEN :unread ELSE 0 END
               WHERE agent_id = :agent AND name IN ('deliveries', 'unread', :verdict)""",
            total=total,
            unread=unread,
            agent=agent_id,
            verdict=verdict,
        )
    for message_id in reversed(ids):
        text = tx.rows(
            "SELECT subject, body FROM messages WHERE id = :message", message=message_id
        )[0]
        tx.search.remove(tx, message_id, room_id, words.words(*text))
    tx.execute(f"DELETE FROM deliveries WHERE message_id {chosen}", ids=listed)
    tx.execute(f"DELETE FROM thread_members WHERE thread {chosen}", ids=listed)
    tx.execute(f"DELETE FROM task_waits WHERE task_id {chosen}", ids=listed)
    tx.execute(f"DELETE FROM tasks WHERE id {chosen}", ids=listed)
    tx.execute(f"DELETE FROM messages WHERE id {chosen}", ids=listed)
    tx.execute(
        "UPDATE rooms SET deleted = deleted + :deleted WHERE id = :room",
        deleted=len(ids),
        room=room_id,
    )
