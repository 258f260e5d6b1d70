"""Everything that a front end may ask of a room.

Each operation is declared here, with who may call it and how it behaves (see `operations`), and is
written in `direct`. Arguments and results are plain values from `morse_core.types`, so that they
can cross a connection. An operation checks its own arguments, and sees only its own room unless it
says otherwise. An abstract method is not an operation: each side implements it for itself.
"""

# The decorators supply the operations' bodies.
# mypy: disable-error-code="empty-body"

from abc import abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Self

from morse_core.config.settings import Settings
from morse_core.rules.briefing import Briefing, Occasion
from morse_core.rules.notices import Notice, Stop
from morse_core.service.operations import Access, Duration, Interface, operation, stream
from morse_core.types.agents import Agent, Problem, Profile, Usage
from morse_core.types.code import Changes, Code, Finding, TaskCode
from morse_core.types.log import Entry, Extent, Filter, Found, IdRange
from morse_core.types.mail import Answer, Counters, Message, Mute, Receipt, Resumed, Sent, Wake
from morse_core.types.overview import Digest, LeftOff, Outlook, Overview, RoomSummary, Stall
from morse_core.types.sessions import Process, Standing
from morse_core.types.tasks import Board, FileUse, Finished, NewTask, Task
from morse_core.types.tokens import NewToken, Token
from morse_core.types.upkeep import Deleted, Plan, Restored

ANYONE, PERSON = Access.ANYONE, Access.PERSON


