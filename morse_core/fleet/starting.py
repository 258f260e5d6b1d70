"""Starts agents in tmux windows, each with its own `morse join`, and reports how each fares."""

import asyncio
import json
import shlex
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import BaseFileLock

from morse_core import names, service
from morse_core.config.environment import for_morse
from morse_core.config.settings import Settings, full_path
from morse_core.errors import InputError, MorseError, NameTakenError
from morse_core.fleet import file, terminals, windows, worktrees
from morse_core.fleet.file import Entry, Fleet
from morse_core.fleet.terminals import Terminal
from morse_core.fleet.tmux import Server
from morse_core.git import checkouts
from morse_core.git.repository import Repository
from morse_core.git.worktrees import path_of
from morse_core.harnesses import adapters
from morse_core.harnesses.launching import joining
from morse_core.service.interfaces import Room
from morse_core.work.preparing import SetupError

_PATIENCE_SECONDS = 60
# A screen that is unchanged after this long is taken for a harness that is asking a question.
_BETWEEN_LOOKS_SECONDS = 10
_POLL_SECONDS = 0.2
_LAST_LINES = 12
_BLANK = "It printed nothing."
_NOT_FRESH = "it keeps its conversation, unless you add --restart to --fresh"

State = Literal["preparing", "starting", "started", "running", "failed"]


class Start(NamedTuple):
    """What one window is to run."""

    name: str
    words: list[str]
    """The command's arguments, after `morse`."""
    root: Path
    worktree: bool = False
    setup: str | None = None
    is_fresh: bool = False
    """Whether the person asked for a new conversation."""

    @property
    def folder(self) -> Path:
        return path_of(self.root, self.name) if self.worktree else self.root

    def shell_line(self, settings: Settings) -> str:
        """Returns the shell command with which a person could start this agent by hand."""
        steps = [["cd", str(self.folder)], ["morse", *self.words]]
        repository = Repository.at(self.root, settings.environ)
        if repository and self.worktree and not self.folder.exists():
            steps.insert(
                0, ["git", "-C", str(self.root), *checkouts.add_arguments(repository, self.name)]
            )
            steps[2:2] = [["sh", "-c", self.setup]] if self.setup else []
        return " && ".join(map(shlex.join, steps))


class Detached(NamedTuple):
    """How `join --detach` started an agent. It is kept so that the agent can be restarted."""

    name: str
    words: list[str]
    folder: str
    starter: str

    def again(self, *, fresh: bool) -> Start:
        end = self.words.index("--") if "--" in self.words else len(self.words)
        own = [word for word in self.words[:end] if word != "--resume"]
        words = [*own, *([] if fresh else ["--resume"]), *self.words[end:]]
        return Start(self.name, words, Path(self.folder), is_fresh=fresh)


class Outcome(NamedTuple):
    name: str
    state: State
    """`running` means that the agent was running before, so nothing was started."""
    notes: tuple[str, ...] = ()
    output: str | None = None
    """The last lines of the agent's screen, if it has failed or is slow to start.

    While it is `preparing`, this is the latest line of `setup`.
    """
    is_resumed: bool = False


def check_is_person(act: str, agent: str | None, settings: Settings) -> None:
    remedy = "Ask the operator. For one more peer, use `morse join NAME --detach`."
    names.check_is_person(act, agent, settings.operator, remedy)


def starter_of(agent: str | None, settings: Settings, *, has_arguments: bool) -> str:
    """Returns the name of whoever runs `join --detach`. Only a person may pass arguments.

    A first prompt counts as an argument, because the new agent would take it for its user's words.
    """
    name = settings.resolved(agent)
    if has_arguments and (
        not settings.is_operator(name) or adapters.is_inside_harness(settings.environ)
    ):
        raise InputError(
            "An agent may pass no arguments or prompt to the harness. "
            "Start the peer without them, then send it mail or a task."
        )
    return name


def join_words(name: str, args: Sequence[str], **options: str | bool | None) -> list[str]:
    """Returns the arguments of the `morse join` that starts this agent."""
    flags = (
        f"--{option.replace('_', '-')}" + ("" if value is True else f"={value}")
        for option, value in options.items()
        if value
    )
    spelled = f"@{name}" if name.startswith("-") else name
    return ["join", spelled, *flags, *(["--", *args] if args else [])]


