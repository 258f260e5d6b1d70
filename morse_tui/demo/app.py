"""The dashboard on the demo's room, with the script running in the background."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from morse_tui.dashboard.app import Dashboard
from morse_tui.demo.room import open_demo_room
from morse_tui.demo.script import Script

_GREETING = "Six scripted agents, in a throwaway store. Press c and write: @web hello"


@asynccontextmanager
async def demo_dashboard() -> AsyncIterator[Dashboard]:
    async with open_demo_room() as demo:
        script = Script(demo)
        await script.write_history()
        demo.spawn(script.play())
        yield Dashboard(demo.connect(), _GREETING, demo.root)
