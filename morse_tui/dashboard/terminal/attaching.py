"""Finds an agent's terminal, and lends it the person's own until they come back."""

import asyncio
from typing import NamedTuple

from textual.app import SuspendNotSupported
from textual.screen import Screen

from morse_core.config import environment
from morse_core.errors import MorseError
from morse_core.fleet import terminals
from morse_core.service.interfaces import Room
from morse_tui.dashboard.widgets.cells import inert_line


class AgentTerminal(NamedTuple):
    room: Room
    name: str
    elsewhere: str | None
    """The name of the agent's room, or `None` if that is the room on the screen."""

    async def find(self) -> terminals.Terminal:
        if self.elsewhere is None:
            terminal = await terminals.find(self.room, self.name)
        else:
            async with self.room.other(self.elsewhere) as there:
                terminal = await terminals.find(there, self.name)
        if terminal is None:
            raise MorseError(
                f"{self.name} has no terminal here: it was not started on this machine by "
                "`morse up` or `morse join --detach`, or its window has been closed."
            )
        return terminal

    def attach(self, screen: Screen[None]) -> None:
        """Attaches in the background, so that no key waits for tmux. A second call is ignored."""
        app = screen.app
        if not any(worker.group == "attach" and not worker.is_finished for worker in app.workers):
            app.run_worker(self._attach(screen), group="attach")

    async def _attach(self, screen: Screen[None]) -> None:
        app, focused = screen.app, screen.focused
        try:
            command = (await self.find()).attach_command()
            # If tmux was slow and the person has moved on, their keys are not meant for the agent.
            if not screen.is_active or screen.focused is not focused:
                return
            with app.suspend():
                failure = await self._run(command)
        except (MorseError, SuspendNotSupported) as error:
            failure = str(error)
        if failure:
            app.notify(inert_line(failure), title="Not attached", severity="error", markup=False)

    async def _run(self, command: list[str]) -> str | None:
        """Runs the tmux client, and returns why it failed, or `None`.

        It raises no error for a failure, because that would leave the dashboard suspended.
        """
        try:
            client = await asyncio.create_subprocess_exec(
                *command,
                env=environment.for_program(self.room.settings.environ),
                stderr=asyncio.subprocess.PIPE,
            )
        except OSError as error:
            return f"tmux could not be run: {error}"
        try:
            _, said = await client.communicate()
        finally:
            if client.returncode is None:  # the dashboard is exiting
                client.terminate()
        # tmux also fails, silently, when `morse down` ends its server. That needs no report.
        words = said.decode(errors="replace").strip()
        return f"tmux said: {words}" if client.returncode and words else None