def plan(entry: Entry, fleet: Fleet, *, fresh: bool) -> Start:
    options = {"harness": entry.harness, "role": entry.role, "prompt": entry.prompt}
    words = join_words(entry.name, entry.args, **options, resume=not fresh)
    return Start(entry.name, words, fleet.root, entry.worktree, fleet.commands.setup, fresh)


def last_detached(server: Server, name: str) -> Detached | None:
    """Returns how the agent was last started, if that was by `join --detach`."""
    try:
        return Detached(*json.loads(windows.agent_file(server, name, "detached").read_bytes()))
    except (OSError, ValueError):
        return None


async def start(
    room: Room, starts: Sequence[Start], *, morse: list[str], starter: str | None = None
) -> AsyncIterator[Outcome]:
    """Starts the agents, and yields each one's outcome as it changes.

    A slow agent's last state is `starting`. `starter` names whoever ran `join --detach`. Only
    agents that have a starter count against `max_agents`.
    """
    server = await Server.required(room)
    waiting, lock = {}, windows.lock(server)
    with lock if starter else nullcontext():  # so that the count holds until the window is open
        if starter:
            starter = room.settings.resolved(starter)  # behind a server, a token names the person
            _check_count(room, [*terminals.listed(server).values()])
        async for outcome in _Opener(room, server, lock, morse, starter).open_all(starts):
            if outcome.state == "starting":
                waiting[names.key(outcome.name)] = outcome
            yield outcome
    async for outcome in _follow(room, server, waiting):
        yield outcome


async def has_joined(room: Room, name: str) -> bool:
    return names.key(name) in await _online_keys(room)


async def _follow(
    room: Room, server: Server, waiting: dict[str, Outcome]
) -> AsyncIterator[Outcome]:
    """Yields each waiting agent's outcome once it has joined, failed or stopped making progress."""
    began = looked_at = time.monotonic()
    screens: dict[str, str] = {}
    while waiting:
        await asyncio.sleep(_POLL_SECONDS)
        is_late = time.monotonic() - began > _PATIENCE_SECONDS
        if is_looking := time.monotonic() - looked_at > _BETWEEN_LOOKS_SECONDS:
            looked_at = time.monotonic()
        online, present = await _online_keys(room), terminals.listed(server)
        for key in [*waiting]:
            terminal = present.get(key)
            if terminal is None or not terminal.is_running:
                output = _last_output(terminal) or _BLANK
                yield waiting.pop(key)._replace(state="failed", output=output)
            elif key in online and (report := joining.read_report(_report_path(server, key))):
                yield _with_report(waiting.pop(key)._replace(state="started"), report)
            elif is_looking or is_late:
                before, screens[key] = screens.get(key), _last_output(terminal)
                if is_late or (screens[key] == before and _is_from_a_harness(screens[key])):
                    yield waiting.pop(key)._replace(output=screens[key] or _BLANK)


async def _online_keys(room: Room) -> set[str]:
    return {names.key(agent.name) for agent in await room.queries.roster() if agent.online}


