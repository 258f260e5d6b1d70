"""Records a short story in the demo's room as a GIF: a job, the work, a review and a landing."""

import asyncio
import io
from collections.abc import Callable
from pathlib import Path

from PIL import Image
from textual.events import Paste
from textual.pilot import Pilot

from morse_tui.dashboard.app import Dashboard
from morse_tui.demo.room import DemoRoom, open_demo_room
from screenshots import picture

SIZE = (126, 26)
_JOB = ("@lead Add a checkout page.", " A double click must not", " charge twice.")
_WORK = {
    "api": ("Add POST /orders", ("orders/routes.py", "orders/store.py")),
    "web": ("Build the payment form", ("web/checkout/form.ts",)),
    "qa": ("Write the checkout suite", ("tests/checkout.spec.ts",)),
}
# Longer than the dashboard leaves between two snapshots of the room.
_SETTLE_SECONDS = 1.5
_PATIENCE_SECONDS = 60


class Recorder:
    def __init__(self, pilot: Pilot[None]) -> None:
        self.pilot = pilot
        self._frames: list[Image.Image] = []
        self._milliseconds: list[int] = []

    async def frame(self, seconds: float, *keys: str) -> None:
        """Presses the keys, and adds the screen as a frame that shows for `seconds`."""
        await self.pilot.press(*keys)
        await self.pilot.pause(_SETTLE_SECONDS)
        drawn = Image.open(io.BytesIO(picture.png(self.pilot.app, zoom=1)))
        # A GIF has no soft edges, so the round corners are filled in.
        frame = Image.new("RGB", drawn.size, self.pilot.app.current_theme.background or "black")
        frame.paste(drawn, mask=drawn)
        self._frames.append(frame)
        self._milliseconds.append(round(seconds * 1000))

    async def until(self, check: Callable[[], object]) -> None:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while not check():
                await self.pilot.pause(0.1)

    def save(self, path: Path) -> None:
        first, *rest = self._frames
        first.save(path, save_all=True, append_images=rest, duration=self._milliseconds, loop=0)


async def record(path: Path) -> None:
    async with open_demo_room() as demo:
        for name in ("lead", *_WORK):
            await demo.agents[name].join()
        await demo.agents["lead"].stop_parking()  # or it would answer that it follows a script
        app = Dashboard(demo.connect(), folder=demo.root)
        async with app.run_test(size=SIZE, notifications=True) as pilot:
            recorder = Recorder(pilot)
            await _give_the_job(recorder)
            await _work(recorder, demo)
            await _review_and_land(recorder, app)
            recorder.save(path)


async def _give_the_job(recorder: Recorder) -> None:
    await recorder.frame(1.2)
    await recorder.pilot.press("c")
    for words in _JOB:
        recorder.pilot.app.post_message(Paste(words))
        await recorder.frame(1.4 if words == _JOB[-1] else 0.6)
    await recorder.frame(1.2, "enter")


async def _work(recorder: Recorder, demo: DemoRoom) -> None:
    lead, api, web = (demo.agents[name] for name in ("lead", "api", "web"))
    await lead.call("inbox")
    await lead.work()
    tasks = {name: await lead.add_task(title, to=name) for name, (title, _) in _WORK.items()}
    await recorder.frame(1.6)
    await lead.rest("The plan is on the board.")
    lead.start_parking()
    for name, task in tasks.items():
        await demo.agents[name].move_task("take", task)
        await demo.agents[name].work()
    await recorder.frame(1.6)
    for name, (_, paths) in _WORK.items():
        await demo.edit(name, *paths)
    asking = demo.spawn(web.ask("api", "Is `total` in cents or in euros?"))
    question = await api.receive("web", "ask")
    await recorder.frame(1.8)
    await api.reply(question, "Cents, always an integer.")
    await asking
    await recorder.frame(1.5)
    await api.move_task("done", tasks["api"], note="A retry charges nothing.")
    await api.rest("POST /orders is ready for review.")
    await recorder.frame(2)


async def _review_and_land(recorder: Recorder, app: Dashboard) -> None:
    landings = app.main_screen.landings
    await recorder.frame(1.5, "n")
    await recorder.frame(3.5, "V")
    await recorder.pilot.press("L")
    await recorder.until(lambda: landings.latest and not landings.running)
    if app.screen is not app.main_screen:
        await recorder.frame(2)
        await recorder.pilot.press("escape")
    await recorder.frame(2.5, "O")
    await recorder.frame(3, "escape", "l")
