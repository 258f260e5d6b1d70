"""Drives a real store's tasks beside a reference that shares no code with morse."""

import asyncio
import re
from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from morse_core import InputError, Mailbox
from tests.support import Clock

NAMES = ["api", "web", "db"]
PERSON = "operator"
agents, anyone = st.sampled_from(NAMES), st.sampled_from([*NAMES, PERSON])
recent = st.integers(1, 4)
with_tasks = precondition(lambda self: self.jobs)


@dataclass
class Job:
    id: int
    author: str
    to: list
    after: list
    owner: str | None = None
    ended: str | None = None
    waits_on: frozenset = frozenset()

    @property
    def state(self):
        return self.ended or ("taken" if self.owner else "waiting" if self.waits_on else "open")

    def is_open_to(self, name):
        return self.state == "open" and name in (self.to or NAMES)


class TaskMachine(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.runner = asyncio.Runner()
        self.box = Mailbox("shop", path=store, environ={}, clock=Clock())
        self.members = {name: self.runner.run(self.box.join(name)) for name in NAMES}
        self.members[PERSON] = self.box.acting_as()
        self.jobs = []

    def teardown(self):
        self.runner.run(self.box.close())
        self.runner.close()

    def attempt(self, call, *, allowed):
        try:
            result = self.runner.run(call)
        except InputError:
            result = None
        assert (result is not None) == allowed, "a move is made if, and only if, it is allowed"
        return result

    def pick(self, back):
        return self.jobs[-back:][0]

    def check_offers(self, opened=(), *, but=None):
        """Since the last step, each task that opened was mailed to one taker, and no other was."""
        mail = [(n, one) for n in NAMES for one in self.runner.run(self.members[n].inbox())]
        mailed = [
            (int(message.thread_id[1:]), name)
            for name, message in mail
            if message.kind == "task" or re.match(r"Task \d+ is open again", message.body)
        ]
        due = {j.id: j for j in opened if any(j.is_open_to(n) for n in NAMES if n != but)}
        assert sorted(number for number, _ in mailed) == sorted(due), "one agent is mailed"
        assert all(due[number].is_open_to(name) for number, name in mailed), "a taker is mailed"
        return mail

    @rule(
        name=anyone,
        to=st.lists(agents, max_size=2, unique=True),
        backs=st.lists(recent, max_size=2),
    )
    def add(self, name, to, backs):
        after = [self.pick(back) for back in backs if self.jobs]
        call = self.members[name].add_task(
            f"job {len(self.jobs)}", to=to or None, after=[job.id for job in after]
        )
        if added := self.attempt(call, allowed=all(job.ended != "cancelled" for job in after)):
            waits_on = frozenset(job.id for job in after if job.ended != "done")
            self.jobs.append(Job(added.id, name, to, after, waits_on=waits_on))
        self.check_offers(self.jobs[-1:] if added else (), but=name)

    @rule(name=anyone, finished=st.integers(0, 2))
    def fan_in(self, name, finished):
        """A task that waits on two, which single steps would seldom arrange."""
        for backs in ([], [], [1, 2]):
            self.add(name, [], backs)
        for back in (3, 2)[:finished]:
            self.finish(PERSON, back)

    @with_tasks
    @rule(name=agents, back=recent)
    def take(self, name, back):
        job = self.pick(back)
        if self.attempt(self.members[name].take_task(job.id), allowed=job.is_open_to(name)):
            job.owner = name
        self.check_offers()

    @rule(name=agents)
    def take_the_oldest(self, name):
        job = next((job for job in self.jobs if job.is_open_to(name)), None)
        if taken := self.attempt(self.members[name].take_task(), allowed=job is not None):
            assert taken.id == job.id, "the oldest is taken"
            job.owner = name
        self.check_offers()

    @with_tasks
    @rule(name=anyone, back=recent)
    def finish(self, name, back):
        job, waiting = self.pick(back), [job for job in self.jobs if job.state == "waiting"]
        may = name in (PERSON, job.owner) or (job.state == "open" and job.to == [name])
        if self.attempt(self.members[name].finish_task(job.id), allowed=may and not job.ended):
            job.ended, job.owner = "done", job.owner or (None if name == PERSON else name)
            job.waits_on = frozenset()
            for follower in self.jobs:
                follower.waits_on -= {job.id}
        self.check_offers(waiting)

    @with_tasks
    @rule(name=anyone, back=recent)
    def drop(self, name, back):
        job = self.pick(back)
        owner, allowed = job.owner, job.state == "taken" and name in (PERSON, job.owner)
        if self.attempt(self.members[name].drop_task(job.id), allowed=allowed):
            job.owner = None
        self.check_offers([job] if allowed else (), but=owner)

    @with_tasks
    @rule(name=anyone, back=recent)
    def cancel(self, name, back):
        job = self.pick(back)
        allowed = name in (PERSON, job.author) and not job.ended
        if self.attempt(self.members[name].cancel_task(job.id), allowed=allowed):
            job.ended = "cancelled"
        self.check_offers()

    @with_tasks
    @rule(name=anyone, back=recent)
    def reopen(self, name, back):
        job = self.pick(back)
        owner, allowed = job.owner, job.ended == "done" and name in (PERSON, job.author)
        if self.attempt(self.members[name].reopen_task(job.id, "again"), allowed=allowed):
            job.to, job.owner, job.ended = [owner] if owner else job.to, None, None
            for follower in self.jobs:
                if job in follower.after and follower.state in ("open", "waiting"):
                    follower.waits_on |= {job.id}
        mail = self.check_offers([job] if allowed and not owner else (), but=name)
        told = [to for to, message in mail if "is sent back" in message.body]
        assert told == ([owner] if allowed and owner not in (None, name) else []), "owner is told"

    @with_tasks
    @rule(name=anyone, back=recent, to=st.lists(agents, min_size=1, max_size=2, unique=True))
    def assign(self, name, back, to):
        job = self.pick(back)
        owner, allowed = job.owner, not job.ended and name in (PERSON, job.author)
        moves = allowed and job.state != "waiting" and to != [owner]
        if self.attempt(self.members[name].assign_task(job.id, to), allowed=allowed):
            job.to, job.owner = to, None if moves else owner
        mail = self.check_offers([job] if moves else (), but=owner or name)
        told = [to for to, message in mail if "Stop work" in message.body]
        assert told == ([owner] if moves and owner not in (None, name) else []), "owner is told"

    @rule(name=agents)
    def restart(self, name):
        """It keeps its tasks, and may be reminded of one that is open to it."""
        self.runner.run(self.members[name].leave())
        self.members[name] = self.runner.run(self.box.join(name))
        mail = self.runner.run(self.members[name].inbox())
        open_to_it = [f"t{job.id}" for job in self.jobs if job.is_open_to(name)]
        assert [one.thread_id for one in mail] in [[], *([one] for one in open_to_it)]
        self.check_offers()

    @invariant()
    def tasks_and_owners_are_true(self):
        found = self.runner.run(self.box.tasks(finished=True))
        assert [task.id for task in found] == [job.id for job in self.jobs], "none lost"
        assert [task.state for task in found] == [j.state for j in self.jobs], "none opened early"
        assert [task.owner for task in found] == [job.owner for job in self.jobs], "one owner"
        for agent in self.runner.run(self.box.roster()):
            own = [job.id for job in self.jobs if (job.state, job.owner) == ("taken", agent.name)]
            assert list(agent.tasks) == own, "one owner"