class _Opener:
    """Opens a window for each agent that is not running, as soon as its worktree is ready."""

    def __init__(
        self,
        room: Room,
        server: Server,
        lock: BaseFileLock,
        morse: list[str],
        starter: str | None,
    ) -> None:
        self._room, self._server, self._lock = room, server, lock
        self._morse, self._starter = morse, starter
        self._outcomes = asyncio.Queue[Outcome]()

    async def open_all(self, starts: Sequence[Start]) -> AsyncIterator[Outcome]:
        preparer = worktrees.Preparer(self._room, starts[0].root, starts[0].setup)
        jobs = [asyncio.create_task(self._report(wanted, preparer)) for wanted in starts]
        try:
            for _ in jobs:
                while (outcome := await self._outcomes.get()).state == "preparing":
                    yield outcome
                yield outcome
            await asyncio.gather(*jobs)  # raises what no job expected
        finally:
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)

    async def _report(self, wanted: Start, preparer: worktrees.Preparer) -> None:
        name = wanted.name
        outcome = Outcome(name, "failed")
        notes: list[str] = []
        try:
            async with windows.start_lock(self._server, name) if wanted.worktree else nullcontext():
                outcome = await self._start(wanted, preparer, notes)
        except SetupError as error:
            outcome = Outcome(name, "failed", (str(error),), error.last_lines or _BLANK)
        except (MorseError, OSError) as error:
            outcome = Outcome(name, "failed", output=str(error))
        finally:
            self._outcomes.put_nowait(outcome._replace(notes=(*outcome.notes, *notes)))

    async def _start(
        self, wanted: Start, preparer: worktrees.Preparer, notes: list[str]
    ) -> Outcome:
        def show(line: str) -> None:
            self._outcomes.put_nowait(Outcome(wanted.name, "preparing", output=line))

        if (old := self._terminal(wanted.name)) and old.is_running:
            return Outcome(wanted.name, "running", (_NOT_FRESH,) if wanted.is_fresh else ())
        try:
            room_name = await self._room.check_name(wanted.name, None, make_room=True)
        except NameTakenError:
            return Outcome(wanted.name, "running", ("it has a terminal of its own",))
        # This refuses a PostgreSQL room, whose URL a pane does not get.
        service.variables_for(self._room)
        if not self._starter:
            await preparer.survey(notes)
        folder = (
            await preparer.prepare(wanted.name, notes, show) if wanted.worktree else wanted.root
        )
        with self._lock:
            return Outcome(wanted.name, self._open(wanted, room_name, folder))

    def _open(self, wanted: Start, room_name: str, folder: Path) -> State:
        if (old := self._terminal(wanted.name)) and old.is_running:  # another `up` was quicker
            return "running"
        report = _report_path(self._server, wanted.name)
        report.unlink(missing_ok=True)
        given = {"MORSE_ROOM": room_name, "MORSE_STARTED_BY": self._starter or ""}
        windows.open_window(
            self._server,
            room_name,
            wanted.name,
            command=[*self._morse, *wanted.words],
            folder=folder,
            environment=_environment(self._room.settings) | given | {joining.REPORT: str(report)},
            starter=self._starter,
        )
        self._record(wanted)
        if old:  # closed after the new one opens, since tmux's server ends with its last window
            windows.close(old)
        return "starting"

    def _record(self, wanted: Start) -> None:
        record = windows.agent_file(self._server, wanted.name, "detached")
        record.unlink(missing_ok=True)
        if self._starter:
            detached = Detached(wanted.name, wanted.words, str(wanted.root), self._starter)
            record.touch(mode=0o600)
            record.write_text(json.dumps(detached))

    def _terminal(self, name: str) -> Terminal | None:
        with self._lock:
            return terminals.listed(self._server).get(names.key(name))


def _check_count(room: Room, present: list[Terminal]) -> None:
    """Refuses another `join --detach` once `max_agents` such agents are running."""
    fleet = file.read(file.find_root(), room.settings)
    most = fleet.max_agents if fleet else file.MAX_AGENTS
    if sum(1 for terminal in present if terminal.is_running and terminal.starter) >= most:
        raise InputError(
            f"This room takes no more than {most} agents from `join --detach`. A person can end "
            f"one with `morse down NAME`, or raise max_agents in {file.PATH}."
        )


def _environment(settings: Settings) -> dict[str, str]:
    """Returns the environment for a new window.

    The variables of any harness that runs this command are left out: some refuse to be nested.
    """
    marks = {v for name in adapters.NAMES for v in adapters.find(name).own_variables}
    given = Settings(for_morse(settings.environ))
    kept = {k: v for k, v in given.environ.items() if k not in (*marks, "MORSE_AGENT")}
    # A relative path would mean another place in a worktree.
    paths = ("MORSE_HOME", "MORSE_DB", "MORSE_TOKEN_FILE", "MORSE_CA_FILE")
    return kept | {name: str(full_path(path)) for name in paths if (path := given.get(name))}


def _report_path(server: Server, name: str) -> Path:
    """Returns the file in which the agent's `morse join` says how the launch began."""
    return windows.agent_file(server, name, "report")


def _with_report(outcome: Outcome, report: joining.Report) -> Outcome:
    afresh = [f"it begins afresh, as {report.afresh_because}"] if report.afresh_because else []
    return outcome._replace(is_resumed=report.is_resumed, notes=(*outcome.notes, *afresh))


def _is_from_a_harness(output: str) -> bool:
    """Returns whether a screen shows more than the lines that `morse join` prints first."""
    return any(not line.startswith("morse: ") for line in output.splitlines())


def _last_output(terminal: Terminal | None) -> str:
    try:
        lines = terminal.screen(scrollback=_LAST_LINES).splitlines() if terminal else []
    except MorseError:
        lines = []
    # A harness draws its rules as wide as its own window, and they would wrap in the person's.
    return "\n".join([line for line in lines if line.strip(" ─")][-_LAST_LINES:])
