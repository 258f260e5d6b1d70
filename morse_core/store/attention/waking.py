"""Wakes an idle harness, and hands its mail over with the wake where the harness can show it.

That mail is read provisionally, under an id that no session has. The agent's next hook shows that
the wake started a turn, and makes the read final. Anything else gives the mail back.
"""

import dataclasses
import math

from morse_core.rules import attention
from morse_core.rules.notices import Notice, WakeReason
from morse_core.rules.paging import weight
from morse_core.store.attention import decisions, notices, parks
from morse_core.store.mail import handovers, log, messages
from morse_core.store.members import agents, roster, steering, turns
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import board
from morse_core.types.mail import HandoverKey, Message
from morse_core.types.sessions import NotYet

_WEIGHED = 200
_ATTRIBUTION_BYTES = 100


def wake(tx: Transaction, agent: Row, waker: HandoverKey, *, quote: bool) -> Notice | NotYet | None:
    """Checks once whether to wake an idle harness. `None` means a newer waker has taken over."""
    own_park, other_parks = parks.own_and_others(tx, agent, waker)
    if own_park is None:
        parks.abandon(tx, agent, "waker")
        parks.begin(tx, agent, parks.Park(waker))
    elif own_park["abandoned"]:
        return None
    if other_parks or agent["stop"] or roster.presence(tx, agent) != "parked":
        return NotYet()
    retry_in = (
        agent["retry_at"] - tx.now.wall if agent["retry_at"] and agent["problem"] else math.inf
    )
    reason: WakeReason | None = (
        "retry" if retry_in <= 0 else "start" if agent["owes_turn"] else None
    )
    reader, mail = decisions.reader(tx, agent), decisions.unannounced(tx, agent["id"])
    decision = attention.at_idle(mail, reader)
    if reason and not decision.tell:
        decision = attention.at_seam(mail, reader, reminding=True)
    notice = notices.give(tx, agent, decision, quote=False)
    if notice is None:
        return NotYet(min(decision.look_again_in, retry_in if retry_in > 0 else math.inf))
    if reason:
        notice = notice._replace(
            reason=reason, tasks=board.owned_by(tx, agent, attention.TASKS_NAMED)
        )
    if quote:
        notice = _with_mail(tx, agent, notice)
    steering.clear_problem(tx, agent)
    agents.update(
        tx,
        agent,
        retry_at=None,
        retries=agent["retries"] + (reason == "retry"),
        woken_at=tx.now.wall,
    )
    steering.set_marker(tx, agent)  # so that the turn's first tool call confirms the wake
    turns.begin(tx, agent, by_person=notice.has_person)
    return notice


def _with_mail(tx: Transaction, agent: Row, notice: Notice) -> Notice:
    """Returns the notice with as much unseen mail as fits whole, which is now
    provisionally read.
    """
    rows = tx.rows(
        f"""SELECT * FROM deliveries {tx.using("deliveries_unread")}
            WHERE agent_id = :agent AND read_at IS NULL AND NOT inlined AND NOT muted
            ORDER BY message_id LIMIT {_WEIGHED}""",
        agent=agent["id"],
    )
    copies: dict[int, list[Row]] = {}
    for row in sorted(rows, key=lambda row: not row["conversation"]):
        copies.setdefault(row["copy_of"] or row["message_id"], []).append(row)
    space, taken = attention.WAKE_BYTES, list[tuple[Message, list[Row]]]()
    for run in copies.values():
        (message,) = log.load(tx, [run[0]["message_id"]], body_bytes=attention.WAKE_BYTES)
        cost = weight(Notice.words(message)) + _ATTRIBUTION_BYTES
        if not message.cut and cost <= space:
            space -= cost
            taken.append((message, run))
    ids = [row["message_id"] for _, run in taken for row in run]
    if not ids:
        return notice
    handovers.hold(tx, agent["id"], ids, handovers.of_wake(agent["id"]))
    tx.needs_sync = True  # after a power cut, only this shows that the mail was seen
    quoted = [
        dataclasses.replace(
            message,
            redelivered=any(row["redelivered"] for row in run),
            crossed=messages.crossed(run[-1]),
        )
        for message, run in sorted(taken, key=lambda pair: pair[0].id)
    ]
    left = len({*notice.announced, *(row["message_id"] for row in rows)} - set(ids))
    return notice._replace(quoted=quoted, left_unread=left)
