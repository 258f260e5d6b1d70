"""Carries out the steering keys. Their writes run in order in the background, so no key waits."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from textual.dom import DOMNode

from morse_core.errors import MorseError
from morse_core.service.interfaces import Operator
from morse_core.text import count_of
from morse_core.types.log import Entry
from morse_core.types.overview import Stall
from morse_tui.dashboard.state.feed import Feed
from morse_tui.dashboard.state.snapshot import Need
from morse_tui.dashboard.widgets.cells import inert_line

_TOAST_SECONDS = 4

Write = Callable[[Operator], Awaitable[str | None]]
"""A write to the room. It returns the text of a toast for the person, or `None`."""


class Steering:
    def __init__(self, feed: Feed, screen: DOMNode) -> None:
        self._feed, self._screen = feed, screen
        self._in_order = asyncio.Lock()

    def stop(self, agents: Sequence[str], room: str | None) -> None:
        async def write(operator: Operator) -> str:
            stopped = await operator.stop(agents, None)
            return f"Stopping {', '.join(stopped)}{f' in {room}' if room else ''}."

        self._start("Not stopped", write, room)

    def resume(self, agents: Sequence[str], room: str | None) -> None:
        async def write(operator: Operator) -> str | None:
            resumed = ", ".join((await operator.resume(agents, None)).agents)
            return f"Resumed {resumed}{f' in {room}' if room else ''}." if resumed else None

        self._start("Not resumed", write, room)

    def retire(self, agents: Sequence[str]) -> None:
        async def write(operator: Operator) -> str:
            retired = [await operator.retire(name) for name in agents]
            return f"Retired {', '.join(retired)}. History and mail are kept."

        self._start("Not retired", write)

    def dismiss(self, need: Need, room: str | None) -> None:
        """Dismisses a need. Its row goes at once, and comes back if the write fails."""

        async def write(operator: Operator) -> None:
            try:
                if isinstance(need, Entry):
                    await operator.mark_read([need.message.id])
                else:
                    await operator.dismiss(need.id, room)
            except MorseError:
                self._feed.unhide(need)
                raise

        self._feed.hide(need)
        if not (isinstance(need, Stall) and need.kind == "locked"):  # a locked store takes no write
            self._start("Not dismissed", write)

    def read_all(self) -> None:
        async def write(operator: Operator) -> str:
            return f"Marked {count_of(await operator.mark_all_read(), 'message')} read."

        self._start("Not marked read", write)

    def _start(self, failure: str, write: Write, room: str | None = None) -> None:
        """Runs a write in the room on the screen, or in another `room`."""

        async def write_there() -> str | None:
            if room is None:
                return await write(self._feed.operator)
            async with self._feed.room.other(room) as there:
                return await write(there.act_as(None, typed=True).operator)

        async def run() -> None:
            notify = self._screen.app.notify
            try:
                async with self._in_order:
                    outcome = await write_there()
            except MorseError as error:
                notify(inert_line(str(error)), title=failure, severity="error", markup=False)
            else:
                if outcome:
                    notify(inert_line(outcome), timeout=_TOAST_SECONDS, markup=False)

        self._feed.start_write(run())
