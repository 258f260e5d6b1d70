"""Looks up messages and their receipts. Nothing here changes a receipt."""

import bisect
from collections.abc import Iterable
from typing import NamedTuple

from morse_core import limits, names
from morse_core.store.mail import messages, words
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Scan, Transaction
from morse_core.types.log import Filter, IdRange
from morse_core.types.mail import REASONS, Message, Receipt, State

_PAGE_CHARACTERS = 2_000_000


class Page(NamedTuple):
    ids: list[int]
    size: int
    """The characters in its bodies, or 0 if that is too few to be worth counting."""


def ids(tx: Transaction, room_id: int, chosen: Filter, span: IdRange) -> list[int]:
    """Returns the ids of the messages that match a filter, oldest first.

    It scans the narrowest index that applies, and tests those rows against the rest of the filter.
    """
    chosen = chosen._replace(query=limits.checked_query(chosen.query))
    agent = agents.find(tx, room_id, chosen.agent) if chosen.agent else None
    sender = agents.find(tx, room_id, chosen.sender) if chosen.sender else None
    after, since = span.after or 0, 0.0
    if chosen.within is not None:
        since = tx.now.wall - limits.checked_number("The age", chosen.within)
        after = max(after, last_before(tx, room_id, since))
    values = {
        **chosen._asdict(),
        "room": room_id,
        "agent": agent["id"] if agent else 0,
        "sender": sender["id"] if sender else 0,
        "since": since,
        "after": after,
        "before": limits.LARGEST_ID if span.before is None else span.before,
        "limit": span.limit,
    }
    if chosen.query is None:
        scans = _index_scans(tx, chosen)
    else:
        phrases, completions = words.phrases(chosen.query, unfinished=chosen.unfinished)
        if not phrases:
            return []
        scan, sought = tx.search.scan(tx, room_id, phrases, completions)
        scans, values = [scan], values | sought
    order = "DESC" if span.after is None else "ASC"
    found: set[int] = set()
    for source, key, condition in scans:
        sql = f"""SELECT DISTINCT {key} FROM {source}
                  WHERE {condition} AND {key} > :after AND {key} < :before {_filter_sql(chosen)}
                  ORDER BY {key} {order} LIMIT :limit"""
        found.update(tx.column(sql, **values))
    return sorted(sorted(found, reverse=span.after is None)[: span.limit])


def last_before(tx: Transaction, room_id: int, moment: float) -> int:
    """Returns an id above which the room's messages are all from `moment` or later.

    Ids rise with time, so it bisects.
    """
    sql = f"""SELECT at FROM messages {tx.using("messages_by_room")}
             WHERE room_id = :room AND id > :after ORDER BY id LIMIT 1"""

    def is_late_enough(after: int) -> bool:
        at = tx.value(sql, room=room_id, after=after)
        return at is None or at >= moment

    highest = tx.value("SELECT max(id) FROM messages") or 0
    return bisect.bisect_left(range(highest), True, key=is_late_enough)


def thread(tx: Transaction, room_id: int, thread_id: str) -> list[int]:
    number = names.thread_number(thread_id)
    messages.check_thread(tx, room_id, number)
    return ids(tx, room_id, Filter(thread=number), IdRange(limits.LARGEST_ID))


def load(
    tx: Transaction, message_ids: Iterable[int], body_bytes: int | None = None
) -> list[Message]:
    """Returns the messages with these ids, oldest first.

    With `body_bytes`, only the start of each body is fetched, and `cut` counts the rest.
    """
    size = body_bytes or limits.BODY_BYTES
    rows = tx.rows(
        f"""SELECT {messages.HEADER}, {tx.start_of("m.body", ":size")} AS start
            FROM messages m WHERE m.id {tx.among(":ids")} ORDER BY m.id""",
        size=size,
        ids=tx.array(message_ids),
    )
    return [messages.from_row(row, _cut(row["start"], size)) for row in rows]


def pages(tx: Transaction, message_ids: list[int], body_bytes: int | None) -> list[Page]:
    """Splits the ids, in order, into at least one page. A page is quick to load."""
    most = body_bytes or limits.BODY_BYTES
    if len(message_ids) * most <= _PAGE_CHARACTERS:
        return [Page(message_ids, 0)]
    sql = f"SELECT id, length FROM messages WHERE id {tx.among(':ids')} ORDER BY id"
    found = [Page([], 0)]
    for message_id, length in tx.rows(sql, ids=tx.array(message_ids)):
        if found[-1].size > _PAGE_CHARACTERS:
            found.append(Page([], 0))
        found[-1].ids.append(message_id)
        found[-1] = Page(found[-1].ids, found[-1].size + min(length, most))
    return found


