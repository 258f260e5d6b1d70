"""Records how a review ended: the work landed, or was discarded."""

from collections.abc import Sequence

from morse_core.store.state import convergence
from morse_core.store.transaction import Transaction
from morse_core.store.work import code
from morse_core.types.code import Finding


def record_findings(tx: Transaction, room_id: int, findings: Sequence[Finding]) -> None:
    """Records what has landed. A finding about a commit that the task no longer has is ignored."""
    awaiting = _agents_awaiting(tx, room_id)
    for finding in findings:
        tx.execute(
            """UPDATE tasks SET base = :base, landed_in = :landed_in, compared_with = :compared_with
               WHERE id = :task_id AND +room_id = :room AND commit_id = :commit""",
            room=room_id,
            **finding._asdict(),
        )
    _end_parks(tx, room_id, awaiting)


def discard(tx: Transaction, room_id: int, branch: str) -> list[int]:
    """Takes the commits from a branch's unlanded tasks, and returns those tasks."""
    awaiting = _agents_awaiting(tx, room_id)
    ids = [task.id for task in code.of_tasks(tx, room_id) if task.branch == branch and task.commit]
    for task_id in ids:
        code.detach(tx, task_id)
    _end_parks(tx, room_id, awaiting)
    return ids


def _agents_awaiting(tx: Transaction, room_id: int) -> set[str]:
    return {work.agent for work in code.unreviewed(tx, room_id)}


def _end_parks(tx: Transaction, room_id: int, awaiting: set[str]) -> None:
    """Tells of convergence, if one of these agents stayed parked only for a review that is over."""
    if awaiting - _agents_awaiting(tx, room_id):
        convergence.after_change(tx, room_id, is_news=True)
