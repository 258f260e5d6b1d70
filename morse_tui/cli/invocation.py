"""One run of a command: the room that it opens, the name that it speaks under, and its output."""

import asyncio
import os
import signal
import sys
from collections import ChainMap
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import typer

from morse_core import Member, names, service
from morse_core.config.settings import Settings
from morse_core.errors import StoreError
from morse_core.git import locating
from morse_core.harnesses.adapters import is_inside_harness
from morse_core.service.interfaces import MemberOperations, Room
from morse_core.types.agents import Profile
from morse_core.work import findings
from morse_core.work.project import Project
from morse_tui.cli import event_loop
from morse_tui.cli.errors import complain
from morse_tui.cli.output.progress import Stages
from morse_tui.cli.output.results import Output

T = TypeVar("T")

_LOCK_PATIENCE_AT_EXIT_SECONDS = 0.7


class Invocation:
    """Holds a command's shared options, and runs the command's work in the room that they name.

    `context.obj` is the value of `--room`. The other options may also stand before an action, as
    in `morse task --json list`.
    """

    def __init__(
        self, context: typer.Context, as_: str | None = None, json: bool = False, toon: bool = False
    ) -> None:
        before_action = context.parent.params if context.parent else {}
        self.room_option: str | None = context.obj
        self.as_option: str | None = before_action.get("as_") if as_ is None else as_
        # `--room` overrides its variable, also for a program that is started, such as MORSE_NOTIFY.
        override = {"MORSE_ROOM": self.room_option} if self.room_option else {}
        self.settings = Settings(ChainMap(override, os.environ))
        """Once a server's room is open, these also hold the name that the token fixes."""
        self.output = Output(
            self.suggest,
            json=json or before_action.get("json", False),
            toon=toon or before_action.get("toon", False),
        )
        self._has_warned_of_name = False

    def run(self, work: Callable[[Room], Awaitable[T]], *, to_the_end: bool = False) -> T:
        """Opens the room and returns the result of `work`. Ctrl-C or SIGTERM cancels the work.

        With `to_the_end`, a signal only shortens the wait for a lock, so that the user still learns
        whether the change was made.
        """
        signals: list[int] = []

        async def in_room() -> T:
            environ = self.settings.environ
            async with service.connect(environ=environ, on_upgrade=stages.upgrading) as room:
                task = asyncio.current_task()

                def stop(number: int) -> None:
                    signals.append(number)
                    room.prepare_to_exit(_LOCK_PATIENCE_AT_EXIT_SECONDS)
                    if task and not to_the_end:
                        task.cancel()

                for number in (signal.SIGINT, signal.SIGTERM):
                    with suppress(NotImplementedError):  # on Windows
                        asyncio.get_running_loop().add_signal_handler(number, stop, number)
                await room.sign_in()
                self.settings = room.settings
                return await work(room)

        try:
            with Stages() as stages:
                return event_loop.run(in_room())
        except asyncio.CancelledError:
            raise typer.Exit(128 + signals[0]) from None

    def look(self, work: Callable[[Room], Awaitable[T]], *, asks_git: bool = False) -> T:
        """Runs `work` that only reads. An agent that looks is marked as active, but not joined.

        With `asks_git`, the room first learns of any merge or commit that was made by hand.
        """

        async def after_refreshing(room: Room) -> T:
            if self.agent_name():
                await room.act_as(self.speaker(room).name).refresh()
            elif asks_git:
                await findings.refresh(Project(room))
            return await work(room)

        return self.run(after_refreshing)

    def agent_name(self) -> str | None:
        """Returns $MORSE_AGENT or the token's agent, else `--as`, else `None` for the person."""
        fixed, asked = self.settings.agent, self.as_option
        if fixed and asked and names.key(asked) != names.key(fixed):
            if not self._has_warned_of_name:
                complain(f"MORSE_AGENT fixes your name as {fixed}, so '{asked}' was ignored.")
            self._has_warned_of_name = True
        return fixed or asked

    def operations(self, room: Room) -> MemberOperations:
        """Returns the room's operations for whoever the command speaks as."""
        agent = self.agent_name()
        return room.act_as(agent, typed=agent is None and self._is_typed_by_a_person())

    def speaker(self, room: Room, *, joining: bool = False) -> Member:
        """Returns the member that the command speaks as, and has `output` report its standing."""
        operations = self.operations(room)
        me = Member(operations, room.settings, project=Project(room))

        def joined_as_new() -> str | None:
            """Returns the note on a new name. A deliberate name gets it only if it looks a typo."""
            is_on_purpose = joining or room.settings.agent
            standing = operations.standing
            return None if is_on_purpose and not standing.resembles else standing.joined_as_new

        self.output.agent = None if room.settings.is_operator(me.name) else me
        self.output.joined_as_new = joined_as_new
        return me

    def suggest(self, name: str | None, words: str) -> str:
        """Returns `morse WORDS`, with the options that make it act as `name` in this room."""
        if name and not (self.settings.agent or self.settings.is_operator(name)):
            words += f" --as {name}"
        if self.room_option:
            words += f" --room {self.room_option}"
        return f"morse {words}"

    def _is_typed_by_a_person(self) -> bool:
        # A terminal is not proof enough: a harness may run its model's commands on one too.
        has_terminal = bool(sys.stdin and sys.stdin.isatty())
        return has_terminal and not is_inside_harness(self.settings.environ)


async def record_worktree(room: Room, me: Member) -> None:
    """Records the current worktree in an agent's profile, unless the agent has an MCP server.

    That server records its own folder, which may differ from the shell's.
    """
    with suppress(StoreError):  # the command's own work is done, and must be reported
        if not (room.settings.is_operator(me.name) or await room.turns(me.name).is_held()):
            await room.act_as(me.name).register(locating.with_worktree(Profile()))
