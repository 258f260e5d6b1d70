"""Gathers what a new, resumed or compacted conversation is told."""

from morse_core.rules.briefing import PEERS_LISTED, TASKS_LISTED, Briefing, Occasion
from morse_core.rules.notices import Stop
from morse_core.store.attention import counters, notices
from morse_core.store.mail import handovers
from morse_core.store.members import agents, roster, usage
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import board


def brief(tx: Transaction, agent: Row, occasion: Occasion, *, quote: bool) -> Briefing:
    """Returns the briefing. A new or resumed agent with a task or mail is then owed a turn."""
    own, notice, has_crashed = board.owned_by(tx, agent, TASKS_LISTED), None, False
    if occasion != "resumed":  # what it read before now is no longer in its conversation
        agents.update(tx, agent, briefed_at=tx.now.wall)
    if occasion == "new":
        usage.forget_context(tx, agent)
        notices.remind_again(tx, agent)
    if occasion != "compacted":  # which comes in the middle of a task
        has_crashed = bool(agent["crashed"])
        notices.announce_again(tx, agent, even_if_shown=occasion == "new")
        # As at a turn's end, the notice names unanswered questions. Mail that it cannot quote is
        # left for a wake, which hands it over whole.
        notice = notices.notice(
            tx, agent, turn_ends=True, quote=quote, only_if_quoted=bool(agent["observed"])
        )
        agents.update(tx, agent, crashed=False, reminded=False, owes_turn=bool(own or notice))
        handovers.ring(tx, agent["id"])  # its waker may be waiting already
    others = [
        a
        for a in roster.everyone(tx, agent["room_id"])
        if not a.is_operator and a.name != agent["name"]
    ]
    others.sort(key=lambda peer: not peer.online)
    return Briefing(
        peers=others[:PEERS_LISTED],
        more_peers=max(0, len(others) - PEERS_LISTED),
        own_tasks=own,
        written_tasks=board.written_by(tx, agent, TASKS_LISTED),
        unread=counters.unseen(tx, agent["id"]),
        notice=notice,
        has_crashed=has_crashed,
        stop=Stop(agent["stop_note"]) if agent["stop"] else None,
    )
