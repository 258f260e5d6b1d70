import asyncio
import tempfile

import psutil
import pytest

from morse_core import Mailbox
from morse_core.types.log import Filter, IdRange
from morse_tui.demo.room import PROFILES, open_demo_room
from morse_tui.demo.script import STORM, Script
from tests.dashboard.driver import watching
from tests.support import service_of

pytestmark = pytest.mark.anyio


async def test_the_demo_shows_each_stall_converges_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("MORSE_DB", str(tmp_path / "the-persons-own.db"))
    children = set(psutil.Process().children())
    async with open_demo_room() as demo, Mailbox(environ=demo.environ) as box:
        script = Script(demo, pace=0)
        await script.write_history()
        async with watching(demo.connect()) as person:
            for step in (
                script.route_by_skill,
                script.cross_asks,
                script.cross_mail,
                script.storm,
                script.ask_the_person,
            ):
                await step()
            await script.kill_an_agent()
            for need in ("lead May guests", "web → api → db (offline)", "db died", "the ceiling"):
                await person.sees(need, "NeedsYou")
            qa = (await box.counters()).agents["qa"]
            assert (qa.notices, sum(qa.suppressed.values())) == (6, STORM - 6)
            await person.press("n", "r", "y", "enter")
            await person.sees("That goes in the plan")
            await script.recover()
            await script.collide()
            await person.sees("api and web collided", "NeedsYou")
            await script.loop()
            await person.sees("keep asking each other", "NeedsYou")
            await script.stop_the_loop()
            await person.sees("2 stopped", "RoomHeader")
            await script.resume()
            await person.loses("keep asking each other", "NeedsYou")
            report = Filter(query="Pay is above")
            (entry,) = await service_of(box).queries.entries(report, IdRange(2))
            assert entry.receipts[0].crossed
            await script.finish()
            await person.sees("✓ converged", "RoomHeader")
            states = [task.state for task in await box.tasks(finished=True)]
            assert sorted(states) == ["cancelled", *["done"] * 8]
            await person.send("@all Well done")
            while len(
                {
                    e.message.sender
                    for e in await service_of(box).queries.waiting()
                    if "script" in e.message.body
                }
            ) < len(PROFILES):
                await asyncio.sleep(0.05)
        assert await service_of(box).maintenance.audit() == []
    assert list(tmp_path.iterdir()) == []
    assert set(psutil.Process().children()) <= children
