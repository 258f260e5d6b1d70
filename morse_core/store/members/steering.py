"""Keeps an agent's stop, its harness's problem, and the marker that alerts its tool hooks."""

from morse_core.store import rooms
from morse_core.store.attention import decisions
from morse_core.store.mail import handovers, messages
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Transaction
from morse_core.text import one_line
from morse_core.types.agents import Problem


def stop(tx: Transaction, agent: Row, by: str, note: str | None) -> None:
    """Stops an agent. If it is already stopped, only a new note has an effect."""
    if agent["stop"] and note in (None, agent["stop_note"]):
        set_marker(tx, agent)
        return
    tx.execute(
        """UPDATE agents SET stop = 'asked', stop_note = :note, stop_ended_park = FALSE
           WHERE id = :agent""",
        note=note,
        agent=agent["id"],
    )
    set_marker(tx, agent)
    _log(tx, agent, f"was stopped by {by}" + (f": {one_line(note)}" if note else ""))


def lift(tx: Transaction, agent: Row, by: str) -> bool:
    """Lifts an agent's stop. Returns whether the agent had been stopped."""
    if agent["stop"]:
        sql = "UPDATE agents SET stop = NULL, stop_note = NULL WHERE id = :agent"
        tx.execute(sql, agent=agent["id"])
        _log(tx, agent, f"was resumed {by}")
    return bool(agent["stop"])


def resume(tx: Transaction, agent: Row, by: str) -> bool:
    """Lifts the agent's stop, and forgets its last error. Returns whether it had either."""
    if has_failed := agent["problem"] == "error":
        agents.update(tx, agent, problem=None, retry_at=None, retries=0)
    return lift(tx, agent, by) or has_failed


def mark_obeyed(tx: Transaction, agent: Row) -> None:
    if agent["stop"] == "asked":
        sql = "UPDATE agents SET stop = 'obeyed' WHERE id = :agent AND stop = 'asked'"
        tx.execute(sql, agent=agent["id"])


def ends_park(tx: Transaction, agent: Row) -> bool:
    """Returns `True` once for each stop, so that one park ends to tell the agent of it.

    Later parks wait, or an agent that idles in a park would spin.
    """
    if not agent["stop_ended_park"]:
        tx.execute("UPDATE agents SET stop_ended_park = TRUE WHERE id = :agent", agent=agent["id"])
    return not agent["stop_ended_park"]


def set_problem(
    tx: Transaction, agent: Row, problem: Problem, detail: str | None, subagent: str | None
) -> None:
    """Records that the agent's harness is at a permission prompt, or has met an error.

    A harness may report one prompt twice, so a repeat keeps the time of the first report.
    """
    is_known = problem == agent["problem"]
    if is_known and (detail is None or agent["problem_detail"]):
        return
    tx.execute(
        """UPDATE agents SET problem = :problem, problem_detail = :detail, problem_at = :at,
                             problem_steady = :steady, problem_of = :subagent WHERE id = :agent""",
        problem=problem,
        detail=detail,
        at=agent["problem_at"] if is_known else tx.now.wall,
        steady=agent["problem_steady"] if is_known else tx.now.steady,
        subagent=subagent,
        agent=agent["id"],
    )
    set_marker(tx, agent)


def clear_problem(tx: Transaction, agent: Row) -> None:
    if agent["problem"]:
        tx.execute(
            "UPDATE agents SET problem = NULL, retry_at = NULL WHERE id = :agent", agent=agent["id"]
        )


def clear_own_problem(tx: Transaction, agent: Row, subagent: str | None) -> None:
    """Clears the problem only if this subagent, or with `None` the agent itself, had it.

    An agent and its subagents run side by side, so a tool call by one says nothing of the others.
    """
    if agent["problem_of"] == subagent:
        clear_problem(tx, agent)


def set_marker(tx: Transaction, agent: Row, *, is_set: bool = True) -> None:
    tx.markers[rooms.name(tx, agent["room_id"]), agent["name"]] = is_set


def check_marker(tx: Transaction, agent: Row) -> None:
    """Sets the agent's marker if a stop, a problem or urgent mail waits, and else clears it.

    Call it before changing anything: a change may roll back, but a removed file stays removed.
    """
    is_due = (
        agent["stop"] or agent["problem"] or agent["woken_at"] or decisions.urgent(tx, agent["id"])
    )
    set_marker(tx, agent, is_set=bool(is_due))


def check_all_markers(tx: Transaction) -> None:
    for agent in tx.rows("SELECT * FROM agents WHERE joined AND NOT is_operator"):
        check_marker(tx, agent)


def _log(tx: Transaction, agent: Row, what: str) -> None:
    tx.needs_sync = True
    agents.revise(tx, agent)
    messages.insert(tx, agent, "system", f"{agent['name']} {what}")
    handovers.ring(tx, agent["id"])
