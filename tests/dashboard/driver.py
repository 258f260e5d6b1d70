"""Drives a dashboard in tests: presses keys, and reads what the widgets have drawn."""

import asyncio
import re
import time
from contextlib import asynccontextmanager
from unittest.mock import patch

from textual._xterm_parser import XTermParser  # the parser that `TerminalDriver` uses
from textual.events import Key, Paste
from textual.geometry import Region

from morse_tui.dashboard.app import Dashboard
from morse_tui.dashboard.state.feed import NO_REPOSITORY, Feed
from tests.support import MORSE, PATIENCE

SIZE = (140, 40)


def holds(line, words):
    """Returns whether `line` holds `words` as whole words, so `live` does not match `delivered`."""
    before, after = (r"\b" * end.isalnum() for end in (words[0], words[-1]))
    return re.search(before + re.escape(words) + after, line) is not None


class DashboardDriver:
    def __init__(self, pilot, updating):
        self.pilot, self.app, self._updating = pilot, pilot.app, updating

    def widget(self, selector):
        return self.app.screen.query_one(selector)

    def strips(self, selector):
        widgets = self.app.screen.query(selector)
        return [s for w in widgets for s in w.render_lines(Region(0, 0, *w.outer_size))]

    def text(self, selector="LogPane"):
        return "\n".join(strip.text for strip in self.strips(selector))

    def screen(self):
        """Returns the rows that the terminal would show, with dialogs and toasts on top."""
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    def row(self, words, selector="LogPane"):
        return next((line for line in self.text(selector).split("\n") if holds(line, words)), "")

    async def until(self, check, selector="LogPane"):
        """Returns the first true result of `check`. Each try redraws, so tries get rarer."""
        deadline, pause = time.monotonic() + PATIENCE, 0.03
        while not (value := check()):
            assert self.app.is_running
            assert time.monotonic() < deadline, self.text(selector)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, 0.25)
        return value

    async def sees(self, words, selector="LogPane"):
        return await self.until(lambda: self.row(words, selector), selector)

    async def loses(self, words, selector="LogPane"):
        await self.until(lambda: not self.row(words, selector), selector)

    async def sees_mark(self, words, mark):
        await self.until(lambda: holds(self.row(words), mark))

    async def press(self, *keys):
        """Presses each key, and waits for its effect before pressing the next."""
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def resize(self, width, height):
        await self.pilot.resize_terminal(width, height)
        await self.settle()

    async def settle(self):
        """Waits until the app has nothing left to do.

        Pilot's own wait watches CPU use, so it takes a starved process for an idle one.
        """
        deadline, quiet_passes = time.monotonic() + PATIENCE, 0
        while quiet_passes < 2 and self.app.is_running and self.app.return_code is None:
            assert time.monotonic() < deadline, "\n".join(self.screen())
            await self.pilot.pause(0 if quiet_passes else 0.005)
            quiet_passes = 0 if self._is_busy() else quiet_passes + 1

    def _is_busy(self):
        if not self.app.screen_stack:
            return False
        screen, feed = self.app.screen, self.app.main_screen.feed
        nodes = [self.app, self.app.main_screen, *screen.walk_children(with_self=True)]
        return (
            self.app._typeahead._is_holding
            or feed._update_requested.is_set()
            or feed in self._updating
            or screen._layout_required
            or screen._callbacks
            or any(node.message_queue_size for node in nodes)
        )

    async def burst(self, *keys):
        """Presses the keys with no pause between them, as they arrive over a slow link."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))
        await self.pilot.pause()

    async def type(self, text):
        """Types `text` with the key events that a terminal gives, and draws no frame per key."""
        for event in XTermParser().feed(text):
            self.app.post_message(event)
        await self.settle()

    async def write(self, text):
        """Opens the composer, and pastes, which is far quicker here than typing."""
        await self.press("c")
        await self.paste(text)

    async def paste(self, text):
        self.app.post_message(Paste(text))
        await self.settle()

    async def send(self, text):
        await self.write(text)
        await self.press("enter")


@asynccontextmanager
async def watching(room, size=SIZE, folder=NO_REPOSITORY):
    updating, check_store = set(), Feed._check_store

    async def noting_updates(feed, *, requested):
        if requested:
            updating.add(feed)
        try:
            return await check_store(feed, requested=requested)
        finally:
            updating.discard(feed)

    with patch.object(Feed, "_check_store", noting_updates):
        app = Dashboard(room, folder=folder, morse=MORSE)
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = DashboardDriver(pilot, updating)
            # The last step of opening: by then it has drawn the room, and tried to join it.
            await driver.until(lambda: pilot.app.main_screen.feed._alerts_checked_for)
            await driver.settle()
            yield driver
