"""The demo's temporary store, agents and clock. All are removed on exit."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from morse_core import service
from morse_core.errors import MorseError
from morse_core.service.interfaces import Room
from morse_core.system.clock import Moment, system_clock
from morse_tui.demo.agent import ScriptedAgent
from morse_tui.demo.clients import InProcessClient, SubprocessClient, ToolClient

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
_ON_MAIN = ("lead", "ci")

T = TypeVar("T")


class _StopTasks(Exception):
    """Raised inside the task group, to end every task in it."""


class DemoRoom:
    def __init__(self, folder: str, tasks: asyncio.TaskGroup) -> None:
        self.environ = {"HOME": folder, "MORSE_HOME": folder, "MORSE_ROOM": ROOM}
        self.clock_offset = 0.0
        """Seconds by which the agents' clock is set back, to write messages in the past."""
        self._tasks = tasks
        self.clients = {name: self._client(name) for name in PROFILES}
        self.agents = {
            name: ScriptedAgent(name, client, tasks) for name, client in self.clients.items()
        }

    def connect(self) -> Room:
        return service.connect(environ=self.environ)

    async def edit(self, name: str, *paths: str) -> str | None:
        """Reports an edit as a hook would, and returns any refusal. No file is written."""
        async with service.connect(environ=self.environ, clock=self._clock) as room:
            own = (f"/shop/.morse/worktrees/{name}", f"morse/{name}")
            worktree, branch = ("/shop", "main") if name in _ON_MAIN else own
            return await room.turns(name).before_edit(worktree, branch, paths)

    def spawn(self, coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self._tasks.create_task(coroutine)

    def _clock(self) -> Moment:
        return Moment(*(reading - self.clock_offset for reading in system_clock()))

    def _client(self, name: str) -> ToolClient:
        profile = zip(
            ("MORSE_ROLE", "MORSE_SKILLS", "MORSE_DESCRIPTION"), PROFILES[name], strict=True
        )
        own = {"MORSE_AGENT": name, "MORSE_HARNESS": "script", "MORSE_FORMAT": "json"}
        environ = self.environ | own | dict(profile)
        return (
            SubprocessClient(environ)
            if name == KILLED_AGENT
            else InProcessClient(environ, self._clock)
        )


@asynccontextmanager
async def open_demo_room() -> AsyncIterator[DemoRoom]:
    async with AsyncExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="morse-demo-"))
        try:
            async with asyncio.TaskGroup() as tasks:
                demo = DemoRoom(folder, tasks)
                for client in demo.clients.values():
                    cleanup.push_async_callback(client.close)
                yield demo
                raise _StopTasks
        except* _StopTasks:
            pass
        except* MorseError as errors:
            raise errors.exceptions[0] from None
