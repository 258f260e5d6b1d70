"""Who may move a task, and from which state."""

import pytest

from morse_core.rules import tasks
from morse_core.types.tasks import Task

ACTORS = {
    "owner": tasks.Actor("owner", is_person=False, may_take=True, is_only_addressee=False),
    "addressee": tasks.Actor("addressee", is_person=False, may_take=True, is_only_addressee=True),
    "author": tasks.Actor("author", is_person=False, may_take=False, is_only_addressee=False),
    "person": tasks.Actor("person", is_person=True, may_take=False, is_only_addressee=False),
}
ALLOWED = {
    ("waiting", "done"): "person",
    ("waiting", "cancel"): "author person",
    ("open", "take"): "owner addressee",
    ("open", "done"): "addressee person",
    ("open", "cancel"): "author person",
    ("taken", "done"): "owner person",
    ("taken", "drop"): "owner person",
    ("taken", "cancel"): "author person",
    ("waiting", "assign"): "author person",
    ("open", "assign"): "author person",
    ("taken", "assign"): "author person",
    ("done", "reopen"): "author person",
}


def task(state):
    return Task(
        id=5,
        thread_id="t5",
        title="Fix it",
        state=state,
        author="author",
        owner="owner" if state in ("taken", "done") else None,
        to=(),
        after=(3, 4),
        waits_on=(3, 4) if state == "waiting" else (),
        paths=(),
        note=None,
        created_at=0,
        changed_at=0,
    )


@pytest.mark.parametrize("move", ["take", "done", "drop", "cancel", "reopen", "assign"])
@pytest.mark.parametrize("state", ["waiting", "open", "taken", "done", "cancelled"])
def test_who_may_make_each_move(state, move):
    allowed = [name for name, who in ACTORS.items() if not tasks.refusal(move, task(state), who)]
    assert allowed == ALLOWED.get((state, move), "").split()


@pytest.mark.parametrize(
    ("move", "state", "actor", "text"),
    [
        ("take", "taken", "owner", "taken by owner. It is yours already."),
        ("take", "waiting", "owner", "waiting on 3, 4. Only an open task can be taken."),
        ("take", "open", "author", "open, with no owner. You are not among those who may take it."),
        ("done", "open", "owner", "open, with no owner. Take it first."),
        ("done", "waiting", "owner", "waiting on 3, 4. It cannot be finished before those."),
        ("done", "taken", "author", "taken by owner. Only its owner or a person can finish it."),
        ("drop", "taken", "author", "taken by owner. Only its owner or a person can drop it."),
        ("drop", "open", "person", "open, with no owner. Only a taken task can be dropped."),
        ("cancel", "taken", "owner", "taken by owner. Only its author (author) or a person can"),
        ("cancel", "done", "person", "done (owner: owner). A finished task does not change."),
    ],
)
def test_a_refusal_gives_the_state_and_the_reason(move, state, actor, text):
    assert tasks.refusal(move, task(state), ACTORS[actor]).startswith(f"Task 5 is {text}")