def receipts(tx: Transaction, message_ids: Iterable[int]) -> list[Receipt]:
    rows = tx.rows(
        f"""SELECT d.*, a.name, m.at FROM deliveries d
           CROSS JOIN agents a CROSS JOIN messages m
           WHERE d.message_id {tx.among(":ids")} AND a.id = d.agent_id AND m.id = d.message_id
           ORDER BY d.message_id, a.key""",
        ids=tx.array(message_ids),
    )
    return [_receipt(row) for row in rows]


def recently_sent(tx: Transaction, sender: Row, limit: int) -> list[int]:
    return tx.column(
        """SELECT id FROM messages
           WHERE sender_id = :sender AND kind != 'system' ORDER BY id DESC LIMIT :limit""",
        sender=sender["id"],
        limit=limit,
    )


def state(delivery: Row) -> State:
    if delivery["replied_at"] is not None:
        return "replied"
    return "delivered" if delivery["read_at"] is None else "read"


def _cut(text: str | bytes, size: int) -> str:
    return (text.encode() if isinstance(text, str) else text)[:size].decode(errors="ignore")


def _receipt(row: Row) -> Receipt:
    unannounced = row["read_at"] is None and not row["announced"] and not row["redelivered"]
    return Receipt(
        id=row["message_id"],
        to=row["name"],
        state=state(row),
        inlined=bool(row["inlined"]),
        verdict=row["verdict"],
        held=row["verdict"] if unannounced and row["verdict"] in REASONS else None,
        delivered_at=row["at"],
        read_at=row["read_at"],
        replied_at=row["replied_at"],
        crossed=messages.crossed(row),
        urgent=bool(row["urgent"]),
    )


def _index_scans(tx: Transaction, chosen: Filter) -> list[Scan]:
    """Returns the scans of the narrowest indexes that hold every message the filter can match."""

    def deliveries(index: str, condition: str) -> Scan:
        source = f"deliveries d {tx.using(index)} CROSS JOIN messages m"
        return source, "d.message_id", f"m.id = d.message_id AND {condition}"

    def by(index: str, condition: str) -> Scan:
        return f"messages m {tx.using(index)}", "m.id", condition

    if chosen.thread is not None:
        first = ("messages m", "m.id", "m.id = :thread")
        return [first, by("messages_by_parent", "m.parent = :thread")]
    if chosen.unread and chosen.agent:
        return [deliveries("deliveries_unread", "d.agent_id = :agent AND d.read_at IS NULL")]
    if chosen.verdict:
        return [deliveries("deliveries_by_verdict", "d.room_id = :room AND d.verdict = :verdict")]
    if chosen.sender:
        return [by("messages_by_sender", "m.sender_id = :sender")]
    if chosen.agent:
        received = deliveries("deliveries_by_agent", "d.agent_id = :agent")
        return [by("messages_by_sender", "m.sender_id = :agent"), received]
    if chosen.kind:
        return [by("messages_by_kind", "m.room_id = :room AND m.kind = :kind")]
    return [by("messages_by_room", "m.room_id = :room")]


def _filter_sql(chosen: Filter) -> str:
    """Returns the filter as SQL conditions, each beginning with AND.

    `+` and `|| ''` keep an engine from choosing that column's index.
    """
    conditions = ["m.room_id = :room"]
    conditions += ["m.thread = :thread"] if chosen.thread is not None else []
    conditions += ["m.kind = :kind"] if chosen.kind else []
    conditions += ["m.sender_id = :sender AND m.kind || '' != 'system'"] if chosen.sender else []
    conditions += ["m.at >= :since"] if chosen.within is not None else []
    of_delivery = [
        *(["+agent_id = :agent"] if chosen.agent else []),
        *(["verdict || '' = :verdict"] if chosen.verdict else []),
        *(["read_at IS NULL"] if chosen.unread else []),
    ]
    if of_delivery:
        sent = "m.sender_id = :agent OR " if not (chosen.verdict or chosen.unread) else ""
        conditions.append(
            f"""({sent}EXISTS (SELECT 1 FROM deliveries
                               WHERE message_id = m.id AND {" AND ".join(of_delivery)}))"""
        )
    return "".join(f" AND {condition}" for condition in conditions)
