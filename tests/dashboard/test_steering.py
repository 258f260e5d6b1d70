"""Stopping, cutting in, dismissing, and what the dashboard says needs the person."""

import json
import sqlite3
from contextlib import closing

import pytest

from morse_core import Mailbox
from morse_core.rules import stalls
from morse_core.types.agents import Agent
from morse_tui.dashboard.actions import ACTIONS
from morse_tui.dashboard.composer import drafts
from tests.support import bodies, service_of

pytestmark = pytest.mark.anyio


@pytest.fixture
async def infra(room, clock):
    async with Mailbox(environ=room.env | {"MORSE_ROOM": "infra"}, clock=clock) as mailbox:
        yield mailbox


async def test_keys_stop_resume_and_retire_the_chosen_agent(watch, box, api, web):
    await api.leave()
    async with watch((80, 24)) as person:
        await person.press("a")
        await person.sees("x stop web", "KeyFooter")  # the living come first
        await person.press("x")
        await person.sees("stop asked", "Roster")
        await web.wait(timeout=30)
        await person.sees("stopped", "Roster")
        await person.sees("u resume web", "KeyFooter")
        await person.press("u")
        (message,) = await web.wait(timeout=30)
        assert (message.person, web.stopped) == (True, False)
        await person.burst("down", "minus")
        await person.loses("api", "Roster")


async def test_the_composer_and_the_palette_steer_by_pattern_role_and_name(watch, box, api, web):
    await api.register(role="backend")
    async with watch((80, 24)) as person:
        await person.send("/now role:backend Use the new key")
        await person.sees_mark("Use the new key", "! now")
        await person.send("/stop we* Wrong branch")
        await person.sees("stopping web", "SendStatus")
        await web.wait(timeout=30)
        assert web.stopped == "Wrong branch"
        await person.sees("stopped", "Roster")
        await person.press("ctrl+p")
        await person.paste("Resume web")
        await person.press("enter")
        await person.sees("web was resumed")


async def test_another_rooms_rows_are_named_stopped_and_answered(watch, api, infra):
    ops = await infra.join("ops")
    async with watch((80, 24)) as person:
        await person.sees("all is well", "RoomHeader")
        asked = await ops.post_question("operator", "Destroy staging?")
        await person.sees("infra › ops Destroy staging?", "NeedsYou")
        assert "1 needs you" in person.text("RoomHeader")
        await person.press("n", "x")
        await person.sees("Stopping ops in infra", "Toast")
        assert [agent.stop for agent in await infra.roster() if agent.name == "ops"] == ["asked"]
        await infra.acting_as().resume("ops")
        await ops.inbox()
        await person.press("enter")
        await person.sees("Destroy staging?", "ThreadPane")
        await person.press("r", "N", "o", "enter")
        reply = (await ops.wait_for_reply(asked.thread_id, timeout=30)).reply
        assert (reply.body, reply.person) == ("No", True)


async def test_each_kind_of_row_is_dismissed_and_all_mail_is_read(watch, box, api, web, clock):
    asked = await api.post_question("operator", "May I?")
    await web.set_status("blocked", "need the password")
    for number in range(3):
        await api.send("operator", f"news {number}")
    async with watch((80, 24)) as person:
        await person.sees("5 need you", "RoomHeader")
        await person.burst("n", "z", "z", "z")
        assert "dismissed" in (await api.wait_for_reply(asked.thread_id, timeout=30)).reply.body
        await person.sees("2 need you", "RoomHeader")
        await person.press("A")
        await person.sees("Marked 2 messages read", "Toast")
        await person.sees("all is well", "RoomHeader")
        assert (await service_of(box).queries.overview()).needs == []
        clock.advance(1)
        await web.set_status("blocked", "now the key")
        await person.sees("now the key", "NeedsYou")


async def test_a_permission_prompt_becomes_a_row_by_the_clock_alone(watch, box, api, clock):
    await service_of(box).turns("api").report("permission", "Bash")
    async with watch() as person:
        await person.sees("needs permission", "Roster")
        await person.sees("api is at a permission prompt.", "NeedsYou")
        clock.advance(stalls.PERMISSION_SECONDS)
        await person.sees("api waits at a permission prompt", "NeedsYou")


async def test_a_locked_store_is_a_row_and_holds_up_no_key(watch, room, api):
    async with watch() as person:
        with closing(sqlite3.connect(room.store, isolation_level=None)) as locker:
            locker.execute("BEGIN IMMEDIATE")
            await person.sees("store is locked", "NeedsYou")
            await person.burst("n", "z")
            await person.loses("store is locked", "NeedsYou")
            await person.sees("store error", "RoomHeader")
            await person.burst("a", "x", "question_mark")
            await person.sees("Stop everyone", "Legend")
        await person.press("escape")
        await person.sees("stop asked", "Roster")


async def test_an_alert_sets_the_title_notifies_and_runs_the_command(watch, room, api, tmp_path):
    heard = tmp_path / "heard.json"
    async with watch(MORSE_NOTIFY=f"cat > '{heard}'") as person:
        codes = []
        person.app.write_codes = codes.append
        await api.post_question("operator", "May I deploy?")
        await person.until(lambda: heard.exists() and heard.read_text().endswith("\n"))
        assert "api asks: May I deploy?" in json.loads(heard.read_text())["text"]
        await person.until(lambda: any(code.startswith("\x1b]2;(1) morse") for code in codes))
        assert any("May I deploy?" in code for code in codes)


async def test_crossed_mail_and_a_persons_words_are_marked_past_imitation(watch, box, api, web):
    change = await api.send("web", "New spec")
    await web.send("api", "Old spec done")
    await box.acting_as().send("web", "★ A script", subject="★")
    async with watch((80, 24)) as person:
        await person.sees_mark("Old spec done", "⇅ crossed")
        assert "⇅" not in person.row("New spec")
        await person.send("@api In person")
        column = (await person.sees("In person")).index("★")
        assert person.text().count("★ operator") == 1
        assert person.row("A script")[column] == "o"
        await person.press("enter")
        await person.sees("typed by a person", "ThreadPane")
        await person.press("escape", "up", "up", "up", "enter")
        await person.sees(f"had not yet seen #{change.id} from api", "ThreadPane")
    assert bodies(await api.inbox()) == ["Old spec done", "In person"]


def test_no_two_actions_share_a_key_or_a_command():
    assert len({a.key for a in ACTIONS}) == len({a.command for a in ACTIONS}) == len(ACTIONS)


@pytest.mark.parametrize(
    ("draft", "meaning"),
    [
        ("/stop all", drafts.StopCommand(["all"], None)),
        ("/stop web* @api Not yet", drafts.StopCommand(["web*", "api"], "Not yet")),
        ("/resume role:qa Go on", drafts.ResumeCommand(["role:qa"], "Go on")),
        ("/now @web Look", drafts.SendCommand(["web"], "Look", now=True)),
        ("/retire @db ", drafts.RetireCommand("db")),
    ],
)
def test_steering_commands_are_parsed(draft, meaning):
    assert drafts.parse(draft, []) == meaning


@pytest.mark.parametrize(
    ("typed", "words"),
    [("/resume a", ["api", "all"]), ("/retire ", ["ant"]), ("@b", ["role:back"])],
)
def test_completion_offers_only_those_that_a_command_suits(typed, words):
    agents = [
        Agent(name="ant", presence="offline", status="idle", role="back"),
        Agent(name="api", presence="busy", status="idle", stop="asked"),
    ]
    assert drafts.complete(typed, agents).words == words
