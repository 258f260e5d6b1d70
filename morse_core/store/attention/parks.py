"""Checks a parked agent's mail, and either ends the park or lets it go on waiting."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from morse_core import names
from morse_core.rules import attention
from morse_core.store.attention import counters, decisions, mutes
from morse_core.store.mail import handovers, log, messages, threads
from morse_core.store.members import agents, roster, steering
from morse_core.store.state import convergence
from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import PRESENCES, Presence
from morse_core.types.mail import Answer, HandoverKey, Message, State, Wake

_RECHECK_SECONDS = 1.0


class Park(NamedTuple):
    """A call that waits for mail, or for an answer on `thread`."""

    handover: HandoverKey
    thread: int | None = None
    until_converged: bool = False
    checked_up_to: int = 0
    """Mail up to this id was held back at an earlier check."""
    recheck_at: float = 0.0
    """The steady time until which that mail is assumed to be still held."""


class Held(NamedTuple):
    """The result of a check that leaves a park waiting. Pass its `park` to the next check."""

    park: Park
    look_again_in: float


class _Check(NamedTuple):
    """The facts that all the steps of one `look` share."""

    agent: Row
    park: Park
    own_park: Row | None
    """The park's row. `None` at the first check, since only a park that waits gets a row."""
    other_parks: list[Row]
    converged: bool
    reader: attention.Reader


class _Finding(NamedTuple):
    decision: attention.Decision
    awaited: int | None
    """The id of the answer that the park waits for, if it has come."""
    for_other_parks: set[int]
    """The ids of the mail that belongs to the agent's other parks."""


def look(tx: Transaction, agent: Row, park: Park, *, expired: bool) -> Answer | Wake | Held:
    """Checks a park once. Returns `Held` if it goes on waiting, and otherwise its result.

    A park on a thread ends in an `Answer`, and any other park in a `Wake`.
    """
    _prefetch(tx, agent, park)
    own_park, other_parks = own_and_others(tx, agent, park.handover)
    if park.thread is not None:
        messages.check_thread(tx, agent["room_id"], park.thread)
    if own_park and own_park["abandoned"]:
        _end(tx, agent, park)
        return _result(tx, agent, park)
    if agent["stop"]:
        return _look_while_stopped(tx, agent, park, own_park, expired=expired)
    converged = _has_converged(tx, agent, own_park)
    check = _Check(agent, park, own_park, other_parks, converged, decisions.reader(tx, agent))
    if not expired and (held := _hold_new_mail(tx, check)):
        return held
    return _look_at_all_mail(tx, check, expired=expired)


def timed_out(tx: Transaction, agent: Row, park: Park) -> Answer | Wake | None:
    """Returns the result of a park that expires on a locked store, or `None` if mail waits."""
    return None if counters.unread(tx, agent["id"]) else _result(tx, agent, park)


def begin(tx: Transaction, agent: Row, park: Park) -> None:
    """Adds the park's row, ranked as the agent's newest park."""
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
    """Returns the row of this call's park, and the agent's other parks that could take mail."""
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
    """Makes the agent's parks in one kind of session end with no mail: nobody awaits them."""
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


def _prefetch(tx: Transaction, agent: Row, park: Park) -> None:
    """Lets the queries that nearly every `look` runs share one round trip."""
    mutes.prefetch(tx, agent["id"])
    if park.thread is not None:
        messages.prefetch_thread(tx, agent["room_id"], park.thread)
    if not (park.checked_up_to or agent["stop"]):
        decisions.prefetch_for_park(tx, agent["id"], park.thread)


def _end(tx: Transaction, agent: Row, park: Park) -> None:
    handovers.end_park(tx, agent["id"], park.handover.session_id, park.handover.number)


def _has_converged(tx: Transaction, agent: Row, own_park: Row | None) -> bool:
    """Returns whether the park was told that the room converged, and that is still so."""
    was_told = bool(own_park and own_park["converged"])
    return was_told and convergence.has_converged(tx, agent["room_id"])


def _look_while_stopped(
    tx: Transaction, agent: Row, park: Park, own_park: Row | None, *, expired: bool
) -> Answer | Wake | Held:
    """Checks a stopped agent's park. It takes no mail, and ends early only to tell of the stop."""
    tells_of_stop = steering.ends_park(tx, agent)
    if tells_of_stop or expired:
        _end(tx, agent, park)
        return _result(tx, agent, park, interrupted=tells_of_stop)
    if own_park is None:
        begin(tx, agent, park)
    return Held(park._replace(checked_up_to=0), math.inf)


