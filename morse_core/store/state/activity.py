"""Completes the roster for people: each agent's one state and its reason, changes and usage."""

import dataclasses
from collections.abc import Sequence

from morse_core.rules import activity as rules
from morse_core.store.members import usage
from morse_core.store.transaction import Transaction
from morse_core.store.work import awaiting, code
from morse_core.text import one_line
from morse_core.types.agents import Agent
from morse_core.types.overview import Question, Stall

_QUESTION_CHARS = 120


def described(
    tx: Transaction,
    room_id: int,
    roster: Sequence[Agent],
    needs: Sequence[Question | Stall],
    *,
    for_person: bool,
) -> list[Agent]:
    """Returns the roster with what `needs`, the tasks and the harnesses say of each agent."""
    reasons: dict[str, str] = {}
    for need in needs:
        if isinstance(need, Question):
            words = one_line(need.message.subject or need.message.body, _QUESTION_CHARS)
            reasons.setdefault(need.message.sender, f"{need.message.sender} asks: {words}")
        elif need.kind != "review":
            reasons = dict.fromkeys(need.agents, need.text) | reasons
    awaited, used = awaiting.by_agent(tx, room_id), usage.by_agent(tx, room_id)
    last_words = (
        {}
        if not for_person
        else dict(
            map(
                tuple,
                tx.rows(
                    "SELECT name, last_said FROM agents WHERE room_id = :room AND last_said IS NOT "
                    "NULL",
                    room=room_id,
                ),
            )
        )
    )

    def describe(agent: Agent) -> Agent:
        state = rules.in_room(
            agent.activity, needs_person=agent.name in reasons, awaits=agent.name in awaited
        )
        return dataclasses.replace(
            agent,
            activity=state,
            reason=reasons.get(agent.name),
            waiting_on=agent.awaiting or awaited.get(agent.name, ()) if state == "waiting" else (),
            usage=used.get(agent.name),
            last_words=last_words.get(agent.name),
        )

    return [
        agent if agent.is_operator else describe(agent)
        for agent in code.with_changes(tx, room_id, roster)
    ]
