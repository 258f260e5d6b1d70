"""Keeps what git last said: each task's commit, what has landed, and each agent's changes."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from morse_core import limits, names
from morse_core.rules import stalls
from morse_core.store.members import agents
from morse_core.store.transaction import Row, Transaction
from morse_core.types.agents import Agent
from morse_core.types.code import Changes, Code, Overlap, TaskCode

_EARLIER_KEPT = 20
_COLUMNS = """SELECT t.id, title, state, (SELECT name FROM agents WHERE id = owner_id), branch,
                     base, commit_id, earlier, landed_in, compared_with, changed_at FROM tasks t"""
UNLANDED = "branch IS NOT NULL AND landed_in IS NULL"
"""The condition for the tasks that have carried code which has not landed."""
AWAITS_REVIEW = f"{UNLANDED} AND state = 'done' AND commit_id IS NOT NULL AND owner_id IS NOT NULL"
"""`TaskCode.awaits_review`, as a condition on the tasks table."""
HAS_UNLANDED_COMMITS = f"{UNLANDED} AND (commit_id IS NOT NULL OR earlier != '[]')"
"""The condition for the tasks with unlanded commits, including cancelled and discarded ones."""


def of_tasks(
    tx: Transaction, room_id: int, ids: Sequence[int] = (), landed_in: Sequence[str] = ()
) -> list[TaskCode]:
    """Returns the unlanded code, and any that is of `ids` or that landed in those commits."""
    rows = tx.rows(
        f"{_COLUMNS} {tx.using('tasks_unlanded')} WHERE room_id = :room AND {UNLANDED}",
        room=room_id,
    )
    for column, wanted in (("t.id", ids), ("landed_in", landed_in)):
        if wanted:
            sql = f"""{_COLUMNS} WHERE {column} {tx.among(":wanted")}
                      AND landed_in IS NOT NULL AND +room_id = :room"""
            rows += tx.rows(sql, wanted=tx.array(wanted), room=room_id)
    found = {
        row[0]: TaskCode(*row)._replace(earlier=tuple(json.loads(row["earlier"]))) for row in rows
    }
    return [found[task_id] for task_id in sorted(found)]


def exists(tx: Transaction, room_id: int) -> bool:
    """Returns whether any of the room's tasks has had a commit."""
    return any(
        tx.row(
            f"SELECT 1 FROM tasks {tx.using(index)} WHERE room_id = :room AND {which} LIMIT 1",
            room=room_id,
        )
        for index, which in (
            ("tasks_unlanded", UNLANDED),
            ("tasks_landed", "landed_in IS NOT NULL"),
        )
    )


def bases(tx: Transaction, room_id: int) -> list[str]:
    """Returns the branches on which work has landed."""
    sql = f"""SELECT DISTINCT base FROM tasks {tx.using("tasks_landed")}
              WHERE room_id = :room AND landed_in IS NOT NULL ORDER BY base"""
    return tx.column(sql, room=room_id)


def unreviewed(tx: Transaction, room_id: int) -> list[stalls.Unreviewed]:
    """Returns each agent's finished work that has not landed."""
    by_owner = defaultdict(list)
    for task in of_tasks(tx, room_id):
        if task.awaits_review and task.owner:
            by_owner[task.owner].append(task)
    return [stalls.Unreviewed(owner, tasks) for owner, tasks in sorted(by_owner.items())]


def attach(tx: Transaction, task_id: int, code: Code) -> None:
    """Gives a task its commit. An earlier one is remembered, since others may have built on it."""
    _set_commit(tx, task_id, code.commit)
    tx.execute(
        "UPDATE tasks SET branch = :branch WHERE id = :task", branch=code.branch, task=task_id
    )


def detach(tx: Transaction, task_id: int) -> None:
    """Takes a task's commit from it."""
    _set_commit(tx, task_id, None)


def changes(tx: Transaction, room_id: int) -> dict[int, tuple[Changes, float]]:
    """Returns each agent's changes and when they were measured, by the agent's id."""
    sql = "SELECT agent_id, figures, at FROM changes WHERE room_id = :room ORDER BY agent_id"
    return {
        agent_id: (_decoded(figures), at) for agent_id, figures, at in tx.rows(sql, room=room_id)
    }


def with_changes(tx: Transaction, room_id: int, roster: Sequence[Agent]) -> list[Agent]:
    """Returns the roster with each agent's changes, as git last told them."""
    known = {own.agent: own for own, _ in changes(tx, room_id).values()}
    return [
        dataclasses.replace(agent, changes=own, branch=agent.branch or own.branch)
        if (own := known.get(agent.name))
        else agent
        for agent in roster
    ]


def record_changes(tx: Transaction, agent: Row, own: Changes | None) -> None:
    """Records an agent's changes, or that it has no worktree. Overlaps are noted on both sides."""
    name, theirs = agent["name"], {names.key(o.other): o for o in own.overlaps} if own else {}
    for other_id, (other, at) in changes(tx, agent["room_id"]).items():
        if other_id != agent["id"]:
            kept = [
                overlap for overlap in other.overlaps if names.key(overlap.other) != agent["key"]
            ]
            if shared := theirs.get(names.key(other.agent)):
                kept.append(shared._replace(other=name))
            if sorted(kept) != sorted(other.overlaps):
                _put(tx, agents.get(tx, other_id), other._replace(overlaps=tuple(sorted(kept))), at)
    if own:
        _put(tx, agent, own._replace(agent=name), tx.now.wall)
    else:
        tx.execute("DELETE FROM changes WHERE agent_id = :agent", agent=agent["id"])


def _set_commit(tx: Transaction, task_id: int, commit: str | None) -> None:
    known = tx.rows(
        "SELECT commit_id, earlier, landed_in FROM tasks WHERE id = :task", task=task_id
    )[0]
    if known["commit_id"] != commit:
        earlier = [] if known["landed_in"] else [*json.loads(known["earlier"]), known["commit_id"]]
        tx.execute(
            """UPDATE tasks SET commit_id = :commit, earlier = :earlier, base = NULL,
                                landed_in = NULL, compared_with = NULL WHERE id = :task""",
            commit=commit,
            earlier=json.dumps([*filter(None, earlier)][-_EARLIER_KEPT:]),
            task=task_id,
        )


def _put(tx: Transaction, agent: Row, own: Changes, at: float) -> None:
    figures = limits.checked_text(
        "list of changes", json.dumps(own._asdict()), limits.CHANGES_BYTES
    )
    tx.execute(
        """INSERT INTO changes (agent_id, room_id, at, figures)
           VALUES (:agent, :room, :at, :figures)
           ON CONFLICT (agent_id) DO UPDATE SET at = :at, figures = :figures""",
        agent=agent["id"],
        room=agent["room_id"],
        at=at,
        figures=figures,
    )


def _decoded(figures: str) -> Changes:
    found = Changes(**{key: _tuples(value) for key, value in json.loads(figures).items()})
    return found._replace(overlaps=tuple(Overlap(*overlap) for overlap in found.overlaps))


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
