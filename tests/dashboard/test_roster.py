"""The roster, the header and the agent's page."""

import re

import pytest

from morse_core.rules.attention import CEILING
from morse_core.types.agents import Usage
from tests.support import service_of

pytestmark = pytest.mark.anyio

USED = Usage(input=12_000, output=3_000, cached=985_000, context=50_000, window=200_000, cost=1.5)


def names_on_screen(person):
    return re.findall(r"agent\d+", person.text("Roster"))


@pytest.mark.parametrize(("size", "count"), [((120, 35), 12), ((80, 24), 8)])
async def test_a_fleet_fits_in_natural_order_beside_the_other_panes(watch, box, size, count):
    names = [f"agent{number}" for number in range(1, count + 1)]
    agents = [await box.join(name) for name in reversed(names)]
    await agents[0].send("agent1", "Hello")
    async with watch(size) as person:
        await person.until(lambda: names_on_screen(person) == names, "Roster")
        screen = "\n".join(person.screen())
        for words in ("Hello", "◇ delivered", "0 of 1 kept quiet", "Nothing needs you"):
            assert words in screen


async def test_a_long_roster_scrolls_and_keeps_the_opened_agent_in_view(watch, box):
    for number in range(1, 41):
        await box.join(f"agent{number}")
    async with watch((80, 24)) as person:
        await person.sees("8 of 40 agents", "Roster")
        await person.press("a", "end", "enter")
        await person.until(lambda: names_on_screen(person) == ["agent40"], "Roster")
        await person.press("a")
        await person.until(lambda: len(names_on_screen(person)) == 8, "Roster")


@pytest.mark.parametrize("size", [(120, 35), (80, 24)])
async def test_figures_stand_under_their_headings_and_unknown_ones_are_blank(
    watch, box, api, web, size
):
    task = await web.add_task("Add the route")
    await api.take_task(task.id)
    async with watch(size) as person:
        await person.sees("Add the route", "Roster")
        assert not re.search("context|tokens|changes|notices", person.text("Roster"))
        await service_of(box).turns("api").record_usage({"chat": USED})
        row, headings = await person.sees("1M", "Roster"), person.row("Agents", "Roster")
        for heading, cell in (("state", "working"), ("task", f"#{task.id}")):
            assert headings.index(heading) == row.index(cell)
        for heading, cell in (("context", "25%"), ("tokens", "1M")):
            assert headings.index(heading) + len(heading) == row.index(cell) + len(cell)
        assert not re.search(r"\d", person.row("web", "Roster"))


async def test_each_agent_has_one_state_with_its_reason(watch, box, api, web):
    lead = await box.join("lead")
    await (await box.join("db")).leave()
    await api.take_task((await lead.add_task("Route", to="api")).id)
    await web.post_question("operator", "May I deploy?")
    async with watch() as person:
        await person.sees("stuck · asks: May I deploy?", "Roster")
        assert "waiting on api" in person.row("lead", "Roster")
        assert "offline" in person.row("db", "Roster")
        assert "◐ 1 working  ◌ 1 waiting  ▲ 1 stuck  ○ 1 offline" in person.text("RoomHeader")


async def test_in_a_narrow_terminal_a_reason_takes_the_tasks_place(watch, box, api):
    await api.set_status("working", "adding the route that makes an order")
    await service_of(box).turns("api").record_usage({"chat": USED})
    await api.post_question("operator", "May guests check out too?")
    async with watch((80, 24)) as person:
        assert "25%" in await person.sees("asks: May guests check out too?", "Roster")


async def test_notices_show_only_near_the_ceiling(watch, box, api, web):
    turns = service_of(box).turns("api")
    async with watch() as person:
        for number in range(1, CEILING - 1):
            assert "notices" not in person.text("Roster")
            await web.send("api", f"news {number}")
            await turns.start()
        assert "api" in await person.sees(f"{CEILING - 2}/{CEILING}", "Roster")
        await person.sees_mark("news 1", "◈ shown")


@pytest.mark.parametrize("size", [(120, 35), (80, 24)])
async def test_enter_shows_an_agents_usage_last_words_and_keys(watch, box, api, size):
    turns = service_of(box).turns("api")
    await turns.record_usage({"chat": USED})
    await turns.end(last_words="Shall I use Postgres?")
    async with watch(size) as person:
        await person.press("a", "enter")
        await person.sees("“Shall I use Postgres?”", "FilterBanner")
        screen = "\n".join(person.screen())
        assert "12k in, 985k cached, 3k out, $1.50 · context 25% of 200k" in screen
        assert "x stop api" in screen
        await person.press("n")
        assert "Nothing needs you" in "\n".join(person.screen())


async def test_the_digest_adds_up_usage_and_says_whose_cost_is_known(watch, box, api, web):
    await service_of(box).turns("api").record_usage({"chat": USED})
    await service_of(box).turns("web").record_usage({"chat": Usage(input=1000, output=500)})
    async with watch() as person:
        await person.press("w")
        total = await person.sees("13k in, 985k cached, 3.5k out, $1.50", "DigestList")
        assert "cost is known for 1 of 2" in total
        assert "$" not in person.row("1k in, 500 out", "DigestList")


async def test_the_header_has_no_good_news_while_something_needs_the_person(watch, box, api):
    await api.set_status("done")
    async with watch() as person:
        await person.sees("✓ converged", "RoomHeader")
        await service_of(box).turns("api").report("permission", "Bash")
        assert "converged" not in await person.sees("needs permission", "RoomHeader")
        await api.send("operator", "Look at this")
        assert "converged" not in await person.sees("1 needs you", "RoomHeader")
