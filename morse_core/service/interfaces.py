"""What a front end may ask of a room.

Arguments and results are plain values, never functions, so that an implementation can carry them
over a connection. Each operation checks its own arguments, and sees only its own room unless it
says otherwise. To add one, declare it here and write it in the module of `local` named below.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Protocol, Self

from morse_core.config.settings import Settings
from morse_core.rules.notices import Notice, Stop
from morse_core.types.agents import Agent, Problem, Profile
from morse_core.types.log import Entry, Extent, Filter, Found, IdRange
from morse_core.types.mail import Answer, Counters, Message, Mute, Receipt, Resumed, Sent, Wake
from morse_core.types.overview import Digest, LeftOff, Overview, RoomSummary, Stall
from morse_core.types.sessions import Process, Standing
from morse_core.types.tasks import Board, FileUse, Finished, NewTask, Task
from morse_core.types.tokens import NewToken, Token
from morse_core.types.upkeep import Deleted, Plan, Restored


class Queries(Protocol):
    """Looking. It joins nobody, moves no receipt and waits for no lock. See `local.queries`."""

    async def rooms(self) -> list[RoomSummary]:
        """Every room of the store."""

    async def roster(self) -> list[Agent]: ...

    async def counters(self) -> Counters: ...

    async def overview(self, *, probe: bool = True) -> Overview:
        """With what needs a person in every room. `probe` adds the result of `locked`."""

    async def locked(self) -> Stall | None:
        """Tries the write lock for half a second. Looking works without it, and would not tell."""

    async def digest(self, within: float | None) -> Digest:
        """Of the last so many seconds. With `None`, since the person left off, or else a day."""

    async def left_off(self) -> LeftOff: ...

    async def entries(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Entry]:
        """A stretch of the log, oldest first. With `body_bytes`, long bodies come cut."""

    async def messages(
        self, chosen: Filter, span: IdRange, *, body_bytes: int | None = None
    ) -> list[Message]:
        """As `entries`, without the receipts."""

    async def everywhere(self, chosen: Filter, limit: int) -> list[Found]:
        """The latest such messages of all rooms, oldest first."""

    async def ids(self, chosen: Filter, span: IdRange) -> list[int]:
        """As `messages`, with only their ids."""

    async def message(
        self, message_id: int, *, thread_id: str | None = None, offset: int = 0
    ) -> Message:
        """With the first `offset` characters of its body left out."""

    async def thread(self, thread_id: str) -> list[Message]: ...

    async def thread_page(self, thread_id: str, skip: int) -> tuple[list[Message], int]:
        """At least as much of a thread as fits one result, and how many messages it has."""

    async def count(self, thread_id: str | None = None) -> int:
        """The messages of a thread, or of the room."""

    async def receipts(self, ids: Sequence[int]) -> dict[int, list[Receipt]]:
        """By message. An id that is not this room's is left out."""

    async def tasks(self, *, finished: bool, after: int, limit: int) -> list[Task]:
        """A page of the unfinished tasks, or with `finished` of all, from just after an id."""

    async def board(self) -> Board: ...

    async def files(self, paths: Sequence[str] | None) -> list[FileUse]:
        """Who holds or has edited these files or folders, given from the repository's root.

        With `None`: every file edited in the last hour, and every pattern that a task holds.
        """

    async def mutes(self, name: str) -> list[Mute]: ...

    async def waiting(self, *, body_bytes: int | None = None) -> list[Entry]:
        """The person's latest unread mail, oldest first. Open questions are in `overview`."""

    async def extent(self) -> Extent: ...

    async def revision(self) -> tuple[int, ...]:
        """A value that stays the same for as long as nothing is written to the store."""


class Operator(Protocol):
    """What only a person or their script may do: an agent gets an error. See `local.operator`."""

    async def stop(self, to: Sequence[str], note: str | None) -> list[str]:
        """Returns the names of those that are now stopped."""

    async def resume(self, to: Sequence[str], text: str | None) -> Resumed:
        """Lifts their stops, and wakes them with a message."""

    async def retire(self, name: str) -> str:
        """Takes an offline agent off the roster. Returns its name as the roster spelled it."""

    async def dismiss(self, need: str, room: str | None = None) -> None:
        """Hides a stall until its facts change, or answers a question with a line that says so.

        `need` is its id, and `room` the room that it is in, if that is another.
        """

    async def mark_all_read(self) -> int:
        """Returns how many were unread. Questions stay open."""

    async def mark_left_off(self, message_id: int) -> None: ...

    async def mark_read(self, ids: Sequence[int]) -> None:
        """The person has had these messages on the screen."""

    async def announce_mail(self) -> list[int]:
        """The person's mail that an alert may tell of now, within the ceiling."""

    async def spend_notice(self) -> bool:
        """Spends one of the person's six notices on something other than mail, if one is left."""


