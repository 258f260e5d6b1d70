"""Checks a parked agent's mail, and either ends the park or lets it go on waiting."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from morse_core import names
from morse_core.rules import attention
from morse_core.store.attention import counters, decisions
from morse_core.store.mail import handovers, log, messages, threads
from morse_core.store.members import agents, roster, steering
from morse_core.store.state import convergence
from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import PRESENCES, Presence
from morse_core.types.mail import Answer, HandoverKey, Message, State, Wake

_RECHECK_SECONDS = 1.0


class Park(NamedTuple):
    handover: HandoverKey
    thread: int | None = None
    until_converged: bool = False
    checked_up_to: int = 0
    """Mail up to this id was held back at an earlier check."""
    recheck_at: float = 0.0
    """The steady time until which that mail is assumed to be still held."""


class Held(NamedTuple):
    park: Park
    look_again_in: float


def look(tx: Transaction, agent: Row, park: Park, *, expired: bool) -> Answer | Wake | Held:
    """A park on a thread ends in an `Answer`, and any other in a `Wake`."""
    own_park, other_parks = own_and_others(tx, agent, park.handover)
    if park.thread is not None:
        messages.check_thread(tx, agent["room_id"], park.thread)
    if own_park and own_park["abandoned"]:
        handovers.end_park(tx, agent["id"], park.handover.session_id, park.handover.number)
        return _ending(tx, agent, park)
    if agent["stop"]:
        if (tells := steering.ends_park(tx, agent)) or expired:
            handovers.end_park(tx, agent["id"], park.handover.session_id, park.handover.number)
            return _ending(tx, agent, park, interrupted=tells)
        if own_park is None:
            begin(tx, agent, park)
        return Held(park._replace(checked_up_to=0), math.inf)
    converged = bool(own_park and own_park["converged"]) and convergence.has_converged(
        tx, agent["room_id"]
    )

    # To stay cheap under a flood of mail, most checks consider only what is new since the last.
    # A check that finds nothing new considers all unread mail.
    recheck_in = 0.0 if expired or not park.checked_up_to else park.recheck_at - tx.now.steady
    reader = decisions.reader(tx, agent)
    new = decisions.unannounced(tx, agent["id"], after=park.checked_up_to) if recheck_in > 0 else []
    if other_parks and not new:  # each message must be given to one of them
        mail = decisions.unread(tx, agent["id"])
    else:
        mail = new or decisions.for_park(tx, agent["id"], park.thread)
    own_mail = _mail_for_park(tx, agent, park, mail, own_park, other_parks)
    awaited = next((item.id for item in own_mail if _answers(tx, agent, park.thread, item)), None)
    decision = attention.at_park(own_mail, reader, asking=park.thread is not None, awaited=awaited)
    if converged and not decision.tell:
        decision = attention.at_seam(own_mail, reader, reminding=True)
    if new and decision.tell:
        return look(tx, agent, park._replace(checked_up_to=0), expired=expired)
    if expired and decision.notice:  # the park ends anyway, so no notice is spent on it
        decision = attention.Decision({})
    decisions.record(tx, agent, decision)
    if not (decision.tell or expired):
        if own_park is None:
            begin(tx, agent, park)
        park = park._replace(checked_up_to=mail[-1].id if mail else 0)
        if new:
            return Held(park, min(recheck_in, decision.look_again_in))
        until = tx.now.steady + min(_RECHECK_SECONDS, decision.look_again_in)
        return Held(park._replace(recheck_at=until), decision.look_again_in)

    others = {item.id for item in mail} - {item.id for item in own_mail}
    causes = [item for item in decision.announce if item.conversation] or decision.announce
    taken = handovers.take(
        tx, agent["id"], park.handover, first=awaited, ahead=[m.id for m in causes], leave=others
    )
    if own_park:
        handovers.end_park(tx, agent["id"], park.handover.session_id, park.handover.number)
    return _ending(tx, agent, park, taken, awaited, interrupted=decision.tell, converged=converged)


def timed_out(tx: Transaction, agent: Row, park: Park) -> Answer | Wake | None:
    """How a park ends when nothing can be written. `None` if there is mail to hand over."""
    return None if counters.unread(tx, agent["id"]) else _ending(tx, agent, park)


def begin(tx: Transaction, agent: Row, park: Park) -> None:
    tx.execute(
        """INSERT INTO parks (agent_id, session_id, handover, thread, until_converged, rank)
           VALUES (:agent, :session_id, :handover, :thread, :until_converged,
                   (SELECT coalesce(max(rank), 0) + 1 FROM parks WHERE agent_id = :agent))""",
        agent=agent["id"],
        session_id=park.handover.session_id,
        handover=park.handover.number,
        thread=park.thread,
        until_converged=park.until_converged,
    )


def own_and_others(
    tx: Transaction, agent: Row, handover: HandoverKey
) -> tuple[Row | None, list[Row]]:
    """This call's own park, and the agent's other parks that could take mail."""
    own_park, other_parks = None, []
    for park in tx.rows(
        """SELECT p.*, s.kind FROM parks p JOIN sessions s USING (session_id)
           WHERE p.agent_id = :agent""",
        agent=agent["id"],
    ):
        if (park["session_id"], park["handover"]) == (handover.session_id, handover.number):
            own_park = park
        elif park["kind"] != "waker" and not park["abandoned"]:
            other_parks.append(park)
    return own_park, other_parks


def abandon(
    tx: Transaction, agent: Row, kind: str, only: Callable[[Row], bool] = lambda session: True
) -> None:
    """Ends the parks of one kind of session with no mail: nobody is listening to them."""
    found = tx.rows(
        """SELECT session_id, client FROM parks p JOIN sessions s USING (session_id)
           WHERE p.agent_id = :agent AND s.kind = :kind AND NOT p.abandoned""",
        agent=agent["id"],
        kind=kind,
    )
    for session_id, _ in filter(only, found):
        tx.execute(
            """UPDATE parks SET abandoned = TRUE
               WHERE agent_id = :agent AND session_id = :session_id""",
            agent=agent["id"],
            session_id=session_id,
        )
        tx.rings.append(session_id)


def _mail_for_park(
    tx: Transaction,
    agent: Row,
    park: Park,
    mail: list[attention.Mail],
    own_park: Row | None,
    other_parks: list[Row],
) -> list[attention.Mail]:
    """An answer goes to the newest park on its thread, and other mail to the newest park."""
    if not other_parks:
        return mail
    newer = [other for other in other_parks if own_park and other["rank"] > own_park["rank"]]

    def is_mine(item: attention.Mail) -> bool:
        if _answers(tx, agent, park.thread, item):
            return all(other["thread"] != park.thread for other in newer)
        return not newer and not any(
            _answers(tx, agent, other["thread"], item) for other in other_parks
        )

    return list(filter(is_mine, mail))


def _answers(tx: Transaction, agent: Row, thread: int | None, item: attention.Mail) -> bool:
    """On the agent's own ask, only someone who was asked can answer. Elsewhere anyone can.

    Any person can answer for another.
    """
    return item.thread == thread and bool(
        tx.value(
            """SELECT kind != 'ask' OR sender_id != :agent OR EXISTS (
                   SELECT 1 FROM deliveries d JOIN agents asked ON asked.id = d.agent_id
                   WHERE message_id = :thread AND (asked.id = :sender OR asked.is_operator
                       AND (SELECT is_operator FROM agents WHERE id = :sender)))
               FROM messages WHERE id = :thread""",
            thread=thread,
            agent=agent["id"],
            sender=item.sender,
        )
    )


def _ending(
    tx: Transaction,
    agent: Row,
    park: Park,
    taken: Sequence[Message] = (),
    awaited: int | None = None,
    *,
    interrupted: bool = False,
    converged: bool = False,
) -> Answer | Wake:
    if park.thread is None:
        return Wake(inbox=tuple(taken), converged=converged)
    thread_id = names.thread_id(park.thread)
    if awaited:
        return Answer(outcome="replied", thread_id=thread_id, reply=taken[0], inbox=(*taken[1:],))
    receipt, presence = _progress(tx, agent, park.thread)
    return Answer(
        outcome="interrupted" if interrupted else "timeout",
        thread_id=thread_id,
        inbox=tuple(taken),
        receipt=receipt,
        presence=presence,
    )


def _progress(tx: Transaction, agent: Row, thread: int) -> tuple[State | None, Presence | None]:
    """For the agent's last message on the thread: the likeliest replier's receipt and presence."""
    latest = threads.latest_by(tx, thread, agent["id"])
    deliveries = tx.rows("SELECT * FROM deliveries WHERE message_id = :message", message=latest)
    unanswered = [row for row in deliveries if row["replied_at"] is None] or deliveries
    return min(
        (
            (log.state(row), roster.presence(tx, agents.get(tx, row["agent_id"])))
            for row in unanswered
        ),
        key=lambda pair: (PRESENCES.index(pair[1]), pair[0] == "delivered"),
        default=(None, None),
    )
