"""Gathers how a room stands, and what has happened in it since a given time."""

from morse_core.store import rooms
from morse_core.store.attention import counters
from morse_core.store.mail import log, threads
from morse_core.store.members import roster
from morse_core.store.state import activity, convergence, stalls, unsettled
from morse_core.store.transaction import Transaction
from morse_core.store.work import board, edits
from morse_core.types.agents import Agent
from morse_core.types.overview import BusyThread, Digest, Overview, Question, Stall, StatusChange

_BUSY_THREADS = 5
_PREVIEW_BYTES = 200


def gather(tx: Transaction, room: rooms.Room, every_room: list[rooms.Room]) -> Overview:
    if len(every_room) > 1:
        worth_a_look = unsettled.room_ids(tx)
        every_room = [other for other in every_room if other.id in worth_a_look]
    everyone = roster.everyone(tx, room.id)
    questions = [question for other in every_room for question in stalls.questions(tx, other.id)]
    own_stalls = stalls.find(tx, room.id, everyone)
    needs: list[Question | Stall] = [
        *(question for question in questions if question.room == room.name),
        *own_stalls,
    ]
    return Overview(
        room=room.name,
        now=tx.now.wall,
        agents=activity.described(tx, room.id, everyone, needs),
        converged=convergence.has_converged(tx, room.id),
        stalls=own_stalls,
        counters=counters.totals(tx, room.id),
        pulse=counters.pulse(tx, room.id),
        questions=sorted(questions, key=lambda question: question.message.id),
        elsewhere=[
            stall
            for other in every_room
            if other.id != room.id
            for stall in stalls.find(tx, other.id, roster.everyone(tx, other.id))
        ],
        unfinished_tasks=board.unfinished(tx, room.id),
        overlaps=edits.overlaps(tx, room.id),
    )


def described_roster(tx: Transaction, room_id: int) -> list[Agent]:
    """Returns the roster as `gather` has it, without the rest of the overview."""
    everyone = roster.everyone(tx, room_id)
    needs: list[Question | Stall] = [
        *stalls.questions(tx, room_id),
        *stalls.find(tx, room_id, everyone),
    ]
    return activity.described(tx, room_id, everyone, needs)


def digest(tx: Transaction, room: rooms.Room, every_room: list[rooms.Room], since: float) -> Digest:
    values = {"room": room.id, "since": since, "after": log.last_before(tx, room.id, since)}
    recent = f"""FROM messages m {tx.using("messages_by_room")}
                WHERE m.room_id = :room AND m.id > :after AND kind != 'system'"""
    changes = tx.rows(
        """SELECT a.name, c.at, c.status, c.note FROM agents a
           CROSS JOIN status_changes c
           WHERE a.room_id = :room AND c.agent_id = a.id AND c.at >= :since ORDER BY c.id""",
        **values,
    )
    busiest = tx.rows(
        f"""SELECT thread, count(*) {recent} GROUP BY thread HAVING count(*) > 1
            ORDER BY 2 DESC, 1 DESC LIMIT {_BUSY_THREADS}""",
        **values,
    )
    return Digest(
        since=since,
        overview=gather(tx, room, every_room),
        messages=tx.value(f"SELECT count(*) {recent}", **values),
        changes=[StatusChange(*row) for row in changes],
        threads=[_busy_thread(tx, thread, count) for thread, count in busiest],
        tasks=board.finished_since(tx, room.id, since),
    )


def _busy_thread(tx: Transaction, thread: int, count: int) -> BusyThread:
    (first,) = log.load(tx, [thread], _PREVIEW_BYTES)
    return BusyThread(
        first, count, list(dict.fromkeys([first.sender, *threads.writers(tx, thread)]))
    )
