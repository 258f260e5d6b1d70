"""Gathers the facts from which `rules.stalls` works out what needs a person.

No query here cuts its rows short, since a limit could hide something. Each reads an index that
holds only what is still open. A new source of facts also needs a condition in `unsettled`.
"""

from collections.abc import Sequence

from morse_core import names
from morse_core.rules import stalls
from morse_core.store import rooms
from morse_core.store.mail import log, loops
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import awaiting, board, code, edits
from morse_core.types.agents import Agent
from morse_core.types.overview import Question, Stall

_PREVIEW_BYTES = 400


def find(tx: Transaction, room_id: int, roster: Sequence[Agent]) -> list[Stall]:
    """Returns the room's stalls that have not been dismissed."""
    sql = "SELECT stall, facts FROM dismissals WHERE room_id = :room"
    dismissed = set(map(tuple, tx.rows(sql, room=room_id)))
    return [s for s in every(tx, room_id, roster) if (s.id, s.facts) not in dismissed]


def every(tx: Transaction, room_id: int, roster: Sequence[Agent]) -> list[Stall]:
    """Returns all the room's stalls, dismissed or not."""
    conditions = tx.rows("SELECT * FROM agents WHERE room_id = :room AND joined", room=room_id)
    may_be_silent = any(agent.tasks and agent.activity == "idle" for agent in roster)
    awaits = awaiting.by_agent(tx, room_id) if may_be_silent else {}
    behind = [agent.name for agent in roster if agent.unread >= stalls.PILE_MESSAGES]
    facts = stalls.Facts(
        roster=roster,
        conditions={row["name"]: _condition(tx, row, row["name"] in awaits) for row in conditions},
        asks=_open_asks(tx, room_id),
        loops=loops.current(tx, room_id),
        piles=[_pile(tx, room_id, name) for name in behind],
        floods=_floods(tx, room_id),
        tasks=board.stuck(tx, room_id),
        collisions=edits.collisions(tx, room_id),
        unreviewed=code.unreviewed(tx, room_id),
    )
    room = rooms.name(tx, room_id)
    return [stall._replace(room=room) for stall in stalls.find(facts, tx.now.wall)]


def dismiss(tx: Transaction, room_id: int, stall: Stall, current: set[str]) -> None:
    """Hides a stall until its facts change, and forgets the dismissals of ended stalls."""
    known = tx.column("SELECT stall FROM dismissals WHERE room_id = :room", room=room_id)
    for stale in {*known} - current | {stall.id}:
        sql = "DELETE FROM dismissals WHERE room_id = :room AND stall = :stall"
        tx.execute(sql, room=room_id, stall=stale)
    sql = "INSERT INTO dismissals (room_id, stall, facts) VALUES (:room, :stall, :facts)"
    tx.execute(sql, room=room_id, stall=stall.id, facts=stall.facts)


def questions(tx: Transaction, room_id: int) -> list[Question]:
    """Returns the room's open asks to any person."""
    is_read = {
        row["message_id"]: row["read_at"] is not None
        for row in tx.rows(
            f"SELECT d.message_id, d.read_at {_unanswered(tx)} AND asked.is_operator",
            room=room_id,
        )
    }
    room = rooms.name(tx, room_id)
    return [Question(room, m, is_read[m.id]) for m in log.load(tx, is_read, _PREVIEW_BYTES)]


def _condition(tx: Transaction, agent: Row, awaits: bool) -> stalls.Condition:
    return stalls.Condition(
        status=agent["status"],
        status_at=agent["status_at"],
        departure=agent["departure"],
        problem_at=agent["problem_at"],
        problem_detail=agent["problem_detail"],
        is_observed=bool(agent["observed"]),
        idle_since=agent["turn_ended_at"] if agent["idle"] and not awaits else None,
        last_words=agent["last_said"],
        retry_at=agent["retry_at"],
        in_turn=bool(agent["observed"]) and agent["turn_at"] is not None,
        problem_steady_age=tx.now.at_least_since(agent["problem_steady"]),
        idle_steady_age=tx.now.at_least_since(agent["turn_ended_steady"]),
    )