class Tasks(Protocol):
    """What one name does with tasks. `rules.tasks` says who may. See `local.tasks`."""

    async def add(self, new: NewTask) -> Task: ...

    async def take(self, task_id: int | None) -> Task | None:
        """With no id, the oldest that the caller may take, if there is one."""

    async def finish(self, task_id: int, note: str | None) -> Finished: ...

    async def drop(self, task_id: int, note: str | None) -> Task: ...

    async def cancel(self, task_id: int, note: str | None) -> Task: ...


class MemberOperations(Protocol):
    """One name in the room. Calls may overlap. See `local.members`.

    A call that takes mail is given the number of its handover, and the `size` in bytes that the
    mail must fit, if any. `morse_core.Member` keeps track of those.
    """

    @property
    def standing(self) -> Standing:
        """As of the latest call."""

    @property
    def roster(self) -> Mapping[str, Agent]:
        """As of the latest call. Empty unless it joined with `follow_roster`."""

    @property
    def is_closed(self) -> bool: ...

    @property
    def operator(self) -> Operator: ...

    @property
    def tasks(self) -> Tasks: ...

    async def open(self) -> None:
        """Joins the room, or joins it again after a reset. Writes nothing if all is in place."""

    async def refresh(self) -> None:
        """Shows that the agent is active, and updates `standing` and `roster`.

        It goes with looking, so it joins no new name, and gives up if the store cannot be written.
        """

    async def register(self, profile: Profile) -> None: ...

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
        """With no `to`, it goes to whoever the thread suggests. Only a person may cut in `now`."""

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

    async def park(
        self, *, until_converged: bool, seconds: float, handover: int, size: int | None
    ) -> Wake: ...

    async def park_on(
        self, thread_id: str, *, seconds: float, handover: int, size: int | None
    ) -> Answer: ...

    async def inbox(self, *, handover: int, size: int | None) -> list[Message]: ...

    def settle(self, handover: int, arrived: bool) -> None:
        """Says whether a handover's mail arrived. Any thread may call it, and it does not wait."""

    async def set_status(self, status: str, note: str | None) -> list[Agent]:
        """Returns who else is online and not done."""

    async def unread_from(self) -> list[str]:
        """Who wrote the mail that is still unread."""

    def take_loop(self) -> str | None:
        """The agent with which a call found this one in a loop. It is returned only once."""

    async def receipts(self, ids: Sequence[int] | None) -> list[Receipt]: ...

    async def mute(
        self, *, minutes: float, sender: str | None, thread_id: str | None, agent: str | None
    ) -> list[Mute]: ...

    async def leave(self) -> None: ...


class Turns(Protocol):
    """What a harness's hooks tell the room. None of it reads mail. See `local.turns`.

    `quote=False` is for a channel that shows text as the user's words: its notice only nudges.
    """

    async def start(self, *, quote: bool = True, typed: bool = False) -> Notice | None:
        """`typed` means that the person wrote this turn's prompt, which lifts a stop."""

    async def before_tool(self, *, mail: bool = True) -> Stop | Notice | None:
        """A stop, which counts as obeyed from here on, or else mail that was sent to cut in.

        Without `mail` it looks only for a stop: for a subagent, or a hook that can add no text.
        """

    async def before_edit(self, worktree: str, branch: str, paths: Sequence[str]) -> str | None:
        """Why the edit is refused this once, or `None` if it may go ahead, which notes it.

        `paths` are from the repository's root. With none, it only records where the agent works.
        """

    async def after_tool(self) -> Notice | None:
        """Mail that was sent to cut in."""

    async def report(self, problem: Problem | None, detail: str | None = None) -> None:
        """The harness is held up, or with `None` no longer is.

        A turn's start and a tool call also clear either problem, and going idle `permission`.
        """

    async def end(self, *, quote: bool = True) -> Notice | None:
        """A notice continues the turn. With none, the agent is idle."""

    async def set_idle(self, idle: bool) -> None:
        """For the moments at which a harness can say this but cannot be given a notice."""

    async def wake(self, *, quote: bool = True) -> Notice | None:
        """Waits until the agent is idle and mail is due. Meanwhile an idle agent shows as parked.

        An agent has one waker: a newer one makes this return `None`. After a `StoreError` it is
        still the waker, and may be called again.
        """

    async def retract(self, notice: Notice) -> None:
        """The notice could not be delivered, so its mail is due again."""

    async def abandon_parks(self, age: float | None) -> None:
        """For a harness that drops a parked call without telling the server.

        If that call's `age` in seconds is known, the mail that it has taken is offered again.
        """

    async def quit(self) -> None:
        """The harness was ended on purpose, so the agent has left and has not died."""

    async def is_held(self) -> bool:
        """Whether a live server holds the name, so that the agent has its tools."""