class Queries(Interface, wire_name="queries"):
    """Looks at a room. No query joins anybody, moves a receipt or waits for the write lock."""

    @operation(ANYONE, writes=False)
    async def rooms(self) -> list[RoomSummary]:
        """Returns every room that the caller may see."""

    @operation(ANYONE, writes=False)
    async def roster(self) -> list[Agent]:
        """Returns everyone who has joined the room, by name."""

    @operation(ANYONE, writes=False)
    async def counters(self) -> Counters:
        """Returns the room's deliveries, counted by verdict."""

    @operation(ANYONE, writes=False)
    async def overview(self, *, probe: bool = True) -> Overview:
        """Returns how the room stands, and what needs a person in every room.

        With `probe`, the stalls include the result of `locked`.
        """

    @operation(PERSON, writes=False)
    async def outlook(self, *, body_bytes: int) -> Outlook:
        """Returns `overview`, `waiting` and `rooms` from one transaction, so that they agree."""

    @operation(ANYONE, writes=False)
    async def locked(self) -> Stall | None:
        """Tries the write lock for half a second, and returns a stall if no mail could be filed.

        Other queries work on a locked store or a full disk, so they would never show the trouble.
        """

    @operation(ANYONE, writes=False)
    async def digest(self, within: float | None) -> Digest:
        """Sums up the last `within` seconds; with `None`, the time since the person left off."""

    @operation(PERSON, writes=False)
    async def left_off(self) -> LeftOff:
        """Returns where in the log the person last looked."""

    @operation(ANYONE, writes=False)
    async def entries(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Entry]:
        """Returns a stretch of the log, oldest first. With `body_bytes`, long bodies are cut."""

    @operation(ANYONE, writes=False)
    async def messages(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Message]:
        """Returns the same messages as `entries`, without their receipts."""

    @operation(ANYONE, writes=False)
    async def everywhere(self, chosen: Filter, limit: int) -> list[Found]:
        """Returns the latest matching messages of all rooms, oldest first."""

    @operation(ANYONE, writes=False)
    async def ids(self, chosen: Filter, span: IdRange) -> list[int]:
        """Returns only the ids of the messages that `messages` would return."""

    @operation(ANYONE, writes=False)
    async def message(
        self, message_id: int, *, thread_id: str | None = None, offset: int = 0
    ) -> Message:
        """Returns one message, without the first `offset` characters of its body."""

    @operation(ANYONE, writes=False)
    async def thread(self, thread_id: str) -> list[Message]:
        """Returns a whole thread, oldest first."""

    @operation(ANYONE, writes=False)
    async def thread_page(self, thread_id: str, skip: int) -> tuple[list[Message], int]:
        """Returns enough of a thread to fill one tool result, and the thread's length."""

    @operation(ANYONE, writes=False)
    async def count(self, thread_id: str | None = None) -> int:
        """Counts the messages of a thread, or of the room."""

    @operation(ANYONE, writes=False)
    async def receipts(self, ids: Sequence[int]) -> dict[int, list[Receipt]]:
        """Returns each message's receipts. An id from another room is left out."""

    @operation(ANYONE, writes=False)
    async def tasks(self, *, finished: bool, after: int, limit: int) -> list[Task]:
        """Returns the unfinished tasks whose ids follow `after`; with `finished`, all such."""

    @operation(ANYONE, writes=False)
    async def board(self) -> Board:
        """Returns every unfinished task, and the latest finished tasks."""

    @operation(ANYONE, writes=False)
    async def board_revision(self) -> str:
        """Returns a value that stays the same for as long as `board` would."""

    @operation(ANYONE, writes=False)
    async def task(self, task_id: int) -> Task:
        """Returns one task, with its body and the tasks that it builds on."""

    @operation(ANYONE, writes=False)
    async def code(
        self, *, ids: Sequence[int] = (), landed_in: Sequence[str] = ()
    ) -> list[TaskCode]:
        """Returns the tasks whose code has not landed, by id.

        It adds any landed task that is among `ids`, or that landed in one of those commits.
        """

    @operation(ANYONE, writes=False)
    async def bases(self) -> list[str]:
        """Returns the branches on which the room's work has landed."""

    @operation(ANYONE, writes=False)
    async def changes(self) -> list[Changes]:
        """Returns what each agent's worktree had changed when git was last asked."""

    @operation(ANYONE, writes=False)
    async def files(self, paths: Sequence[str] | None) -> list[FileUse]:
        """Returns who holds or has edited these files or folders, named from the repository's root.

        With `None`, it covers every file edited in the last hour and every pattern of a task.
        """

    @operation(ANYONE, writes=False)
    async def mutes(self, name: str) -> list[Mute]:
        """Returns the mutes that an agent has in force."""

    @operation(PERSON, writes=False)
    async def waiting(self, *, body_bytes: int | None = None) -> list[Entry]:
        """Returns the person's latest unread mail, oldest first."""

    @operation(ANYONE, writes=False)
    async def extent(self) -> Extent:
        """Returns where the room's log begins and ends."""

    @operation(ANYONE, writes=False)
    async def revision(self) -> tuple[int, ...]:
        """Returns a value that stays the same until something is written to the store."""


class Operator(Interface, wire_name="operator"):
    """What only a person or their script may do. An agent that tries gets an error."""

    @operation(PERSON, writes=True)
    async def stop(self, to: Sequence[str], note: str | None) -> list[str]:
        """Stops the agents, and returns their names."""

    @operation(PERSON, writes=True)
    async def resume(self, to: Sequence[str], text: str | None) -> Resumed:
        """Lifts the agents' stops and errors, and wakes them with a message."""

    @operation(PERSON, writes=True)
    async def retire(self, name: str) -> str:
        """Takes an offline agent off the roster. Returns its name as the roster spelled it."""

    @operation(PERSON, writes=True)
    async def discard(self, name: str, base: str) -> list[int]:
        """Takes the commits from an agent's unlanded tasks, and tells it. Returns their ids."""

    @operation(PERSON, writes=True)
    async def dismiss(self, need: str, room: str | None = None) -> None:
        """Hides a stall until its facts change, or answers a question with a line that says so.

        `need` is the id of the stall or question, and `room` is its room, if that is another.
        """

    @operation(PERSON, writes=True)
    async def mark_all_read(self) -> int:
        """Marks the person's mail as read, and returns how much that was. Questions stay open."""

    @operation(PERSON, writes=True)
    async def mark_left_off(self, message_id: int) -> None:
        """Records the last message that the person had on the screen."""

    @operation(PERSON, writes=True)
    async def mark_read(self, ids: Sequence[int]) -> None:
        """Marks as read the messages that the person has had on the screen."""

    @operation(PERSON, writes=True)
    async def announce_mail(self) -> list[int]:
        """Returns the person's messages that an alert may tell of now, within the ceiling."""

    @operation(PERSON, writes=True)
    async def spend_notice(self) -> bool:
        """Spends one of the person's six notices on an alert. Returns whether any was left."""


