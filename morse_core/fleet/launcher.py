"""Prepares each agent's worktree, opens its window and follows it until it joins."""

import asyncio
import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import nullcontext

from morse_core import names, service
from morse_core.config.environment import for_morse
from morse_core.config.settings import Settings, full_path
from morse_core.errors import InputError, MorseError, NameTakenError
from morse_core.fleet import file, following, locks, terminals, windows, worktrees
from morse_core.fleet.starts import Detached, Outcome, Start, with_resume
from morse_core.fleet.terminals import Terminal
from morse_core.fleet.tmux import Server
from morse_core.harnesses import adapters
from morse_core.harnesses.launching import joining
from morse_core.service.interfaces import Room
from morse_core.work.preparing import SetupError

_NOT_FRESH = "it keeps its conversation, unless you add --restart to --fresh"
_NOT_JOINED = "it has not joined yet: `morse attach {}` shows why"
_NO_WINDOW = "it has outlived its window, and `morse up {} --restart` gives it a new one"


class Launcher:
    """Takes each agent that is not running from its worktree to the roster, at its own pace."""

    def __init__(self, room: Room, server: Server, morse: list[str], starter: str | None) -> None:
        self._room, self._server, self._morse, self._starter = room, server, morse, starter
        self._follower = following.Follower(room, server)
        self._outcomes = asyncio.Queue[Outcome | None]()
        """Each job puts `None` after its last outcome."""

    async def start_all(self, starts: Sequence[Start]) -> AsyncGenerator[Outcome, None]:
        preparer = worktrees.Preparer(self._room, starts[0].root, starts[0].setup)
        jobs = [asyncio.create_task(self._report(wanted, preparer)) for wanted in starts]
        try:
            for _ in jobs:
                while outcome := await self._outcomes.get():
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
            async with locks.on_worktree(self._server, name) if wanted.worktree else nullcontext():
                settled = await self._start(wanted, preparer, notes)
            outcome = settled or await self._follow(wanted, notes)
        except SetupError as error:
            outcome = Outcome(name, "failed", (str(error),), error.last_lines or following.BLANK)
        except (MorseError, OSError) as error:
            outcome = Outcome(name, "failed", output=str(error))
        finally:
            self._outcomes.put_nowait(outcome._replace(notes=(*outcome.notes, *notes)))
            self._outcomes.put_nowait(None)

    async def _start(
        self, wanted: Start, preparer: worktrees.Preparer, notes: list[str]
    ) -> Outcome | None:
        """Opens the agent's window. Returns an outcome instead if the agent is running."""

        def show(line: str) -> None:
            self._outcomes.put_nowait(Outcome(wanted.name, "preparing", output=line))

        async with locks.on_windows(self._server):
            running = self._as_running(wanted, terminal := self._terminal(wanted.name))
        if running:
            if terminal and not await following.has_joined(self._room, wanted.name):
                notes.append(_NOT_JOINED.format(wanted.name))
            return running
        try:
            await self._room.check_name(wanted.name, None, make_room=True)
        except NameTakenError as error:
            if names.ON_ANOTHER_HOST in str(error):
                raise
            return Outcome(wanted.name, "running", ("it has a terminal of its own",))
        # This refuses a PostgreSQL room, whose URL a pane does not get.
        service.variables_for(self._room)
        if not self._starter:
            await preparer.survey(notes)
        if wanted.worktree:
            await preparer.prepare(wanted.name, notes, show)
        async with locks.on_windows(self._server):
            old = self._terminal(wanted.name)
            if running := self._as_running(wanted, old):  # another `up` was quicker
                return running
            await self._open(wanted, old)
        return None

    async def _follow(self, wanted: Start, notes: list[str]) -> Outcome:
        """Returns how the launch went. If it could not resume, that is how a second one went."""
        self._outcomes.put_nowait(Outcome(wanted.name, "starting"))
        state, terminal, report, output = await self._follower.arrival(wanted.name)
        is_resumed, afresh_because = report or (False, None)
        if state == "failed" and is_resumed and await self._open_afresh(wanted, terminal):
            state, _, _, output = await self._follower.arrival(wanted.name)
            is_resumed, afresh_because = False, "its harness ended on reopening its conversation"
        if afresh_because and state != "failed":
            notes.append(f"it begins afresh, as {afresh_because}")
        return Outcome(wanted.name, state, (), output, is_resumed and state == "started")

    async def _open_afresh(self, wanted: Start, ended: Terminal | None) -> bool:
        """Starts a new conversation, unless `down` or another `up` has dealt with the window."""
        async with locks.on_windows(self._server):
            if ended is None or self._terminal(wanted.name) != ended:
                return False
            await self._open(wanted._replace(words=with_resume(wanted.words, resume=False)), ended)
        return True

    def _as_running(self, wanted: Start, terminal: Terminal | None) -> Outcome | None:
        name = wanted.name
        if terminal and terminal.is_running:
            return Outcome(name, "running", (_NOT_FRESH,) if wanted.is_fresh else ())
        if terminal is None and names.key(name) in windows.running(self._server):
            return Outcome(name, "running", (_NO_WINDOW.format(name),))
        return None

    async def _open(self, wanted: Start, old: Terminal | None) -> None:
        if self._starter:  # again, now that the lock makes the count hold
            check_count(self._room, terminals.listed(self._server))
        room_name = await self._room.name()
        report = following.report_path(self._server, wanted.name)
        report.unlink(missing_ok=True)
        given = {"MORSE_ROOM": room_name, "MORSE_STARTED_BY": self._starter or ""}
        windows.open_window(
            self._server,
            room_name,
            wanted.name,
            command=[*self._morse, *wanted.words],
            folder=wanted.folder,
            environment=_environment(self._room.settings) | given | {joining.REPORT: str(report)},
            starter=self._starter,
        )
        self._record(wanted)
        if old:  # closed after the new one opens, since tmux's server ends with its last window
            windows.close(old)

    def _record(self, wanted: Start) -> None:
        record = self._server.agent_file(wanted.name, "detached")
        record.unlink(missing_ok=True)
        if self._starter:
            detached = Detached(wanted.name, wanted.words, str(wanted.root), self._starter)
            record.touch(mode=0o600)
            record.write_text(json.dumps(detached))

    def _terminal(self, name: str) -> Terminal | None:
        return terminals.listed(self._server).get(names.key(name))


def check_count(room: Room, present: dict[str, Terminal]) -> None:
    """Refuses another `join --detach` once `max_agents` such agents are running."""
    fleet = file.read(file.find_root(), room.settings)
    most = fleet.max_agents if fleet else file.MAX_AGENTS
    if sum(1 for one in present.values() if one.is_running and one.starter) >= most:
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
