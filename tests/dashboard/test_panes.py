import asyncio

import pytest

pytestmark = pytest.mark.anyio


async def test_the_header_counts_and_tells_when_the_room_has_converged(watch, api, web):
    await api.set_status("working")
    await web.set_status("done")
    async with watch() as person:
        assert "◐ 1 working  ● 1 idle" in await person.sees("all is well", "RoomHeader")
        await api.set_status("done")
        await person.sees("✓ converged", "RoomHeader")


async def test_choosing_an_agent_shows_its_profile_and_only_its_mail(watch, box, api, web):
    db = await box.join("db", role="database", skills="sql", harness="codex")
    await db.set_status("working", "migrating")
    await api.send("db", "For db")
    await api.send("web", "For web")
    async with watch() as person:
        await person.sees("migrating", "Roster")
        await person.pilot.click("Roster", (5, 2))
        await person.loses("For web")
        assert "For db" in person.text()
        for fact in ("◐ working", "1 unread", "database · sql", "codex"):
            await person.sees(fact, "FilterBanner")


async def test_the_counters_balance_and_lead_to_their_messages(watch, api, web):
    for body in ("Once", "Twice", "Twice"):
        await api.send("web", body)
    async with watch((80, 24)) as person:
        await person.sees("1 of 3 kept quiet: 1 repeated", "#log")
        await person.press("s")
        await person.sees(
            "0 conversation + 0 noticed + 0 pulled + 2 pending + 1 suppressed", "DeliveryTotals"
        )
        assert "1  It repeated its sender's last" in person.row("duplicate", "VerdictList")
        assert person.row("web", "AgentTable").split()[1:4] == ["3", "0", "1"]
        await person.press("down", "down", "down", "down", "enter")
        await person.sees("It repeated", "FilterBanner")
        await person.loses("Once")
        assert "Twice" in person.text()


async def test_the_persons_mail_is_read_only_when_opened(watch, api):
    asked = await api.post_question("operator", "May I deploy?")
    await api.send("operator", "For your information")
    async with watch() as person:
        await person.sees("For your information", "NeedsYou")
        await person.sees("api writes: For your information", "Toast")
        assert {one.state for one in await api.receipts()} == {"delivered"}
        for keys in (("n", "enter"), ("escape", "down", "enter")):
            await person.press(*keys)
            await person.sees("· read", "ThreadPane")
        await person.press("escape")
        await person.loses("For your information", "NeedsYou")
        assert "May I deploy?" in person.text("NeedsYou")
        await person.until(lambda: not person.widget("NeedsYou").has_just_moved)
        await person.press("r", "y", "enter")
        await person.sees("Nothing needs you", "NeedsYou")
        assert (await api.wait_for_reply(asked.thread_id, timeout=30)).reply.body == "y"


async def test_a_chain_of_waiting_agents_is_shown_and_opens_its_thread(watch, box, api, web):
    await (await box.join("db")).leave()
    async with watch() as person:
        await web.post_question("api", "Ready?")
        (question,) = await api.inbox()
        waiting = asyncio.create_task(web.wait_for_reply(question.thread_id, timeout=60))
        await api.post_question("db", "Migrated?")
        await person.sees("web → api → db (offline)", "NeedsYou")
        await person.press("n", "enter")
        await person.sees("Migrated?", "ThreadPane")
        await api.reply(question.thread_id, "No.")
        await waiting


async def test_bells_obey_the_ceiling(watch, box, api):
    async with watch() as person:
        rings = []
        person.app.bell = lambda: rings.append(1)
        for number in range(6):
            await api.send("operator", f"news {number}")
            await person.until(lambda n=number: len(rings) > n)
        await api.send("operator", "the seventh")
        await api.set_status("blocked")
        await person.sees("api is blocked", "NeedsYou")
        await person.sees_mark("the seventh", "held")
        assert len(rings) == (await box.counters()).notices == 6


@pytest.mark.parametrize(("width", "last_key"), [(80, "q quit"), (50, "r reply")])
async def test_the_footer_shows_its_keys_in_every_pane(watch, api, width, last_key):
    async with watch((width, 24)) as person:
        for pane in "anl":
            await person.press(pane)
            await person.until(lambda: last_key in person.screen()[-1])


async def test_large_figures_keep_to_their_columns(watch, room, api, web):
    await api.send("web", "Once"), await web.send("operator", "Once")
    room.sql("UPDATE tallies SET total = 1234567 WHERE name = 'deliveries'")
    async with watch((80, 24)) as person:
        await person.press("s")
        large = await person.sees("operator", "AgentTable")
        assert large.split()[1] == "1234k"
        assert len(large.rstrip()) == len(person.row("api", "AgentTable").rstrip())


async def test_the_theme_is_remembered(watch):
    async with watch() as person:
        dark = person.strips("LogPane")
        await person.press("d")
        assert person.strips("LogPane") != dark
    async with watch() as person:
        assert not person.app.current_theme.dark


async def test_help_the_palette_and_quitting(watch, box, api):
    async with watch((80, 24)) as person:
        await person.press("question_mark")
        await person.sees("It is between turns", "Legend")
        await person.press("space")
        await person.until(lambda: "Who wrote to whom" in "\n".join(person.screen()))
        await person.press("escape", "ctrl+p")
        await person.paste("Agent api")
        await person.sees("Its profile and mail", "CommandList")
        await person.press("enter")
        await person.sees("all read", "FilterBanner")
        assert {agent.name for agent in await box.roster() if agent.online} == {"api", "operator"}
        await person.press("q")
    assert person.app.return_code == 0
    assert {agent.name for agent in await box.roster() if agent.online} == {"api"}


async def test_an_agents_page_says_who_started_it(watch, room):
    room.json("register", agent="helper", MORSE_STARTED_BY="lead")
    async with watch() as person:
        await person.press("a", "enter")
        await person.sees("started by lead", "FilterBanner")


async def test_the_counters_name_only_the_reasons_that_occurred(watch, api, web):
    for _ in range(3):
        await api.send("web", "Again")
    async with watch((120, 35)) as person:
        await person.sees("2 of 3 kept quiet", "CountersPane")
        assert [row.strip("│ ") for row in person.text("CountersPane").split("\n")[1:-1]] == [
            "2 repeated"
        ]
        await person.pilot.click("CountersPane")
        await person.sees("coalesced", "VerdictList")


@pytest.mark.parametrize("size", [(120, 35), (80, 24)])
@pytest.mark.parametrize(("key", "pane"), [("l", "#log"), ("B", "#columns"), ("?", ".dialog")])
async def test_a_toast_covers_nothing(watch, api, size, key, pane):
    async with watch(size) as person:
        await person.press(key)
        await api.send("operator", "Look at this")
        await person.sees("Look at this", "Toast")
        await person.settle()
        assert "Look at this" in person.screen()[-1]
        assert not person.widget("Toast").region.overlaps(person.widget(pane).region)