class Tasks(Interface, wire_name="tasks"):
    """What a member does with tasks. `rules.tasks` says who may make each move."""

    @operation(ANYONE, writes=True)
    async def add(self, new: NewTask) -> Task:
        """Adds a task, and offers it to one agent unless it must wait for other tasks."""

    @operation(ANYONE, writes=True)
    async def take(self, task_id: int | None) -> Task | None:
        """Makes the caller a task's owner. With no id, it takes the oldest task that it may."""

    @operation(ANYONE, writes=True)
    async def finish(self, task_id: int, note: str | None, work: Code | None = None) -> Finished:
        """Marks a task as done, tells its author, and opens the tasks that waited only on it.

        `work` is the commit that holds what its owner changed.
        """

    @operation(ANYONE, writes=True)
    async def drop(self, task_id: int, note: str | None) -> Task:
        """Opens a taken task again, with no owner."""

    @operation(ANYONE, writes=True)
    async def cancel(self, task_id: int, note: str | None) -> Task:
        """Ends a task without its being done."""

    @operation(ANYONE, writes=True)
    async def reopen(
        self, task_id: int, note: str, *, commit: str | None = None, by_morse: bool = False
    ) -> Task:
        """Opens a done task again for its last owner, who is woken with the note.

        With `commit`, it is refused if the task has another by now. A note `by_morse` is never
        marked as a person's words.
        """

    @operation(ANYONE, writes=True)
    async def assign(self, task_id: int, to: Sequence[str], work: Code | None) -> Task:
        """Changes who may take an unfinished task. `work` is what its owner has committed."""


