import asyncio
import json
import re
import tempfile

import psutil
import pytest

from morse_core import Mailbox
from morse_core.types.log import Filter, IdRange
from morse_tui.demo.room import PROFILES, open_demo_room
from morse_tui.demo.script import STORM, Script
from tests.dashboard.driver import watching
from tests.support import PATIENCE, service_of

pytestmark = pytest.mark.anyio


async def test_the_demo_shows_each_stall_converges_and_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("MORSE_DB", str(tmp_path / "the-persons-own.db"))
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "the-persons-own.git"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", __file__)  # git would fail if it read this
    children = set(psutil.Process().children())
    async with open_demo_room() as demo, Mailbox(environ=demo.environ) as box:
        script = Script(demo, pace=0)
        await script.write_history()
        async with watching(demo.connect(), folder=demo.root) as person:
            await person.until(lambda: re.search(r"web +working \d+m", person.text("Roster")))
            assert "waiting on" in person.row("keeping the plan", "Roster")
            assert "%" in person.row("Add POST", "Roster")
            assert "%" not in person.row("waiting for a push", "Roster")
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
            await person.sees("crashed", "Roster")
            qa = (await box.counters()).agents["qa"]
            assert (qa.notices, sum(qa.suppressed.values())) == (6, STORM - 6)
            await person.press("n")
            await person.until(lambda: not person.widget("NeedsYou").has_just_moved)
            await person.press("r", "y", "enter")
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
            await script.finish_the_api()
            await script.send_back_and_land()
            assert "request_key is missing" in (demo.root / "orders/routes.py").read_text()
            await script.finish()
            assert (await service_of(box).queries.overview()).converged
            states = [task.state for task in await box.tasks(finished=True)]
            assert sorted(states) == ["cancelled", *["done"] * 8]
            await person.sees("qa's task", "NeedsYou")
            await person.sees("web's task", "NeedsYou")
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


async def test_a_scripted_agent_mends_what_is_sent_back_and_what_conflicts():
    async with open_demo_room() as demo, Mailbox(environ=demo.environ) as box:
        script = Script(demo, pace=0)
        await script.write_history()
        taken = {task.owner: task for task in await box.tasks()}
        web, qa = taken["web"], taken["qa"]
        await script.web.move_task("done", web.id)
        await script.qa.move_task("done", qa.id)
        await box.acting_as().reopen_task(web.id, "Name the key better.")
        await asyncio.wait_for(script.web.has_mended.wait(), PATIENCE)
        await demo.land(web.id)
        await demo.land(qa.id)
        await asyncio.wait_for(script.qa.has_mended.wait(), PATIENCE)
        await demo.land(qa.id)
        assert "Name the key better." in (demo.root / "notes/web.md").read_text()
        package = json.loads((demo.root / "package.json").read_text())
        assert {"nanoid", "playwright"} <= set(package["devDependencies"])


async def test_the_demo_runs_without_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    async with open_demo_room() as demo, Mailbox(environ=demo.environ) as box:
        script = Script(demo, pace=0)
        await script.write_history()
        await script.route_by_skill()
        await script.finish_the_api()
        await script.send_back_and_land()
        done = [task for task in await box.tasks(finished=True) if task.state == "done"]
        assert [task.commit for task in done] == [None, None]
