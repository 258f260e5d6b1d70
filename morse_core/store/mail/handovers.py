"""Hands unread mail to its reader, and records whether it arrived."""

import dataclasses
from collections.abc import Container, Iterable, Mapping, Sequence

from morse_core.rules.paging import Page
from morse_core.store.mail import messages
from morse_core.store.transaction import Row, Transaction
from morse_core.types.mail import HandoverKey, Message

MARK_READ = """read_at = coalesce(read_at, :now),
               verdict = CASE verdict WHEN 'pending' THEN 'pulled' ELSE verdict END"""


def take(
    tx: Transaction,
    agent_id: int,
    handover: HandoverKey,
    *,
    first: int | None = None,
    ahead: Sequence[int] = (),
    leave: Container[int] = (),
) -> list[Message]:
    """Returns a page of the oldest unread mail, and marks it as provisionally read.

    `first` leads the page, and `leave` is left out. `ahead` is the mail that ended a park: if the
    page would lack any of it, it goes before the older mail.
    """
    lead = [first] if first else []
    if expected := lead or ahead:
        messages.prefetch(tx, expected[0])
    entries = _page(tx, agent_id, handover.size, lead, leave)
    fitted = {row[0] for _, copies in entries for row in copies}
    if not fitted.issuperset(ahead):
        entries = _page(tx, agent_id, handover.size, [*lead, *ahead], leave)
    if entries:
        hold(tx, agent_id, [row[0] for _, copies in entries for row in copies], handover)
    return [with_delivery_marks(message, copies) for message, copies in entries]


def hold(tx: Transaction, agent_id: int, message_ids: Sequence[int], handover: HandoverKey) -> None:
    """Marks these messages as read, provisionally, by one handover."""
    changes = f"{MARK_READ}, session_id = :session_id, handover = :handover"
    update(
        tx,
        agent_id,
        message_ids,
        changes,
        session_id=handover.session_id,
        handover=handover.number,
        now=tx.now.wall,
    )


def of_wake(agent_id: int) -> HandoverKey:
    """Returns the handover of an agent's wake, which outlives the process that made it."""
    return HandoverKey(f"wake {agent_id}", 0, None)


def settle_wake(tx: Transaction, agent: Row, *, arrived: bool) -> None:
    """Makes the read of the agent's last wake final, or offers its mail again."""
    if agent["woken_at"] is not None:
        settle(tx, agent["id"], of_wake(agent["id"]).session_id, {0: arrived})
        tx.execute("UPDATE agents SET woken_at = NULL WHERE id = :agent", agent=agent["id"])


def update(
    tx: Transaction, agent_id: int, message_ids: Sequence[int], changes: str, **values: object
) -> None:
    """Applies SQL assignments to the agent's deliveries of these messages.

    A single id, as on a wake, has its own query, because a list costs temporary tables.
    """
    if len(message_ids) == 1:
        which, values["id"] = "message_id = :id AND agent_id = :agent", message_ids[0]
    else:
        which = f"message_id {tx.among(':ids')} AND +agent_id = :agent"
        values["ids"] = tx.array(message_ids)
    tx.execute(f"UPDATE deliveries SET {changes} WHERE {which}", agent=agent_id, **values)


def mark_read(tx: Transaction, agent_id: int, message_ids: Iterable[int]) -> None:
    """Marks mail as read for good, when its reader has it already and need not confirm it."""
    for message_id in message_ids:
        where = "WHERE message_id = :message AND agent_id = :agent AND read_at IS NULL"
        if tx.row(f"SELECT 1 FROM deliveries {where}", message=message_id, agent=agent_id):
            tx.execute(
                f"UPDATE deliveries SET {MARK_READ} {where}",
                now=tx.now.wall,
                message=message_id,
                agent=agent_id,
            )


def mark_all_read(tx: Transaction, agent_id: int) -> int:
    return tx.rowcount(
        f"""UPDATE deliveries {tx.using("deliveries_unread")} SET {MARK_READ}
            WHERE agent_id = :agent AND read_at IS NULL""",
        now=tx.now.wall,
        agent=agent_id,
    )


def unread_from(tx: Transaction, agent_id: int) -> list[str]:
    """Returns the names of the senders of the mail that the agent has not seen."""
    return tx.column(
        f"""SELECT name FROM agents WHERE id IN (
               SELECT sender_id FROM deliveries {tx.using("deliveries_unseen")}
               WHERE agent_id = :agent AND read_at IS NULL AND NOT inlined) ORDER BY key""",
        agent=agent_id,
    )


