"""Holds back the keys that closely follow Enter, until Enter has had its effect.

Textual routes a key as it arrives, so such keys would go to the widget that Enter is about to
leave.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress

from textual import events
from textual.app import App

from morse_tui.dashboard.composer.pane import ComposerInput

_KEYS_THAT_END_A_WAIT = ("escape", "ctrl+q")
_FLUSHES_AFTER_ENTER = 3  # for the key's binding, the action's message, and a dialog's opening


class Typeahead:
    def __init__(self, app: App[None], deliver: Callable[[events.Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self._held: deque[events.Event] = deque()
        self._is_holding = False

    async def take(self, event: events.Key | events.Paste) -> None:
        # Escape leaves the composer without waiting, so that a failed send shows as a toast.
        is_leaving = _is_key(event, "escape") and isinstance(self._app.focused, ComposerInput)
        if self._is_holding and (self._held or not is_leaving):
            self._held.append(event)
            return
        await self._deliver(event)
        if _is_key(event, "enter"):
            self._is_holding = True
            self._app.run_worker(self._release())

    async def _release(self) -> None:
        await self._settle(_FLUSHES_AFTER_ENTER)
        while self._held and self._app.is_running:
            await self._deliver(event := self._held.popleft())
            await self._settle(_FLUSHES_AFTER_ENTER if _is_key(event, "enter") else 1)
        self._is_holding = False

    async def _settle(self, flushes: int) -> None:
        """Waits until the last key's messages are handled, and any send that it began has ended."""
        for _ in range(flushes):
            await self._flush()
        while self._is_sending() and not any(
            _is_key(held, *_KEYS_THAT_END_A_WAIT) for held in self._held
        ):
            await asyncio.sleep(0.01)
        if flushes > 1:
            await self._flush()  # a finished send moves the focus

    def _is_sending(self) -> bool:
        focused = self._app.focused if self._app.screen_stack else None
        return isinstance(focused, ComposerInput) and focused.read_only

    async def _flush(self) -> None:
        """Waits for the messages that are on their way up from the focused widget."""
        if not self._app.screen_stack:
            return
        for node in (self._app.focused or self._app.screen).ancestors_with_self:
            reached = asyncio.Event()
            if node.call_later(reached.set):
                with suppress(TimeoutError):  # a widget that is being removed never answers
                    await asyncio.wait_for(reached.wait(), 1)


def _is_key(event: events.Event, *keys: str) -> bool:
    return isinstance(event, events.Key) and event.key in keys
