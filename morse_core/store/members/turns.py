"""Keeps whether an agent is in a turn, and its status where morse keeps that for it.

An agent is observed if its hooks see its turns and morse wakes it. Any other sets its own status.
"""

from morse_core.rules import activity
from morse_core.store.mail import handovers
from morse_core.store.members import agents
from morse_core.store.state import convergence
from morse_core.store.transaction import Row, Transaction
from morse_core.store.work import awaiting, board


def observe(tx: Transaction, agent: Row, is_observed: bool) -> Row:
    """Records whether morse keeps this agent's status. Returns its row."""
    if agent["observed"] == is_observed:
        return agent
    return agents.update(tx, agent, observed=is_observed)


def begin(tx: Transaction, agent: Row, *, by_person: bool = False) -> Row:
    """Records that a turn is running, and returns the agent's row. It may be told of one twice."""
    is_new = agent["idle"] or agent["turn_at"] is None or agent["owes_turn"] or by_person
    if is_new:
        agent = agents.update(
            tx, agent, idle=False, turn_at=tx.now.wall, seen_at=tx.now.wall, owes_turn=False
        )
        handovers.ring(tx, agent["id"])
    if by_person and agent["reminded"]:
        agent = agents.update(tx, agent, reminded=False)
    if agent["observed"] and agent["status"] == "blocked" and by_person:
        agents.set_status(tx, agent, "working", None)
    elif agent["observed"] and agent["status"] in ("idle", "done"):
        # Peers are not told, or each would pay for two lines of news at every turn of every other.
        agents.update(tx, agent, status="working", note=None, status_at=tx.now.wall)
    return agents.get(tx, agent["id"])


def end(tx: Transaction, agent: Row) -> None:
    """Records that the agent is between turns, so that it can be woken."""
    if agent["idle"]:
        return
    agent = agents.update(
        tx,
        agent,
        idle=True,
        turn_at=None,
        turn_ended_at=tx.now.wall,
        turn_ended_steady=tx.now.steady,
        seen_at=tx.now.wall,
    )
    handovers.ring(tx, agent["id"])
    if agent["observed"] and agent["status"] != "blocked":
        _settle_status(tx, agent)


def undo_wake(tx: Transaction, agent: Row) -> None:
    """Gives back the mail of a wake that started no turn, and marks the agent as idle again."""
    if agent["woken_at"] is not None:
        handovers.settle_wake(tx, agent, arrived=False)
        end(tx, agent)


def forget(tx: Transaction, agent: Row) -> None:
    """Records that nothing is known of the agent's turn, as while its harness starts."""
    if agent["idle"] or agent["turn_at"] is not None:
        agents.update(tx, agent, idle=False, turn_at=None)
        handovers.ring(tx, agent["id"])


def _settle_status(tx: Transaction, agent: Row) -> None:
    own = board.owned_by(tx, agent, 1)
    status = activity.status_after_turn(
        holds_task=bool(own),
        has_finished_task=board.has_finished_any(tx, agent),
        awaits=agent["name"] in awaiting.by_agent(tx, agent["room_id"]),
        has_failed=agent["problem"] == "error",
    )
    if status == "done":
        agents.set_status(tx, agent, status, None)
        convergence.after_change(tx, agent["room_id"], is_news=False)
    elif status != agent["status"]:
        agents.update(
            tx, agent, status=status, note=own[0].title if own else None, status_at=tx.now.wall
        )
