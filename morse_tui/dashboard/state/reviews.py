"""Loads the work that the person reviews, and carries out what they decide, other than landing."""

from typing import NamedTuple

from morse_core import names
from morse_core.text import count_of
from morse_core.types.code import Review
from morse_core.types.tasks import Task
from morse_core.work import reviewing
from morse_tui.dashboard.state.comments import Feedback
from morse_tui.dashboard.state.feed import Feed


class Subject(NamedTuple):
    """What to review: a task, or with no `task_id` the agent's latest finished work."""

    room: str
    agent: str
    task_id: int | None = None
    is_everything: bool = False
    """Whether to show all that the agent has changed. `task_id` is then the task to go back to."""


class Work(NamedTuple):
    """A diff, and the task that it belongs to, if any."""

    room: str
    review: Review
    task: Task | None

    @property
    def key(self) -> tuple[str, str, int | None]:
        return self.room, self.review.agent, self.review.task_id

    @property
    def label(self) -> str:
        return f"task {self.task.id}" if self.task else f"{self.review.agent}'s work"

    @property
    def task_to_reopen(self) -> int | None:
        """The finished task that comments go back with, or `None` if they go as a message."""
        if self.task:
            return self.task.id if self.task.state == "done" else None
        agent = names.key(self.review.agent)
        own = (t for t in self.review.comes_along if names.key(t.owner or "") == agent)
        finished = [task for task in own if task.awaits_review]
        return max(finished, key=lambda task: task.finishing_order).id if finished else None

    @property
    def why_it_cannot_land(self) -> str | None:
        review, task = self.review, self.task
        if task and task.landed:
            return f"Task {task.id} has landed on {review.base}."
        if task and task.state != "done":
            return f"Task {task.id} is {task.state}, and only a finished task can land."
        if task and (other := next((t for t in review.comes_along if t.is_sent_back), None)):
            return f"It brings task {other.id}, which was sent back and is not finished yet."
        if review.commit is None:
            return f"This has uncommitted work, so it cannot land until {review.agent} commits."
        return None if review.files else f"There is nothing here that {review.base} lacks."


async def load(feed: Feed, subject: Subject) -> Work:
    if subject.is_everything:
        review = await reviewing.of_agent(feed.project, subject.agent)
    elif subject.task_id is not None:
        review = await reviewing.of_task(feed.project, subject.task_id)
    else:
        review = await reviewing.awaiting(feed.project, subject.agent)
    task = None if review.task_id is None else await feed.queries.task(review.task_id)
    return Work(subject.room, review, task)


async def next_subject(feed: Feed) -> Subject | None:
    """Returns the first work of this room that awaits review, and was not dismissed."""
    overview = await feed.queries.overview(probe=False)
    agents = (stall.agents[0] for stall in overview.stalls if stall.kind == "review")
    return next((Subject(overview.room, agent) for agent in agents), None)


async def send_back(feed: Feed, work: Work, feedback: Feedback) -> str:
    """Sends the feedback to the agent and clears it. Returns a sentence that says so."""
    agent, count = work.review.agent, len(feedback.comments)
    comments = f", with {count_of(count, 'comment')}" if count else ""
    if (task_id := work.task_to_reopen) is None:
        await feed.member.send(agent, feedback.as_note(), subject="Review of your changes")
        outcome = f"Wrote to {agent}{comments}."
    else:
        await feed.member.reopen_task(task_id, feedback.as_note())
        outcome = f"Task {task_id} went back to {agent}{comments}."
    feedback.clear()
    return outcome