def settle(tx: Transaction, agent_id: int, session_id: str, arrived: Mapping[int, bool]) -> None:
    """Makes final each handover that arrived, and gives back the mail of the others."""
    for number, did_arrive in arrived.items():
        if did_arrive:
            keep(tx, session_id, number)
        else:
            end_park(tx, agent_id, session_id, number)
            give_back(tx, agent_id, session_id, number)


def keep(tx: Transaction, session_id: str, number: int) -> None:
    """Makes a handover's provisional reads final."""
    tx.execute(
        """UPDATE deliveries SET session_id = NULL, handover = NULL
           WHERE session_id = :session_id AND handover = :handover""",
        session_id=session_id,
        handover=number,
    )


def give_back(tx: Transaction, agent_id: int, session_id: str, number: int | None = None) -> None:
    """Makes provisionally read mail unread again, which is the only way a receipt goes back.

    The mail also counts as unannounced again, unless a notice quoted it.
    """
    returned = tx.rowcount(
        """UPDATE deliveries SET read_at = NULL, replied_at = NULL, redelivered = TRUE,
               announced = inlined, muted = FALSE, session_id = NULL, handover = NULL
           WHERE session_id = :session_id AND handover = coalesce(:handover, handover)""",
        session_id=session_id,
        handover=number,
    )
    if returned:
        ring(tx, agent_id)


def flag_unread(tx: Transaction, agent_id: int) -> None:
    """Marks all the agent's unread mail as redelivered.

    A power cut may have lost the record that some of that mail was handed over.
    """
    tx.execute(
        f"""UPDATE deliveries {tx.using("deliveries_unread")} SET redelivered = TRUE
            WHERE agent_id = :agent AND read_at IS NULL""",
        agent=agent_id,
    )


def end_park(tx: Transaction, agent_id: int, session_id: str, number: int) -> None:
    tx.execute(
        """DELETE FROM parks
           WHERE agent_id = :agent AND session_id = :session_id AND handover = :handover""",
        agent=agent_id,
        session_id=session_id,
        handover=number,
    )
    ring(tx, agent_id)  # an older park may be next in line for what is left


def ring(tx: Transaction, agent_id: int) -> None:
    """Wakes each of the agent's parks after the commit, so that it checks for mail again."""
    tx.ring_selected("SELECT session_id FROM parks WHERE agent_id = :agent", agent=agent_id)


def _page(
    tx: Transaction, agent_id: int, size: int | None, lead: Sequence[int], leave: Container[int]
) -> list[tuple[Message, list[Row]]]:
    """Returns the messages that fit a page, each with the deliveries of its duplicates."""
    columns = "SELECT message_id, copy_of, inlined, redelivered, crossed FROM deliveries"
    by_id = f"{columns} WHERE message_id = :message AND agent_id = :agent"
    leading = dict.fromkeys(lead)
    unread = tx.batches(
        f"""{columns} {tx.using("deliveries_unread")}
            WHERE agent_id = :agent AND read_at IS NULL AND message_id > :after
            ORDER BY message_id""",
        agent=agent_id,
    )
    first = (tx.rows(by_id, message=number, agent=agent_id)[0] for number in leading)
    rest = (row for row in unread if row[0] not in leading and row[0] not in leave)
    return _fill(tx, Page(size), first, rest)


def _fill(tx: Transaction, page: Page, *sources: Iterable[Row]) -> list[tuple[Message, list[Row]]]:
    entries: dict[int, tuple[Message, list[Row]]] = {}
    for row in (row for source in sources for row in source):
        original = row["copy_of"] or row["message_id"]
        if original not in entries:
            message = page.fit(messages.load(tx, row["message_id"]))
            if message is None:
                break
            entries[original] = (message, [])
        entries[original][1].append(row)
    return list(entries.values())


def with_delivery_marks(message: Message, copies: list[Row]) -> Message:
    """Returns the message with what its deliveries, one for each duplicate, say of it."""
    inlined = any(row["inlined"] for row in copies)
    redelivered = any(row["redelivered"] for row in copies)
    crossed = messages.crossed(copies[-1])
    if len(copies) == 1 and not (inlined or redelivered or crossed):
        return message
    return dataclasses.replace(
        message, repeats=len(copies), inlined=inlined, redelivered=redelivered, crossed=crossed
    )
