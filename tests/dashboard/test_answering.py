"""An answer reaches the agent that it was meant for."""

import pytest

from morse_core import Mailbox
from morse_core.types.agents import Agent
from morse_tui.dashboard.composer import drafts
from morse_tui.dashboard.panes import needs
from tests.support import PATIENCE, bodies, service_of

pytestmark = pytest.mark.anyio


@pytest.fixture
async def askers(box, api, web):
    """Three agents, each with an open question."""
    agents = [api, web, await box.join("db")]
    return [(one, await one.post_question("operator", f"May {one.name}?")) for one in agents]


@pytest.fixture
def slow_reader(monkeypatch):
    monkeypatch.setattr(needs, "LOOKING_SECONDS", PATIENCE)


async def answers(askers):
    waits = [agent.wait_for_reply(asked.thread_id, timeout=PATIENCE) for agent, asked in askers]
    return [(await wait).reply.body for wait in waits]


def draft(person):
    return person.widget("ComposerInput").text


async def test_answers_in_one_burst_go_to_each_asker_in_turn(watch, box, askers, slow_reader):
    async with watch() as person:
        await person.type("nrno\rryes\rrlater\r")
        assert await answers(askers) == ["no", "yes", "later"]
        await person.press("r")
        await person.sees("nothing here to reply to", "Toast")
        assert draft(person) == ""


async def test_an_answer_from_a_thread_also_goes_on_to_the_next_row(watch, askers, slow_reader):
    async with watch() as person:
        await person.press("n", "down", "enter")
        await person.sees("May web?", "ThreadPane")
        await person.press("r")
        await person.type("no\rr")
        assert draft(person) == f"/reply {askers[2][1].thread_id} @db "


async def test_the_cursor_stays_with_its_row_while_others_go(watch, box, askers, slow_reader):
    async with watch() as person:
        await person.press("n", "down")
        await box.acting_as().reply(askers[0][1].thread_id, "elsewhere")
        await person.loses("May api?", "NeedsYou")
        await person.type("ryes\r")
        assert await answers(askers[:2]) == ["elsewhere", "yes"]


@pytest.mark.parametrize(
    ("before", "gone", "after"), [(["n"], 0, ""), ([], 0, "n"), (["n", "end"], 2, "")]
)
async def test_a_row_that_has_just_taken_anothers_place_takes_no_key(
    watch, box, askers, slow_reader, before, gone, after
):
    agent, asked = askers[gone]
    async with watch() as person:
        await person.press(*before)
        await box.acting_as().reply(asked.thread_id, "elsewhere")
        await person.loses(f"May {agent.name}?", "NeedsYou")
        await person.type(f"{after}zxryes\r")
        await person.sees("Look again", "Toast")
        assert draft(person) == "/reply yes"
    assert len((await service_of(box).queries.overview()).questions) == 2
    assert not any(agent.stop for agent in await box.roster())


async def test_resume_wakes_each_agent_that_has_an_error(watch, room, clock, box, api, web):
    async with Mailbox(environ=room.env | {"MORSE_ROOM": "infra"}, clock=clock) as infra:
        ops = await infra.join("ops")
        for mailbox, name in ((box, "api"), (box, "web"), (infra, "ops")):
            await service_of(mailbox).turns(name).report("error", "rate_limit")
        async with watch() as person:
            await person.type("nuuu")
            for agent in (api, web, ops):
                assert [message.person for message in await agent.wait(timeout=PATIENCE)] == [True]
            await person.loses("rate_limit", "NeedsYou")


@pytest.mark.parametrize("where", ["log", "thread", "board"])
async def test_a_reply_on_a_finished_task_goes_to_who_did_the_work(watch, api, web, where):
    task = await web.add_task("Add the tax", to="api")
    await api.take_task(task.id)
    await api.finish_task(task.id)
    async with watch() as person:
        if where == "board":
            await person.press("B")
            await person.sees("Add the tax", "TaskDetails")
        else:
            await person.sees_mark("Add the tax", "done")
            while (chosen := person.widget("LogPane").chosen_task) is None:
                await person.press("up")
            assert chosen.id == task.id
        if where == "thread":
            await person.press("enter")
            await person.sees("Add the tax", "ThreadPane")
        await person.press("r")
        assert draft(person) == f"/reply {task.thread_id} @api "


async def test_a_reply_on_the_roster_goes_to_the_chosen_agent(watch, api, web):
    await web.send("api", "The last message")
    async with watch() as person:
        await person.press("a", "r")
        assert draft(person) == "@api "


async def test_text_with_no_recipient_is_offered_to_the_lead(watch, box, api):
    lead = await box.join("lead")
    async with watch() as person:
        await person.send("Build a shop")
        await person.sees("Enter sends it to lead", "ComposerFooter")
        assert (await box.counters()).deliveries == 0
        await person.press("enter")
        assert bodies(await lead.wait(timeout=PATIENCE)) == ["Build a shop"]


@pytest.mark.parametrize(
    ("roles", "text", "offered"),
    [
        ({"api": "lead", "Lead": None}, "go", "Lead"),
        ({"api": None, "boss": "lead"}, "go", "boss"),
        ({"api": None}, "go", "api"),
        ({"api": None, "web": None}, "go", None),
        ({"lead": None}, " ", None),
        ({"lead": None}, "/stpo all", None),
    ],
)
def test_the_lead_is_known_by_name_or_role_or_by_being_alone(roles, text, offered):
    agents = [Agent(name=n, presence="busy", status="idle", role=r) for n, r in roles.items()]
    assert drafts.lead_to_offer(text, agents) == offered


async def test_a_search_hit_shows_its_answer_once(watch, api, web):
    for question, answer in (("Which port?", "8080"), ("And the admin port?", "The next port")):
        await web.reply((await api.post_question("web", question)).thread_id, answer)
    await web.send("api", "Unrelated")
    async with watch() as person:
        await person.type("/port\r")
        await person.loses("Unrelated")
        assert "web" in await person.sees("8080")
        assert person.text().count("The next port") == 1
