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
    tx: Transaction, room_id: int, roster: Sequence[Agent], needs: Sequence[Question | Stall]
) -> list[Agent]:
    """Returns the roster with what `needs`, the tasks and the harnesses say of each agent."""
    reasons, awaited = _reasons(needs), awaiting.by_agent(tx, room_id)
    used = usage.by_agent(tx, room_id)
    rows = tx.rows("SELECT name, last_said FROM agents WHERE room_id = :room", room=room_id)
    last_words = {row["name"]: row["last_said"] for row in rows}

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


def _reasons(needs: Sequence[Question | Stall]) -> dict[str, str]:
    """Returns the row that best explains each agent's state: its own, before any that it shares."""
    reasons: dict[str, str] = {}
    for need in sorted(needs, key=lambda need: isinstance(need, Stall) and len(need.agents) > 1):
        if isinstance(need, Question):
            words = one_line(need.message.subject or need.message.body, _QUESTION_CHARS)
            reasons.setdefault(need.message.sender, f"{need.message.sender} asks: {words}")
        elif need.kind != "review":
            for name in need.agents:
                reasons.setdefault(name, need.text)
    return reasons
