"""Drives a dashboard in tests: presses keys, and reads what the widgets have drawn."""

import asyncio
import re
import time
from contextlib import asynccontextmanager

from textual.events import Key, Paste
from textual.geometry import Region

from morse_tui.dashboard.app import Dashboard
from tests.support import PATIENCE


def holds(line, words):
    """As whole words: a wait for `live` must not be ended by `delivered`."""
    before, after = (r"\b" * end.isalnum() for end in (words[0], words[-1]))
    return re.search(before + re.escape(words) + after, line) is not None


class DashboardDriver:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    def widget(self, selector):
        return self.app.screen.query_one(selector)

    def strips(self, selector):
        widgets = self.app.screen.query(selector)
        return [s for w in widgets for s in w.render_lines(Region(0, 0, *w.outer_size))]

    def text(self, selector="LogPane"):
        return "\n".join(strip.text for strip in self.strips(selector))

    def screen(self):
        """What the terminal would show, with whatever lies on top of a widget."""
        return [strip.text for strip in self.app.screen._compositor.render_strips()]

    def row(self, words, selector="LogPane"):
        return next((line for line in self.text(selector).split("\n") if holds(line, words)), "")

    async def until(self, check, selector="LogPane"):
        deadline = time.monotonic() + PATIENCE / 3
        while not (value := check()):
            assert self.app.is_running
            assert time.monotonic() < deadline, self.text(selector)
            await asyncio.sleep(0.03)
        return value

    async def sees(self, words, selector="LogPane"):
        return await self.until(lambda: self.row(words, selector), selector)

    async def loses(self, words, selector="LogPane"):
        await self.until(lambda: not self.row(words, selector), selector)

    async def sees_mark(self, words, mark):
        await self.until(lambda: holds(self.row(words), mark))

    async def burst(self, *keys):
        """With no pause between them, as keys come over a slow link."""
        for key in keys:
            self.app.post_message(Key(key, key if len(key) == 1 else None))
        await self.pilot.pause()

    async def write(self, text):
        """Opens the composer, and pastes, which is far quicker here than typing."""
        await self.press("c")
        await self.paste(text)

    async def paste(self, text):
        self.app.post_message(Paste(text))
        await self.pilot.pause()

    async def send(self, text):
        await self.write(text)
        await self.press("enter")


@asynccontextmanager
async def watching(room, size=(140, 40)):
    async with Dashboard(room).run_test(size=size, notifications=True) as pilot:
        driver = DashboardDriver(pilot)
        await driver.until(lambda: pilot.app.room.snapshot)
        yield driver
