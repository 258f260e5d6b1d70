"""The throwaway store, its cast and their clock. Leaving the stage leaves nothing behind."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from morse_core.clock import Moment, system_clock
from morse_core.errors import MorseError
from morse_core.mailbox import Mailbox
from morse_tui.demo.actor import Actor
from morse_tui.demo.lines import InProcess, Line, Server

ROOM = "checkout"
CAST = {
    "lead": ("coordinator", "planning", "Splits the work, and decides when it is done"),
    "web": ("frontend", "typescript,css", "Owns the cart and the checkout form"),
    "api": ("backend", "python,http", "Owns the orders service"),
    "db": ("database", "sql", "Owns the schema and its migrations"),
    "qa": ("tester", "testing", "Keeps the end-to-end suite honest"),
    "ci": ("build runner", "builds", "Runs the suite, and reports rather too much"),
}
MORTAL = "db"

T = TypeVar("T")


class _Curtain(Exception):
    """Raised inside the task group, to end every task in it."""


class Stage:
    def __init__(self, folder: str, company: asyncio.TaskGroup) -> None:
        self.environ = {"HOME": folder, "MORSE_HOME": folder, "MORSE_ROOM": ROOM}
        self.behind = 0.0
        """How far the cast's clock is set back, to play what happened before the person came."""
        self._company = company
        self.lines = {name: self._line(name) for name in CAST}
        self.cast = {name: Actor(name, line, company) for name, line in self.lines.items()}

    def mailbox(self) -> Mailbox:
        return Mailbox(environ=self.environ)

    def meanwhile(self, scene: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        return self._company.create_task(scene)

    def _clock(self) -> Moment:
        return Moment(*(reading - self.behind for reading in system_clock()))

    def _line(self, name: str) -> Line:
        profile = zip(("MORSE_ROLE", "MORSE_SKILLS", "MORSE_DESCRIPTION"), CAST[name], strict=True)
        own = {"MORSE_AGENT": name, "MORSE_HARNESS": "script", "MORSE_FORMAT": "json"}
        environ = self.environ | own | dict(profile)
        return Server(environ) if name == MORTAL else InProcess(environ, self._clock)


@asynccontextmanager
async def set_stage() -> AsyncIterator[Stage]:
    async with AsyncExitStack() as props:
        folder = props.enter_context(tempfile.TemporaryDirectory(prefix="morse-demo-"))
        try:
            async with asyncio.TaskGroup() as company:
                stage = Stage(folder, company)
                for line in stage.lines.values():
                    props.push_async_callback(line.close)
                yield stage
                raise _Curtain
        except* _Curtain:
            pass
        except* MorseError as errors:
            raise errors.exceptions[0] from None
