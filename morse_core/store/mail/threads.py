"""Keeps who is on each thread as mail is filed, so that no reply has to read a whole thread."""

from morse_core.store.transaction import Row, Transaction


def note_reply(
    tx: Transaction, thread: int, message_id: int, sender: Row, recipients: list[Row]
) -> None:
    tx.execute(
        """INSERT INTO thread_members (thread, agent_id, wrote) VALUES (:thread, :sender, :message)
           ON CONFLICT (thread, agent_id) DO UPDATE SET wrote = :message""",
        thread=thread,
        sender=sender["id"],
        message=message_id,
    )
    for recipient in {agent["id"] for agent in recipients} - {sender["id"]}:
        tx.execute(
            """INSERT INTO thread_members (thread, agent_id, heard_from)
               VALUES (:thread, :recipient, :sender)
               ON CONFLICT (thread, agent_id) DO UPDATE SET heard_from = :sender""",
            thread=thread,
            recipient=recipient,
            sender=sender["id"],
        )


def reply_recipients(tx: Transaction, thread: int, writer_id: int) -> list[int]:
    """Returns the ids of the recipients of a reply that names nobody.

    That is the asker if the writer owes an answer, else whoever last wrote to the writer, else
    whoever wrote last. If nobody else has written, it is everyone that the writer wrote to.
    """
    first = "SELECT sender_id FROM deliveries WHERE message_id = :thread AND agent_id = :me"
    members = "FROM thread_members WHERE thread = :thread"
    for sql in (
        f"{first} AND is_ask AND replied_at IS NULL",
        f"SELECT heard_from {members} AND agent_id = :me AND heard_from IS NOT NULL",
        f"{first} AND sender_id != :me",
        f"""SELECT agent_id {members} AND agent_id != :me AND wrote IS NOT NULL
            ORDER BY wrote DESC LIMIT 1""",
        "SELECT sender_id FROM messages WHERE id = :thread AND sender_id != :me",
        f"""SELECT agent_id FROM deliveries WHERE message_id = :thread AND +agent_id != :me
            UNION SELECT agent_id {members} AND agent_id != :me ORDER BY 1""",
    ):
        if found := tx.column(sql, thread=thread, me=writer_id):
            return found
    return []


def latest_by(tx: Transaction, thread: int, agent_id: int) -> int | None:
    """Returns the id of the agent's last message on the thread, or `None`."""
    found: int | None = tx.value(
        """SELECT coalesce(
               (SELECT wrote FROM thread_members WHERE thread = :thread AND agent_id = :agent),
               (SELECT id FROM messages WHERE id = :thread AND sender_id = :agent))""",
        thread=thread,
        agent=agent_id,
    )
    return found


def writers(tx: Transaction, thread: int) -> list[str]:
    """Returns the names of everyone who has replied on the thread."""
    return tx.column(
        """SELECT name FROM thread_members CROSS JOIN agents
           WHERE thread = :thread AND id = agent_id AND wrote IS NOT NULL ORDER BY key""",
        thread=thread,
    )
