"""`Member`: what an agent, a command or the person can do in a room."""

from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import TypeVar

from morse_core import limits, names
from morse_core.api.handover import Handover, TrackedHandover, Unconfirmed
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.git import locating
from morse_core.rules import files
from morse_core.service.interfaces import MemberOperations
from morse_core.types.agents import Agent, Profile
from morse_core.types.code import Discarded, Landing, Progress
from morse_core.types.mail import Answer, Message, Mute, Receipt, Sent, Wake, has_mail
from morse_core.types.tasks import Finished, NewTask, Task
from morse_core.work import carrying, discarding, landing
from morse_core.work.project import Project

To = str | Iterable[str]
Mail = TypeVar("Mail", Answer, Wake, list[Message])


class Member:
    """Speaks under one name. `Mailbox.join` or `Mailbox.acting_as` makes it. Calls may overlap."""

    def __init__(
        self,
        operations: MemberOperations,
        settings: Settings,
        unconfirmed: Unconfirmed | None = None,
        project: Project | None = None,
    ) -> None:
        """Without a `project` it runs no git, as a server must not for a client's tools."""
        self._operations, self._settings, self._project = operations, settings, project
        self._unconfirmed = unconfirmed or Unconfirmed()

    @property
    def name(self) -> str:
        return self._operations.standing.name

    @property
    def unread(self) -> int:
        """How much mail was still waiting after the latest call."""
        return self._operations.standing.unread

    @property
    def stopped(self) -> str | bool:
        """Whether the person had stopped this agent at its latest call: their note, or `True`."""
        return self._operations.standing.stopped

    def take_loop(self) -> str | None:
        """Returns, once only, the agent with which this member keeps trading questions."""
        return self._operations.take_loop()

    async def register(
        self,
        *,
        role: str | None = None,
        description: str | None = None,
        skills: str | Iterable[str] | None = None,
    ) -> None:
        """Updates the profile. What is not given stays as it is."""
        await self._call().register(Profile.checked(role, description, skills))

    async def send(
        self,
        to: To,
        body: str,
        *,
        subject: str | None = None,
        thread_id: str | None = None,
        reply_to: int | None = None,
        queue: bool = False,
        now: bool = False,
    ) -> Sent:
        """Files a message exactly once, or raises and files nothing.

        `to` takes names, patterns, `skill:TAG`, `role:NAME` and `*`. With `queue`, a name need not
        have joined yet. With `now`, the operator cuts in between two tool calls.
        """
        return await self._call().send(
            names.listed(to),
            body,
            subject=subject,
            thread_id=thread_id,
            reply_to=reply_to,
            queue=queue,
            now=now,
        )

    async def reply(
        self, thread_id: str, body: str, *, to: To | None = None, now: bool = False
    ) -> Sent:
        """Writes on a thread: to the asker if an answer is owed, else to who wrote last."""
        limits.checked_str("thread_id", thread_id)
        recipients = None if to is None else names.listed(to)
        return await self._call().send(recipients, body, thread_id=thread_id, now=now)

    async def post_question(self, to: To, body: str, *, subject: str | None = None) -> Sent:
        """Files an ask without parking. `wait_for_reply` collects the answer."""
        return await self._call().send(names.listed(to), body, subject=subject, ask=True)

    async def ask(
        self,
        to: To,
        body: str,
        *,
        subject: str | None = None,
        timeout: float | None = None,
        handover: Handover | None = None,
    ) -> Answer:
        """Asks, and parks until the answer, other mail or the timeout."""
        seconds = self._settings.park_seconds(timeout)
        ask = partial(self._call().ask, names.listed(to), body, subject=subject, seconds=seconds)
        return await self._receive(ask, handover)

    async def wait(
        self, *, timeout: float | None = None, handover: Handover | None = None
    ) -> list[Message]:
        """Parks until mail comes, and returns it. The list is empty at a timeout or a stop."""
        return list((await self._park(timeout, handover, until_converged=False)).inbox)

    async def park(self, *, timeout: float | None = None, handover: Handover | None = None) -> Wake:
        """Parks as `wait` does, but also ends when the room converges."""
        return await self._park(timeout, handover, until_converged=True)

    async def wait_for_reply(
        self, thread_id: str, *, timeout: float | None = None, handover: Handover | None = None
    ) -> Answer:
        """Resumes an ask. An answer that came meanwhile is returned at once."""
        limits.checked_str("thread_id", thread_id)
        seconds = self._settings.park_seconds(timeout)
        return await self._receive(
            partial(self._call().park_on, thread_id, seconds=seconds), handover
        )

    async def inbox(self, *, handover: Handover | None = None) -> list[Message]:
        """Returns one page of unread mail, oldest first. `unread` says whether there is more."""
        return await self._receive(self._call().inbox, handover)

    def handover(self, *, size: int | None = None) -> Handover:
        """Returns a handover for one call. With a `size`, mail is cut to fit that many bytes."""
        return TrackedHandover(size, self._operations.settle)

    async def set_status(self, status: str, note: str | None = None) -> list[Agent]:
        """Sets `idle`, `working`, `blocked` or `done`. Returns who else is online and not done."""
        return await self._call().set_status(status, note)

    async def unread_from(self) -> list[str]:
        """Returns who wrote the mail that is still unread."""
        return await self._call().unread_from()

    async def receipts(self, ids: Iterable[int] | None = None) -> list[Receipt]:
        """Returns a receipt for each recipient of these messages; by default, of the last ten."""
        if not isinstance(ids, Iterable | None):
            raise InputError("The ids must be a list.")
        return await self._call().receipts(None if ids is None else list(ids))

    async def mute(
        self,
        *,
        minutes: float,
        sender: str | None = None,
        thread_id: str | None = None,
        agent: str | None = None,
    ) -> list[Mute]:
        """Files a sender's or a thread's chatter with no notice; 0 minutes lifts that.

        The operator may do so for another `agent`. Returns the mutes in force.
        """
        return await self._call().mute(
            minutes=minutes, sender=sender, thread_id=thread_id, agent=agent
        )

    async def add_task(
        self,
        title: str,
        *,
        body: str | None = None,
        to: To | None = None,
        after: Iterable[int] = (),
        paths: str | Iterable[str] = (),
    ) -> Task:
        """Adds a task. `to` says who may take it, and its owner holds the `paths` patterns."""
        patterns = [
            locating.as_pattern(limits.checked_str("path", p)) for p in files.listed_patterns(paths)
        ]
        if self._project and len(patterns) < limits.TASK_PATHS:
            targets = locating.link_targets(patterns, self._project.folder)
            patterns = [*patterns, *targets][: limits.TASK_PATHS]
        if isinstance(after, str) or not isinstance(after, Iterable):
            raise InputError("after must be a list of task ids.")
        takers = () if to is None else tuple(names.listed(to))
        return await self._call().tasks.add(NewTask(title, body, takers, (*after,), (*patterns,)))

    async def take_task(self, task_id: int | None = None) -> Task | None:
        """Takes a task. With no id, it takes the oldest that it may, or returns `None`.

        In the worktree that morse made for this agent, it merges what the task builds on.
        """
        return await carrying.take(self._project, self._call(), task_id)

    async def finish_task(self, task_id: int, *, note: str | None = None) -> Finished:
        """Marks a task as done. The note goes to the task's author.

        In the worktree that morse made for this agent, it first commits what is uncommitted.
        """
        return await carrying.finish(self._project, self._call(), task_id, note)

    async def drop_task(self, task_id: int, *, note: str | None = None) -> Task:
        """Gives a taken task up, so that it is open again."""
        return await self._call().tasks.drop(task_id, note)

    async def cancel_task(self, task_id: int, *, note: str | None = None) -> Task:
        """Ends a task without its being done."""
        return await self._call().tasks.cancel(task_id, note)

    async def reopen_task(self, task_id: int, note: str) -> Task:
        """Sends a done task back to its last owner, who is woken with the note."""
        return await self._call().tasks.reopen(task_id, note)

    async def assign_task(self, task_id: int, to: To) -> Task:
        """Changes who may take an unfinished task. A taken one opens again, with its commits."""
        return await carrying.assign(self._project, self._call(), task_id, names.listed(to))

    async def land(
        self,
        targets: Iterable[int | str] | None = None,
        *,
        onto: str | None = None,
        commit: str | None = None,
        yes: bool = False,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> list[Landing]:
        """For the operator: merges tasks, or agents' branches, into the base if the check passes.

        By default it lands all finished work. `yes` approves a `setup` or `check` that has changed.
        """
        if isinstance(targets, str | int):
            targets = [targets]
        return await landing.land(
            self._in_project(),
            self._call(),
            None if targets is None else list(targets),
            onto=onto,
            commit=commit,
            yes=yes,
            on_progress=on_progress or (lambda progress: None),
        )

    async def discard(self, name: str) -> Discarded:
        """For the operator: saves an agent's work under a ref, and resets its worktree."""
        return await discarding.discard(self._in_project(), self._call(), name)

    async def stop(self, to: To, *, note: str | None = None) -> list[str]:
        """For the operator: has their next tool call refused. Returns who is now stopped."""
        return await self._call().operator.stop(names.listed(to), note)

    async def resume(self, to: To, text: str | None = None) -> list[str]:
        """For the operator: lifts a stop, and wakes with `text`. Returns who had been stopped."""
        return (await self._call().operator.resume(names.listed(to), text)).agents

    async def retire(self, name: str) -> None:
        """For the operator: takes an offline agent off the roster. Its history and mail stay."""
        await self._call().operator.retire(name)

    async def dismiss(self, need: str, *, room: str | None = None) -> None:
        """For the operator: dismisses the question or stall that has this id."""
        await self._call().operator.dismiss(need, room)

    async def leave(self) -> None:
        """Goes offline now. The profile, status and mail stay for a return."""
        await self._call().leave()

    def _call(self) -> MemberOperations:
        """Returns the operations, having noted that the results of earlier calls arrived."""
        self._unconfirmed.confirm()
        return self._operations

    def _in_project(self) -> Project:
        if self._project is None:
            raise InputError("This member cannot reach the repository. Get one from a Mailbox.")
        return self._project

    async def _park(
        self, timeout: float | None, handover: Handover | None, *, until_converged: bool
    ) -> Wake:
        seconds = self._settings.park_seconds(timeout)
        park = partial(self._call().park, until_converged=until_converged, seconds=seconds)
        return await self._receive(park, handover)

    async def _receive(self, call: Callable[..., Awaitable[Mail]], given: Handover | None) -> Mail:
        """Runs a call that may take mail, and steps its handover through the call's outcome."""
        handover = given or self.handover()
        if not isinstance(handover, TrackedHandover) or handover.settle != self._operations.settle:
            raise InputError(f"This handover is not {self.name}'s. Use the member's own.")
        handover.start()
        try:
            got = await call(handover=handover.number, size=handover.size)
        except BaseException:
            handover.finish("failure")
            raise
        handover.finish("mail" if has_mail(got) else "no mail")
        if has_mail(got) and given is None:
            self._unconfirmed.add(handover)
        return got
