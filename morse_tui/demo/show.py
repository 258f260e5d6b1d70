"""The dashboard, with the story playing behind it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from morse_tui.dashboard.app import Dashboard
from morse_tui.demo.stage import set_stage
from morse_tui.demo.story import Story

_GREETING = "Six scripted agents, in a throwaway store. Press c and write: @web hello"


@asynccontextmanager
async def staged() -> AsyncIterator[Dashboard]:
    async with set_stage() as stage:
        story = Story(stage)
        await story.prologue()
        stage.meanwhile(story.play())
        yield Dashboard(stage.mailbox(), _GREETING)
