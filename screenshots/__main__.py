"""Plays the demo with short pauses, and takes a picture of the dashboard between steps."""

import asyncio
import shutil
import sys
from pathlib import Path

from textual.events import Paste
from textual.pilot import Pilot

from morse_tui.dashboard.app import Dashboard
from morse_tui.demo.room import open_demo_room
from morse_tui.demo.script import Script
from screenshots import picture, recording

FOLDER = Path(__file__).parent
WIDE, LOW, MIDDLING, SMALL = (140, 34), (140, 28), (112, 26), (80, 24)
# Longer than the dashboard leaves between two snapshots of the room.
_SETTLE_SECONDS = 1.5


async def take(pilot: Pilot[None], name: str, *keys: str) -> None:
    await pilot.pause(_SETTLE_SECONDS)
    await pilot.press(*keys)
    await pilot.pause(_SETTLE_SECONDS if keys else 0)
    (FOLDER / f"{name}.png").write_bytes(picture.png(pilot.app))
    print(f"screenshots/{name}.png")


async def paste(pilot: Pilot[None], text: str) -> None:
    pilot.app.post_message(Paste(text))
    await pilot.pause()


async def review(pilot: Pilot[None]) -> None:
    """Takes the review screen, with a comment on one line, in both sizes and both themes."""
    await pilot.pause(_SETTLE_SECONDS)
    await pilot.press("ctrl+p")
    await paste(pilot, "review api")
    await pilot.press("enter")
    await pilot.pause(_SETTLE_SECONDS)
    await pilot.press("n", *"j" * 9, "c")
    await paste(pilot, "With no key this is a 500. Answer 400.")
    await take(pilot, "review", "enter")
    await take(pilot, "review-light", "d")
    await pilot.resize_terminal(*SMALL)
    await take(pilot, "review-80x24-light")
    await take(pilot, "review-80x24", "d")


async def main() -> None:
    async with open_demo_room() as demo:
        script = Script(demo, pace=0.1)
        await script.write_history()
        await script.route_by_skill()
        await script.cross_asks()
        await script.cross_mail()
        async with Dashboard(demo.connect(), folder=demo.root).run_test(size=WIDE) as pilot:
            await take(pilot, "overview")
            await take(pilot, "light", "d")
            await take(pilot, "agent", "d", "a", "enter")
            await take(pilot, "help", "escape", "question_mark")
            await pilot.press("escape")
            await script.storm()
            await take(pilot, "storm")
            await script.ask_the_person()
            await script.kill_an_agent()
            await pilot.resize_terminal(*LOW)
            await take(pilot, "board", "B")
            await pilot.resize_terminal(*SMALL)
            await take(pilot, "board-80x24", "left", "left")
            await pilot.press("escape")
            await pilot.resize_terminal(*WIDE)
            await take(pilot, "counters", "s")
            await pilot.press("escape", "n", "r")
            await paste(pilot, "Yes, with an email address.")
            await take(pilot, "needs-you")
            await pilot.press("ctrl+u", "escape", "slash")
            await paste(pilot, "retried")
            await pilot.press("enter")
            await pilot.resize_terminal(*MIDDLING)
            await take(pilot, "thread", "enter")
            await pilot.press("escape", "escape")
            await pilot.resize_terminal(*SMALL)
            await take(pilot, "80x24")
            await pilot.resize_terminal(*WIDE)
            await script.recover()
            await script.collide()
            await script.loop()
            for draft in ("/stop web,api Ask the lead.", "/now qa Test the rounding."):
                await pilot.press("c")
                await paste(pilot, draft)
                await pilot.press("enter")
                await pilot.pause(_SETTLE_SECONDS)
            await take(pilot, "stop", "a")
            await take(pilot, "digest", "w")
            await pilot.press("escape")
            await script.resume()
            await script.finish_the_api()
            await review(pilot)


if __name__ == "__main__":
    if not shutil.which("rsvg-convert"):
        sys.exit("The pictures need rsvg-convert: install librsvg2-bin, or librsvg with Homebrew.")
    asyncio.run(main())
    asyncio.run(recording.record(FOLDER / "demo.gif"))
    print("screenshots/demo.gif")
