"""One look from inside a park: end it with mail, or go on waiting."""

from typing import NamedTuple

from morse_core import names
from morse_core.model import PRESENCES, Answer, Message, Presence, State
from morse_core.rules import attention
from morse_core.store import agents, decisions, handovers, log, messages, roster
from morse_core.store.transaction import Row, Transaction
from morse_core.values import HandoverKey

_JUDGEMENT_STANDS_SECONDS = 1.0


class Park(NamedTuple):
    hand: HandoverKey
    thread: int | None = None
    judged: int = 0
    """Mail up to this id was held at an earlier look."""
    judged_until: float = 0.0
    """The steady time until which that is taken to stand."""


class Held(NamedTuple):
    park: Park
    look_again_in: float


def look(tx: Transaction, agent: Row, park: Park, *, expired: bool) -> Answer | Held:
    """A park with no thread also ends in an `Answer`, of which only the inbox matters."""
    mine, rivals = standing(tx, agent, park.hand)
    if park.thread is not None:
        messages.check_thread(tx, agent["room_id"], park.thread)
    if mine and mine["abandoned"]:
        handovers.end_park(tx, agent["id"], park.hand.token, park.hand.number)
        return _answer(tx, agent, park, [], None, interrupted=False)

    # In a storm, most looks weigh only what is new. One that finds nothing new weighs all.
    stands_for = 0.0 if expired or not park.judged else park.judged_until - tx.now.steady
    new = decisions.unread(tx, agent["id"], after=park.judged) if stands_for > 0 else []
    mail = new or decisions.unread(tx, agent["id"])
    share = _share(tx, agent, park, mail, mine, rivals)
    awaited = next((item.id for item in share if _answers(tx, agent, park.thread, item)), None)
    reader = decisions.reader(tx, agent) if share else attention.Reader(tx.now)
    decision = attention.at_park(share, reader, asking=park.thread is not None, awaited=awaited)
    if new and decision.tell:
        return look(tx, agent, park._replace(judged=0), expired=expired)
    if expired and decision.notice:  # the park is over anyway, so nothing is cut short
        decision = attention.Decision({})
    decisions.record(tx, agent, decision)
    if not (decision.tell or expired):
        if mine is None:
            begin(tx, agent, park.hand, park.thread)
        park = park._replace(judged=mail[-1].id if mail else 0)
        if new:
            return Held(park, min(stands_for, decision.look_again_in))
        until = tx.now.steady + min(_JUDGEMENT_STANDS_SECONDS, decision.look_again_in)
        return Held(park._replace(judged_until=until), decision.look_again_in)

    others = {item.id for item in mail} - {item.id for item in share}
    taken = handovers.take(tx, agent["id"], park.hand, first=awaited, leave=others) if share else []
    if mine:
        handovers.end_park(tx, agent["id"], park.hand.token, park.hand.number)
    return _answer(tx, agent, park, taken, awaited, interrupted=decision.tell)


def begin(tx: Transaction, agent: Row, hand: HandoverKey, thread: int | None = None) -> None:
    tx.execute(
        """INSERT INTO parks (agent_id, token, handover, thread, rank)
           SELECT :agent, :token, :handover, :thread, coalesce(max(rank), 0) + 1
           FROM parks WHERE agent_id = :agent""",
        agent=agent["id"],
        token=hand.token,
        handover=hand.number,
        thread=thread,
    )


def standing(tx: Transaction, agent: Row, hand: HandoverKey) -> tuple[Row | None, list[Row]]:
    """This call's own park, and the agent's other parks that could take mail."""
    mine, rivals = None, []
    for park in tx.rows(
        "SELECT p.*, s.kind FROM parks p JOIN sessions s USING (token) WHERE p.agent_id = :agent",
        agent=agent["id"],
    ):
        if (park["token"], park["handover"]) == (hand.token, hand.number):
            mine = park
        elif park["kind"] != "waker" and not park["abandoned"]:
            rivals.append(park)
    return mine, rivals


def abandon(tx: Transaction, agent: Row, kind: str) -> None:
    """Ends the parks of one kind of session with no mail: nobody is listening to them."""
    for token in tx.column(
        """SELECT token FROM parks p JOIN sessions s USING (token)
           WHERE p.agent_id = :agent AND s.kind = :kind AND NOT p.abandoned""",
        agent=agent["id"],
        kind=kind,
    ):
        tx.execute(
            "UPDATE parks SET abandoned = 1 WHERE agent_id = :agent AND token = :token",
            agent=agent["id"],
            token=token,
        )
        tx.rings.append(token)


def _share(
    tx: Transaction,
    agent: Row,
    park: Park,
    mail: list[attention.Mail],
    mine: Row | None,
    rivals: list[Row],
) -> list[attention.Mail]:
    """An answer goes to the newest park on its thread, and other mail to the newest park."""
    if not rivals:
        return mail
    newer = [rival for rival in rivals if mine and rival["rank"] > mine["rank"]]

    def is_mine(item: attention.Mail) -> bool:
        if _answers(tx, agent, park.thread, item):
            return all(rival["thread"] != park.thread for rival in newer)
        return not newer and not any(_answers(tx, agent, rival["thread"], item) for rival in rivals)

    return list(filter(is_mine, mail))


def _answers(tx: Transaction, agent: Row, thread: int | None, item: attention.Mail) -> bool:
    """On the agent's own ask, only someone who was asked can answer. Elsewhere anyone can."""
    return item.thread == thread and bool(
        tx.value(
            """SELECT kind != 'ask' OR sender_id != :agent OR EXISTS
                   (SELECT 1 FROM deliveries WHERE message_id = :thread AND agent_id = :sender)
               FROM messages WHERE id = :thread""",
            thread=thread,
            agent=agent["id"],
            sender=item.sender,
        )
    )


def _answer(
    tx: Transaction,
    agent: Row,
    park: Park,
    taken: list[Message],
    awaited: int | None,
    *,
    interrupted: bool,
) -> Answer:
    thread_id = names.thread_id(park.thread or 0)
    if awaited:
        return Answer(outcome="replied", thread_id=thread_id, reply=taken[0], inbox=(*taken[1:],))
    receipt, presence = _progress(tx, agent, park.thread) if park.thread else (None, None)
    return Answer(
        outcome="interrupted" if interrupted else "timeout",
        thread_id=thread_id,
        inbox=tuple(taken),
        receipt=receipt,
        presence=presence,
    )


def _progress(tx: Transaction, agent: Row, thread: int) -> tuple[State | None, Presence | None]:
    """How far the agent's last word on the thread got, with whoever is likeliest to answer."""
    deliveries = tx.rows(
        f"""SELECT * FROM deliveries WHERE message_id = (
                SELECT max(id) FROM messages
                WHERE id IN ({messages.in_thread(":thread")}) AND +sender_id = :agent)""",
        thread=thread,
        agent=agent["id"],
    )
    owed = [row for row in deliveries if row["replied_at"] is None] or deliveries
    return min(
        ((log.state(row), roster.presence(tx, agents.get(tx, row["agent_id"]))) for row in owed),
        key=lambda pair: (PRESENCES.index(pair[1]), pair[0] == "delivered"),
        default=(None, None),
    )