class MemberOperations(Interface, wire_name="participant"):
    """What is done under one name in the room. Calls may overlap.

    The public `Member` wraps this, and keeps track of handovers. An operation that takes mail is
    given its handover's number, and the `size` in bytes that the mail must fit, if there is one.
    """

    operator: Operator
    tasks: Tasks

    @property
    @abstractmethod
    def standing(self) -> Standing:
        """The member's name, unread count and stop, as of its latest call."""

    @property
    @abstractmethod
    def roster(self) -> Mapping[str, Agent]:
        """The roster as of the latest call. It is empty unless `follow_roster` was asked for."""

    @property
    @abstractmethod
    def is_closed(self) -> bool:
        """Whether the member has left, or its room was closed."""

    @abstractmethod
    def settle(self, handover: int, arrived: bool) -> None:
        """Says whether a handover's mail arrived. Any thread may call it, and it does not wait."""

    @abstractmethod
    def take_loop(self) -> str | None:
        """Returns, once only, the agent with which this member keeps trading questions."""

    @operation(ANYONE, writes=True)
    async def open(self) -> None:
        """Joins the room, or joins it again after a reset. Writes nothing if all is in place."""

    @operation(ANYONE, writes=True)
    async def refresh(self) -> None:
        """Shows that the agent is active, and updates `standing` and `roster`.

        It accompanies a query, so it joins no new name and gives up if the store is locked.
        """

    @operation(ANYONE, writes=True)
    async def register(self, profile: Profile) -> None:
        """Updates the fields of the member's profile that are given."""

    @operation(ANYONE, writes=True)
    async def send(
        self,
        to: Sequence[str] | None,
        body: str,
        *,
        subject: str | None = None,
        thread_id: str | None = None,
        reply_to: int | None = None,
        ask: bool = False,
        queue: bool = False,
        now: bool = False,
    ) -> Sent:
        """Files a message. With no `to`, the thread decides who gets it. `now` is for people."""

    @operation(ANYONE, writes=True, lasts=Duration.PARK, takes_mail=True)
    async def ask(
        self,
        to: Sequence[str],
        body: str,
        *,
        subject: str | None,
        seconds: float,
        handover: int,
        size: int | None,
    ) -> Answer:
        """Files a question and parks, in one transaction."""

    @operation(ANYONE, writes=True, lasts=Duration.PARK, takes_mail=True)
    async def park(
        self, *, until_converged: bool, seconds: float, handover: int, size: int | None
    ) -> Wake:
        """Waits for mail, and with `until_converged` also for the room's work to end."""

    @operation(ANYONE, writes=True, lasts=Duration.PARK, takes_mail=True)
    async def park_on(
        self, thread_id: str, *, seconds: float, handover: int, size: int | None
    ) -> Answer:
        """Waits for an answer on a thread."""

    @operation(ANYONE, writes=True, takes_mail=True)
    async def inbox(self, *, handover: int, size: int | None) -> list[Message]:
        """Takes one page of unread mail, without waiting."""

    @operation(ANYONE, writes=True)
    async def set_status(self, status: str, note: str | None) -> list[Agent]:
        """Sets the member's status. Returns the other agents that are online and not done."""

    @operation(ANYONE, writes=False)
    async def unread_from(self) -> list[str]:
        """Returns who wrote the mail that is still unread."""

    @operation(ANYONE, writes=False)
    async def receipts(self, ids: Sequence[int] | None) -> list[Receipt]:
        """Returns the receipts of these messages; with `None`, of the member's latest sends."""

    @operation(ANYONE, writes=True)
    async def mute(
        self, *, minutes: float, sender: str | None, thread_id: str | None, agent: str | None
    ) -> list[Mute]:
        """Sets a mute, or with 0 minutes lifts it. Returns the mutes then in force."""

    @operation(ANYONE, writes=True)
    async def leave(self) -> None:
        """Takes the member offline. Its profile, status and mail stay."""