class Maintenance(Protocol):
    """Keeping the store healthy while agents work on. See `local.maintenance`."""

    async def audit(self) -> list[str]:
        """What is wrong with the whole store, each with its remedy."""

    async def back_up(self, file: str) -> int:
        """Copies the whole store to a new file. Returns how many messages it has."""

    async def restore(self, file: str) -> Restored:
        """Replaces the whole store with a backup. Live agents join it again by themselves."""

    async def plan_prune(self, age: float, *, retire: bool) -> Plan: ...

    async def plan_reset(self) -> Plan: ...

    def carry_out(self, plan: Plan) -> AsyncGenerator[Deleted, None]:
        """Deletes in batches, and yields what each did. Each batch checks the rules afresh."""


class Tokens(Protocol):
    """Who may use a server of this store. See `local.tokens`, and `procedures.issue_token`."""

    async def add(self, new: NewToken) -> Token: ...

    async def listed(self) -> list[Token]:
        """Those that have not expired, in the rooms that the caller may see."""

    async def revoke(self, name: str) -> list[Token]:
        """Every token of that name that works in this room, and those of its helpers."""


class Room(Protocol):
    """One connection to one room. Use it with `async with`, or close it. See `local.room`."""

    @property
    def settings(self) -> Settings: ...

    @property
    def path(self) -> Path:
        """The store's file. For a server's room, only a name under which to keep local files."""

    @property
    def url(self) -> str | None:
        """The server's address, if the room is behind one."""

    @property
    def tokens(self) -> Tokens: ...

    @property
    def given_name(self) -> str:
        """The name that it was asked for by. `name` gives the one that it has."""

    @property
    def queries(self) -> Queries: ...

    @property
    def maintenance(self) -> Maintenance: ...

    def turns(self, name: str, subagent: str | None = None) -> Turns:
        """A `subagent`, given by its id, is stopped with its parent but takes none of its mail."""

    async def join(
        self, name: str, profile: Profile, *, follow_roster: bool = False
    ) -> MemberOperations:
        """Holds the name, which keeps every other process from it."""

    def act_as(self, name: str | None, *, typed: bool = False) -> MemberOperations:
        """Speaks for a name without holding it, as a command does. `None` is the person.

        With `typed`, mail under the person's name is marked as their own words.
        """

    def marker(self, room: str, name: str) -> Path:
        """A file that exists whenever `before_tool` or `after_tool` has something to do.

        A hook tests for it in the shell, and so starts no Python for most tool calls. `room` is
        the name that `check_name` returned.
        """

    def watch(self) -> MemberOperations:
        """The person at a dashboard: online once it is open, and their mail is conversation."""

    async def sign_in(self) -> None:
        """Connects to the server, if there is one. `settings` then has the token's name."""

    async def name(self) -> str:
        """With its suffix, if another repository has a room of the same name."""

    def own_token(self, name: str) -> str | None:
        """The token that this connection has signed in with, if it is that agent's."""

    async def check_name(self, name: str, last_launch: Process | None, *, make_room: bool) -> str:
        """Raises if `join` would, or if the name's last launch is still running.

        Returns the room's name, which `make_room` makes final.
        """

    def changes(self) -> AsyncGenerator[None, None]:
        """Hints that the store may have changed: at once, after each commit, and at each poll."""

    def other(self, room: str) -> "Room":
        """A new connection to another room of the same store."""

    def prepare_to_exit(self, seconds: float) -> None:
        """The process is ending: from now on, wait no longer than this for anybody's lock."""

    async def close(self, *, patience: float | None = None, vanished: bool = False) -> None:
        """Ends its sessions. Mail whose handover is not settled is offered again.

        `vanished` says that its agent did not quit, and was killed or crashed.
        """

    async def __aenter__(self) -> Self: ...

    async def __aexit__(
        self, kind: type[BaseException] | None, error: object, trace: TracebackType | None
    ) -> None: ...
