"""An agent's work on tasks amid its mail, noted as the task race's checker reads it."""

import time
from collections import Counter

from tests.soak import race_checker
from tests.soak.checker import Told
from tests.soak.race_checker import Event
from tests.support import PATIENCE

FAULTS = ("two_owners", "opened_early", "done_twice", "tasks_lost", "tasks_added_twice")
_MOST_UNFINISHED = 24  # so that one page lists them all, even if every agent adds one at once


class TaskWork:
    def __init__(self, client):
        self.client, self.record, self.dice = client, client.record, client.dice
        self.held = self.move = None
        self.may_have_moved = False

    def step(self, *, may_add=True):
        """A task is held from one step to the next, so that kills and stops fall in between.

        Returns whether any task may be unfinished.
        """
        if self.held:
            self._let_go()
            return True
        _, listed = self.client.call("task", action="list")
        if listed is None:
            return True
        tasks = listed["tasks"]
        if own := [task for task in tasks if task.get("owner") == self.client.name]:
            self._hold(own[0], "resumed")  # the answer to its take was lost
            return True
        if may_add and len(tasks) < _MOST_UNFINISHED:
            self._add([task["id"] for task in tasks])
        # Some tries are for one of the oldest, whatever its state.
        if tasks and self.dice.random() < 0.4:
            self._take(id=self.dice.choice(tasks[:8])["id"])
        elif tasks:
            self._take()
        return bool(tasks)

    def _add(self, unfinished):
        after = self.dice.sample(unfinished, min(len(unfinished), self.dice.choice([0, 0, 1, 2])))
        title = self.client.new_text()
        self.record.added[title] = after, "unknown"
        outcome, _ = self.client.call("task", action="add", title=title, after=after)
        self.record.added[title] = after, outcome

    def _take(self, **which):
        outcome, result = self.client.call("task", action="take", **which)
        if outcome == "not allowed":
            self._note("refused", which["id"])
        elif result and result["task"]:
            self._hold(result["task"], "took")

    def _hold(self, task, how):
        self.held, self.move, self.may_have_moved = task, None, False
        self._note(how, task["id"])

    def _let_go(self):
        """A move with no answer is tried again, and only then may it be refused."""
        number, author = self.held["id"], self.held["title"].split()[0]
        if not self.move:
            self.move = "drop" if self.dice.random() < 0.15 else "done"
            self._note("dropping" if self.move == "drop" else "finishing", number)
        note, outcome = self.client.new_text(), "unknown"
        what = "is done" if self.move == "done" else "was dropped, and is open again"
        try:
            outcome, _ = self.client.call("task", action=self.move, id=number, note=note)
        finally:
            self.may_have_moved |= outcome == "unknown"
            if author != self.client.name and outcome != "not allowed":
                self.record.tell(Told(f"Task {number} {what}: {note}", (author,), outcome))
        if outcome == "not allowed" and not self.may_have_moved:
            self.record.errors.append(f"{self.client.name} was refused its own task {number}")
        if outcome == "filed" and self.move == "done":
            self._note("finished", number)
        if outcome in ("filed", "not allowed"):
            self.held = None

    def _note(self, what, number):
        self.record.task_events.append(Event(self.client.name, what, number))


def finish_all(clients):
    """Gives up once nobody has got a task for a long time. The checker then finds the rest lost."""
    events, deadline = clients[0].record.task_events, time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        before = len(events)
        if not sum(client.tasks.step(may_add=False) for client in clients):
            return
        if any(event.what == "finished" for event in events[before:]):
            deadline = time.monotonic() + PATIENCE


def figures(record, listed):
    """`listed` is every task of the room, at the end."""
    after = {task.id: record.added[task.title][0] for task in listed}
    done = {task.id for task in listed if task.state == "done"}
    faults = race_checker.check(after, record.task_events, done)
    copies, moves = Counter(t.title for t in listed), Counter(e.what for e in record.task_events)
    outcomes = [(outcome, copies[title]) for title, (_, outcome) in record.added.items()]
    return {
        "tasks": len(listed),
        "dependencies": sum(map(len, after.values())),
        "takes": moves["took"] + moves["resumed"],
        "refused_takes": moves["refused"],
        "drops": moves["dropping"],
        "tasks_lost": faults.pop("lost") + outcomes.count(("filed", 0)),
        "tasks_added_twice": sum(n > (outcome != "refused") for outcome, n in outcomes),
        **faults,
    }