class Turns(Interface, wire_name="turns"):
    """What a harness's hooks tell the room about one agent. Only a wake marks mail as read.

    `quote=False` is for a hook whose text the harness shows as the user's own words. Its notice
    only says that there is mail.
    """

    @operation(ANYONE, writes=True)
    async def start(self, *, quote: bool = True, typed: bool = False) -> Notice | None:
        """Records that a turn begins, and returns the notice that is due.

        `typed` means that the person wrote this turn's prompt, which lifts a stop.
        """

    @operation(ANYONE, writes=True)
    async def brief(self, occasion: Occasion, *, quote: bool = True) -> Briefing | None:
        """Returns what to tell a conversation that is new, resumed or compacted.

        If it is new or resumed and has work, the agent's next wake comes without waiting for mail.
        """

    @operation(ANYONE, writes=True)
    async def before_tool(self, *, mail: bool = True) -> Stop | Notice | None:
        """Returns the agent's stop, which then counts as obeyed, or else mail sent to cut in.

        Without `mail` it looks only for a stop: for a subagent, or a hook that can add no text.
        """

    @operation(ANYONE, writes=True)
    async def before_edit(self, worktree: str, branch: str, paths: Sequence[str]) -> str | None:
        """Returns why an edit is refused this once, or else records the edit and returns `None`.

        `paths` are from the repository's root. With none, it only records where the agent works.
        """

    @operation(ANYONE, writes=True)
    async def before_stray_edit(
        self, own_worktree: str, worktree: str, paths: Sequence[str]
    ) -> str | None:
        """Does as `before_edit`, for files outside the worktree that morse made for the agent."""

    @operation(ANYONE, writes=True)
    async def record_changes(self, changes: Changes) -> None:
        """Records what the agent's own worktree has changed."""

    @operation(ANYONE, writes=True)
    async def after_tool(self) -> Notice | None:
        """Returns the mail that was sent to cut in, if there is any."""

    @operation(ANYONE, writes=True)
    async def report(self, problem: Problem | None, detail: str | None = None) -> None:
        """Records that the harness is held up, or with `None` that it no longer is.

        A turn's start and a tool call also clear either problem, and going idle `permission`.
        """

    @operation(ANYONE, writes=True)
    async def end_on_rate_limit(self, detail: str | None, resets_in: float | None) -> None:
        """Records that a rate limit has ended a turn. The agent is woken when it should be over."""

    @operation(ANYONE, writes=True)
    async def record_usage(self, totals: Mapping[str, Usage]) -> None:
        """Records the running totals of each conversation or subagent, by the harness's ids."""

    @operation(ANYONE, writes=True)
    async def end(self, *, quote: bool = True, last_words: str | None = None) -> Notice | None:
        """Records that a turn ends. Returns a notice that continues it; else the agent is idle.

        `last_words` is the end of what the agent wrote in its own chat, which only people see.
        """

    @operation(ANYONE, writes=True)
    async def set_idle(self, idle: bool) -> None:
        """Records whether the agent is between turns, at a moment when it can be told nothing."""

    @operation(ANYONE, writes=True, lasts=Duration.ENDLESS)
    async def wake(self, *, quote: bool = True) -> Notice | None:
        """Waits until the agent is idle and mail is due. Meanwhile an idle agent shows as parked.

        With `quote`, the notice hands mail over whole. That read is final at the agent's next hook.
        An agent has one waker: a newer one makes this return `None`. After a `StoreError` the
        caller is still the waker, and may call again.
        """

    @operation(ANYONE, writes=True)
    async def confirm_wake(self) -> None:
        """Makes a wake's read final, for a harness that says so itself and fires no hook for it."""

    @operation(ANYONE, writes=True)
    async def retract(self, notice: Notice) -> None:
        """Makes a notice's mail due again, because the notice could not be delivered."""

    @operation(ANYONE, writes=True)
    async def abandon_parks(self, age: float | None) -> None:
        """Ends the agent's parks, for a harness that drops a parked call without saying so.

        If that call's `age` in seconds is known, the mail that it has taken is offered again.
        """

    @operation(ANYONE, writes=True)
    async def quit(self) -> None:
        """Records that the harness was ended on purpose, so the agent has left and not died."""

    @operation(ANYONE, writes=False)
    async def is_held(self) -> bool:
        """Returns whether a live MCP server holds the name, so that the agent has its tools."""


class Maintenance(Interface, wire_name="maintenance"):
    """Checks, copies and prunes the store, and keeps it true to git, while agents go on working."""

    @operation(Access.ALL_ROOMS, writes=False, lasts=Duration.LONG)
    async def audit(self) -> list[str]:
        """Returns what is wrong with the whole store, each fault with its remedy."""

    @operation(Access.HOST, writes=True, lasts=Duration.LONG)
    async def back_up(self, file: str) -> int:
        """Copies the whole store to a new file. Returns how many messages it has."""

    @operation(Access.HOST, writes=True, lasts=Duration.LONG)
    async def restore(self, file: str) -> Restored:
        """Replaces the whole store with a backup. Live agents join it again by themselves."""

    @operation(PERSON, writes=False, lasts=Duration.LONG)
    async def plan_prune(self, age: float, *, retire: bool) -> Plan:
        """Returns what pruning everything older than `age` seconds would delete."""

    @operation(PERSON, writes=False, lasts=Duration.LONG)
    async def plan_reset(self) -> Plan:
        """Returns what resetting the room would delete."""

    @stream(PERSON, writes=True)
    def carry_out(self, plan: Plan) -> AsyncGenerator[Deleted, None]:
        """Deletes in batches, and yields what each did. Each batch checks the rules afresh."""

    @operation(PERSON, writes=True)
    async def record_findings(self, findings: Sequence[Finding]) -> None:
        """Records which tasks have landed. No agent may, or it could hide its work from review."""

    @operation(PERSON, writes=True)
    async def record_changes(self, changes: Sequence[Changes], gone: Sequence[str]) -> None:
        """Records what agents' worktrees have changed, and whose worktrees are `gone`."""