def _unanswered(tx: Transaction) -> str:
    """Returns the FROM and WHERE clauses for the asks that still need an answer.

    An ask needs none once anyone has answered it. An ask from one agent to another also needs none
    once its asker is done and waits no longer.
    """
    return f"""FROM agents asked CROSS JOIN deliveries d {tx.using("deliveries_unanswered")}
        CROSS JOIN agents asker CROSS JOIN messages m
        WHERE asked.room_id = :room AND d.room_id = asked.room_id AND d.agent_id = asked.id
          AND asker.id = d.sender_id AND m.id = d.message_id
          AND is_ask AND replied_at IS NULL AND NOT answered
          AND (asker.is_operator OR asker.joined
               AND (asked.is_operator OR asker.status != 'done' OR EXISTS (
              SELECT 1 FROM parks WHERE agent_id = asker.id AND thread = d.message_id)))"""


def _open_asks(tx: Transaction, room_id: int) -> list[stalls.OpenAsk]:
    rows = tx.rows(
        f"""SELECT latest.*, m.at, d.read_at, d.steady FROM (
                SELECT max(d.message_id) AS id, asker.name AS asker, asked.name AS asked,
                       asked.id AS agent_id, count(*) AS total
                {_unanswered(tx)} AND NOT asked.is_operator
                GROUP BY asked.id, asker.id, m.at <= :overdue OR d.steady <= :overdue_steady) latest
            CROSS JOIN messages m CROSS JOIN deliveries d
            WHERE m.id = latest.id AND d.message_id = latest.id AND d.agent_id = latest.agent_id
            ORDER BY latest.id, latest.agent_id""",
        room=room_id,
        overdue=tx.now.wall - stalls.UNANSWERED_SECONDS,
        overdue_steady=tx.now.steady - stalls.UNANSWERED_SECONDS,
    )
    return [
        stalls.OpenAsk(
            names.thread_id(number),
            asker,
            asked,
            at,
            read_at is not None,
            total - 1,
            tx.now.at_least_since(steady),
        )
        for number, asker, asked, _, total, at, read_at, steady in rows
    ]


def _pile(tx: Transaction, room_id: int, name: str) -> stalls.Pile:
    oldest = tx.rows(
        f"""SELECT (SELECT at FROM messages WHERE id = message_id), steady
           FROM deliveries {tx.using("deliveries_unread")}
           WHERE agent_id = (SELECT id FROM agents WHERE room_id = :room AND key = :key)
             AND read_at IS NULL AND copy_of IS NULL AND NOT inlined
           ORDER BY message_id LIMIT :pile""",
        room=room_id,
        key=names.key(name),
        pile=stalls.PILE_MESSAGES,
    )
    at = min((at for at, _ in oldest), default=tx.now.wall)
    age = max((tx.now.at_least_since(steady) for _, steady in oldest), default=0.0)
    return stalls.Pile(name, len(oldest), at, age)


def _floods(tx: Transaction, room_id: int) -> list[stalls.Flood]:
    """Returns the mail lately held at the ceiling, counted by busy thread, or else by sender."""
    held = f"""FROM deliveries {tx.using("deliveries_by_verdict")}
              WHERE room_id = :room AND verdict = 'rate_limited'"""
    latest = tx.value(f"SELECT steady {held} ORDER BY message_id DESC LIMIT 1", room=room_id)
    if latest is None or tx.now.since(latest) > stalls.FLOOD_SECONDS:
        return []
    rows = tx.rows(
        f"""WITH held AS (SELECT DISTINCT message_id, thread, sender_id {held}
                          AND message_id > :after AND steady BETWEEN :since AND :steady),
                 hot AS (SELECT thread, count(*) AS total, max(message_id) AS latest FROM held
                         GROUP BY thread HAVING count(*) >= :many)
            SELECT '', thread, total, latest FROM hot UNION ALL
            SELECT (SELECT name FROM agents WHERE id = sender_id), NULL, count(*), max(message_id)
            FROM held WHERE thread NOT IN (SELECT thread FROM hot) GROUP BY sender_id
            ORDER BY 1, 2""",
        room=room_id,
        after=log.last_before(tx, room_id, tx.now.wall - stalls.FLOOD_SECONDS),
        since=tx.now.steady - stalls.FLOOD_SECONDS,
        steady=tx.now.steady,
        many=stalls.FLOOD_MESSAGES,
    )
    return [
        stalls.Flood(sender, thread and names.thread_id(thread), total, last)
        for sender, thread, total, last in rows
    ]