def _hold_new_mail(tx: Transaction, check: _Check) -> Held | None:
    """Checks only the mail filed since the last check, which keeps a flood of held mail cheap.

    Returns `None` if all the mail must be checked: that is due, or nothing is new, or the new
    mail would end the park.
    """
    park = check.park
    recheck_in = park.recheck_at - tx.now.steady
    if not park.checked_up_to or recheck_in <= 0:
        return None
    new = decisions.unannounced(tx, check.agent["id"], after=park.checked_up_to)
    if not new or (decision := _decide(tx, check, new).decision).tell:
        return None
    decisions.record(tx, check.agent, decision)
    return Held(_keep_waiting(tx, check, new), min(recheck_in, decision.look_again_in))


def _look_at_all_mail(tx: Transaction, check: _Check, *, expired: bool) -> Answer | Wake | Held:
    if check.other_parks:  # each message must be given to one of the parks, so none is skipped
        mail = decisions.unread(tx, check.agent["id"])
    else:
        mail = decisions.for_park(tx, check.agent["id"], check.park.thread)
    finding = _decide(tx, check, mail)
    if expired and finding.decision.notice:  # the park ends anyway, so it spends no notice
        finding = finding._replace(decision=attention.Decision({}))
    decision = finding.decision
    decisions.record(tx, check.agent, decision)
    if decision.tell or expired:
        return _hand_over(tx, check, finding)
    recheck_at = tx.now.steady + min(_RECHECK_SECONDS, decision.look_again_in)
    park = _keep_waiting(tx, check, mail)._replace(recheck_at=recheck_at)
    return Held(park, decision.look_again_in)


def _decide(tx: Transaction, check: _Check, mail: list[attention.Mail]) -> _Finding:
    """Asks the rules whether this park's share of the mail ends the park. It writes nothing."""
    thread = check.park.thread
    own_mail = _mail_for_park(tx, check, mail)
    awaited = next(
        (item.id for item in own_mail if _is_answer(tx, check.agent, thread, item)), None
    )
    decision = attention.at_park(own_mail, check.reader, asking=thread is not None, awaited=awaited)
    if check.converged and not decision.tell:
        decision = attention.at_seam(own_mail, check.reader, reminding=True)
    return _Finding(decision, awaited, {item.id for item in mail} - {item.id for item in own_mail})


def _keep_waiting(tx: Transaction, check: _Check, mail: list[attention.Mail]) -> Park:
    """Adds the park's row if it has none. Returns the park, with `mail` noted as checked."""
    if check.own_park is None:
        begin(tx, check.agent, check.park)
    return check.park._replace(checked_up_to=mail[-1].id if mail else 0)


def _hand_over(tx: Transaction, check: _Check, finding: _Finding) -> Answer | Wake:
    """Ends the park with a page of mail, which includes the mail that ended it."""
    agent, park, decision = check.agent, check.park, finding.decision
    causes = [item for item in decision.announce if item.conversation] or decision.announce
    # An agent that is woken has acted on what its notices showed, and would take it for news.
    shown = decisions.shown(tx, agent["id"]) if agent["observed"] and park.thread else set()
    taken = handovers.take(
        tx,
        agent["id"],
        park.handover,
        first=finding.awaited,
        ahead=[item.id for item in causes],
        leave=finding.for_other_parks | shown,
    )
    if check.own_park:
        _end(tx, agent, park)
    return _result(
        tx,
        agent,
        park,
        taken,
        finding.awaited,
        interrupted=decision.tell,
        converged=check.converged,
    )


def _mail_for_park(
    tx: Transaction, check: _Check, mail: list[attention.Mail]
) -> list[attention.Mail]:
    """Returns this park's share of the mail, when the agent has several parks.

    An answer goes to the newest park on its thread, and other mail to the newest park.
    """
    agent, park, own_park, other_parks = check.agent, check.park, check.own_park, check.other_parks
    if not other_parks:
        return mail
    newer = [other for other in other_parks if own_park and other["rank"] > own_park["rank"]]

    def is_mine(item: attention.Mail) -> bool:
        if _is_answer(tx, agent, park.thread, item):
            return all(other["thread"] != park.thread for other in newer)
        return not newer and not any(
            _is_answer(tx, agent, other["thread"], item) for other in other_parks
        )

    return list(filter(is_mine, mail))


def _is_answer(tx: Transaction, agent: Row, thread: int | None, item: attention.Mail) -> bool:
    """Returns whether a message is the answer that a park on `thread` waits for.

    If the thread is the agent's own ask, only someone who was asked can answer, though any person
    can answer for another person. On any other thread, anyone can.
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


def _result(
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
    receipt, presence = _replier_state(tx, agent, park.thread)
    return Answer(
        outcome="interrupted" if interrupted else "timeout",
        thread_id=thread_id,
        inbox=tuple(taken),
        receipt=receipt,
        presence=presence,
    )


def _replier_state(
    tx: Transaction, agent: Row, thread: int
) -> tuple[State | None, Presence | None]:
    """Returns the receipt and presence of the recipient who is likeliest to reply.

    The receipt is for the agent's last message on the thread.
    """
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