class Tokens(Interface, wire_name="tokens"):
    """Manages who may use a server of this store. `rules.tokens` has the policy."""

    @operation(ANYONE, writes=True)
    async def add(self, new: NewToken) -> Token:
        """Records a token by its hash. An agent may add only a token for a helper."""

    @operation(PERSON, writes=False)
    async def listed(self) -> list[Token]:
        """Returns the tokens that have not expired, in the rooms that the caller may see."""

    @operation(PERSON, writes=True)
    async def revoke(self, name: str) -> list[Token]:
        """Revokes and returns the name's tokens in this room, and all that descend from them."""


class Room(Interface, wire_name="room"):
    """One connection to one room, from which the other interfaces are reached.

    Use it with `async with`, or close it.
    """

    settings: Settings
    url: str | None
    """The server's address, if the room is behind a server."""
    given_name: str
    """The name that the room was asked for by. `name` returns the name that it has."""

    @property
    @abstractmethod
    def queries(self) -> Queries: ...

    @property
    @abstractmethod
    def maintenance(self) -> Maintenance: ...

    @property
    @abstractmethod
    def tokens(self) -> Tokens: ...

    @property
    @abstractmethod
    def path(self) -> Path:
        """The store's file. For a server's room, only a name under which to keep local files."""

    @abstractmethod
    def turns(self, name: str, subagent: str | None = None) -> Turns:
        """Returns what an agent's hooks call. A `subagent`, given by its id, takes no mail."""

    @abstractmethod
    async def join(
        self, name: str, profile: Profile, *, follow_roster: bool = False
    ) -> MemberOperations:
        """Joins under a name and holds it, which keeps every other process from joining as it."""

    @abstractmethod
    def act_as(self, name: str | None, *, typed: bool = False) -> MemberOperations:
        """Speaks for a name without holding it, as a command does. `None` is the person.

        With `typed`, mail under the person's name is marked as their own words. A name always
        gets the same object, so that any of its handovers can be used for any of its calls.
        """

    @abstractmethod
    def watch(self) -> MemberOperations:
        """Speaks for the person at a dashboard, who is online once this is opened."""

    @abstractmethod
    def marker(self, room: str, name: str) -> Path:
        """Returns a file that exists whenever `before_tool` or `after_tool` has something to do.

        A hook tests for it in the shell, and so starts no Python for most tool calls. `room` is
        the name that `check_name` returned.
        """

    @abstractmethod
    async def sign_in(self) -> None:
        """Connects to the server, if there is one. `settings` then has the token's name."""

    @abstractmethod
    def own_token(self, name: str) -> str | None:
        """Returns the token that this connection signed in with, if it is that agent's."""

    @abstractmethod
    def other(self, room: str) -> "Room":
        """Returns a new connection to another room of the same store."""

    @abstractmethod
    def prepare_to_exit(self, seconds: float) -> None:
        """Limits every wait for a lock or a server to `seconds`, because the process is ending."""

    @operation(ANYONE, writes=False)
    async def name(self) -> str:
        """Returns the room's name, which has a suffix if another repository had the name first."""

    @operation(ANYONE, writes=True)
    async def check_name(self, name: str, last_launch: Process | None, *, make_room: bool) -> str:
        """Raises if `join` would, or if the name's last launch is still running.

        Returns the room's name, which `make_room` makes final.
        """

    @stream(ANYONE, writes=False)
    def changes(self) -> AsyncGenerator[None, None]:
        """Yields whenever the store may have changed: at once, after each commit, at each poll."""

    @operation(ANYONE, writes=True)
    async def close(self, *, patience: float | None = None, vanished: bool = False) -> None:
        """Ends this connection's sessions. Mail whose handover is not settled is offered again.

        `vanished` says that the agent did not quit, but was killed or crashed.
        """

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None:
        await self.close()
