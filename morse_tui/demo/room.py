"""The demo's temporary store, repository, agents and clock. All are removed on exit."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from morse_core import service
from morse_core.api.member import Member
from morse_core.errors import MorseError
from morse_core.git import worktrees
from morse_core.service.interfaces import Room
from morse_core.system.clock import Moment, system_clock
from morse_core.work import findings
from morse_core.work.project import Project
from morse_tui.dashboard.state.feed import NO_REPOSITORY
from morse_tui.demo import code, shop
from morse_tui.demo.agent import ScriptedAgent
from morse_tui.demo.clients import InProcessClient, SubprocessClient, ToolClient
from morse_tui.demo.hooks import ScriptedHooks

ROOM = "checkout"
PROFILES = {
    "lead": ("coordinator", "planning", "Splits the work, and decides when it is done"),
    "web": ("frontend", "typescript,css", "Owns the cart and the checkout form"),
    "api": ("backend", "python,http", "Owns the orders service"),
    "db": ("database", "sql", "Owns the schema and its migrations"),
    "qa": ("tester", "testing", "Keeps the end-to-end suite honest"),
    "ci": ("build runner", "builds", "Runs the suite, and reports rather too much"),
}
KILLED_AGENT = "db"

T = TypeVar("T")


class _StopTasks(Exception):
    """Raised inside the task group, to end every task in it."""


class DemoRoom:
    def __init__(self, folder: str, tasks: asyncio.TaskGroup) -> None:
        self.environ = {"HOME": folder, "MORSE_HOME": folder, "MORSE_ROOM": ROOM}
        self.environ |= shop.GIT_ENVIRON | {"PATH": os.environ.get("PATH", os.defpath)}
        self.root = Path(folder).resolve() / "shop"
        try:
            self.worktrees = shop.create(self.root, self.environ)
        except MorseError:  # git is missing, so the story is played with no code
            self.root, self.worktrees = NO_REPOSITORY, {}
        self.clock_offset = 0.0
        """Seconds by which the agents' clock is set back, to write messages in the past."""
        self._tasks = tasks
        self.clients = {name: self._client(name) for name in PROFILES}
        # Morse times the turns only of agents that it wakes.
        woken = self.environ | {"MORSE_IDLE": "wake"}
        self.hooks = service.connect(environ=woken, folder=self.root, clock=self._clock)
        """The connection through which every agent's hooks report."""
        self.agents = {
            name: ScriptedAgent(
                name, client, ScriptedHooks(self.hooks, name), tasks, self.worktrees.get(name)
            )
            for name, client in self.clients.items()
        }

    def connect(self) -> Room:
        return service.connect(environ=self.environ, folder=self.root)

    async def edit(self, name: str, *paths: str) -> str | None:
        """Writes an agent's files, and reports that as its hooks would. Returns any refusal."""
        own = self.worktrees.get(name)
        folder, branch = self._folder(name), "main"
        if name in code.EDITS:
            folder, branch = own.path if own else worktrees.path_of(folder, name), f"morse/{name}"
        refusal = await self.hooks.turns(name).before_edit(str(folder), branch, paths)
        if own and paths and not refusal:
            own.write({path: code.EDITS[name][path] for path in paths})
            await findings.record_own(Project(self.hooks, own.path), name)
        return refusal

    async def land(self, *task_ids: int) -> None:
        """Lands tasks as the operator's own script would. Without git it does nothing."""
        async with self.connect() as room:
            operator = Member(room.act_as(None), room.settings, project=Project(room, self.root))
            with suppress(MorseError):  # the person may have sent one back, or discarded it
                await operator.land(task_ids)

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self._tasks.create_task(coroutine)

    def _folder(self, name: str) -> Path:
        return self.worktrees[name].path if name in self.worktrees else self.root

    def _clock(self) -> Moment:
        return Moment(*(reading - self.clock_offset for reading in system_clock()))

    def _client(self, name: str) -> ToolClient:
        profile = zip(
            ("MORSE_ROLE", "MORSE_SKILLS", "MORSE_DESCRIPTION"), PROFILES[name], strict=True
        )
        own = {"MORSE_AGENT": name, "MORSE_HARNESS": "script", "MORSE_FORMAT": "json"}
        environ = self.environ | own | dict(profile)
        return (
            SubprocessClient(environ, self._folder(name))
            if name == KILLED_AGENT
            else InProcessClient(environ, self._folder(name), self._clock)
        )


@asynccontextmanager
async def open_demo_room() -> AsyncIterator[DemoRoom]:
    async with AsyncExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="morse-demo-"))
        try:
            async with asyncio.TaskGroup() as tasks:
                demo = DemoRoom(folder, tasks)
                cleanup.push_async_callback(demo.hooks.close)
                for client in demo.clients.values():
                    cleanup.push_async_callback(client.close)
                yield demo
                raise _StopTasks
        except* _StopTasks:
            pass
        except* MorseError as errors:
            raise errors.exceptions[0] from None
