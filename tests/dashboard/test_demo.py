import asyncio
import tempfile

import psutil
import pytest

from morse_core.service import maintenance
from morse_core.service.queries import View
from morse_tui.demo.stage import CAST, set_stage
from morse_tui.demo.story import STORM, Story
from tests.dashboard.watcher import watching

pytestmark = pytest.mark.anyio


async def test_the_story_meets_each_trouble_converges_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("MORSE_DB", str(tmp_path / "the-persons-own.db"))
    children = set(psutil.Process().children())
    async with set_stage() as stage, stage.mailbox() as box:
        story = Story(stage, pace=0)
        await story.prologue()
        async with watching(stage.mailbox()) as person:
            for act in (story.route_by_skill, story.cross_asks, story.storm, story.ask_the_person):
                await act()
            await story.lose_an_agent()
            for need in ("lead May guests", "web → api → db (offline)", "db died", "the ceiling"):
                await person.sees(need, "NeedsYou")
            qa = (await box.counters()).agents["qa"]
            assert (qa.notices, sum(qa.suppressed.values())) == (6, STORM - 6)
            await person.press("n", "r", "y", "enter")
            await person.sees("That goes in the plan")
            await story.recover()
            await story.finish()
            await person.sees("✓ converged", "RoomHeader")
            await person.send("@all Well done")
            while len(
                {e.message.sender for e in await View(box).waiting() if "script" in e.message.body}
            ) < len(CAST):
                await asyncio.sleep(0.05)
        assert await maintenance.audit(box) == []
    assert list(tmp_path.iterdir()) == []
    assert set(psutil.Process().children()) <= children
