"""Checks the racers' journal. It knows nothing of the store.

A racer writes `took` after its call returns, and `dropping` or `finishing` before it calls. So it
owns a task for at least as long as the journal says, and two such spans can never overlap.
"""

from typing import NamedTuple

FAULTS = ("two_owners", "opened_early", "done_twice", "lost")


class Event(NamedTuple):
    agent: str
    what: str
    task: int


def check(after, events, done):
    """`after` has each task's blockers, and `done` those that the final list shows as done."""
    faults = dict.fromkeys(FAULTS, 0)
    owners, finishing, finished, relied_on = {}, set(), set(), set()
    for agent, what, task in events:
        if what in ("took", "resumed"):
            is_its_own = what == "resumed" and owners.get(task) == agent
            faults["two_owners"] += task in owners and not is_its_own
            faults["done_twice"] += task in finished
            # A blocker that is worked on again was not done when its follower was taken.
            faults["opened_early"] += task in relied_on or not finishing.issuperset(after[task])
            owners[task] = agent
            finishing.discard(task)
            relied_on.update(after[task])
        elif what == "dropping":
            owners.pop(task, None)
            finishing.discard(task)
        elif what == "finishing":
            owners.pop(task, None)
            finishing.add(task)
        elif what == "finished":
            faults["done_twice"] += task in finished
            finished.add(task)
    faults["lost"] = len(set(after) - (finishing & done))
    return faults
