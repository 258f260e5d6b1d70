"""What counts as stuck, and how it is worded."""

import asyncio

import pytest

from morse_core.rules import stalls
from morse_core.types.agents import Agent
from morse_core.types.code import Code
from tests.support import service_of

pytestmark = pytest.mark.anyio


async def told(box):
    """Returns the room's stalls, which must be the same when seen from another room."""
    own = (await service_of(box).queries.overview()).stalls
    async with service_of(box).other("elsewhere") as other:
        await other.act_as(None).open()
        assert (await other.queries.overview()).elsewhere == own
    return [stall.text for stall in own]


def find(roster, asks, now):
    own = {agent.name: "idle" if agent.awaiting else agent.status for agent in roster}
    conditions = {
        agent.name: stalls.Condition(own[agent.name], 0, None, 0, None) for agent in roster
    }
    return stalls.find(stalls.Facts(roster, conditions, asks, [], [], [], [], []), now)


async def test_an_ask_waits_on_an_offline_agent_until_its_asker_is_done(box, api, web):
    await api.leave()
    await web.post_question("api", "There?")
    assert await told(box) == ["web → api (offline)"]
    await web.set_status("done")
    assert await told(box) == []


async def test_an_ask_stalls_five_minutes_after_it_is_asked(box, api, web, clock):
    asked = await web.post_question("api", "Well?")
    clock.advance(200)
    await api.inbox()
    clock.advance(99)
    assert await told(box) == []
    clock.advance(1)
    assert await told(box) == ["web → api (asked 5 min ago; read, no answer)"]
    await api.reply(asked.thread_id, "Yes.")
    assert await told(box) == []


def test_a_cycle_is_told_once():
    waits = {"a": "b", "b": "c", "c": "a", "outside": "a"}
    roster = [
        Agent(name=name, presence="parked", status="blocked", awaiting=(other,))
        for name, other in waits.items()
    ]
    (stall,) = find(roster, [], 0)
    assert stall.text == "a → b → c → a: each waits on the next"


def test_an_ask_within_a_cycle_or_a_chain_is_not_told_again():
    waits = {"a": "b", "b": "a", "outside": "a", "web": "api", "api": "db"}
    roster = [
        Agent(name=name, presence="parked", status="blocked", awaiting=(other,))
        for name, other in waits.items()
    ]
    roster.append(Agent(name="db", presence="offline", status="idle"))
    asks = [stalls.OpenAsk("t1", *pair, at=0, is_read=True) for pair in waits.items()]
    assert [stall.text for stall in find(roster, asks, 360)] == [
        "a → b → a: each waits on the next",
        "web → api → db (offline)",
        "outside → a (asked 6 min ago; read, no answer)",
    ]


async def test_an_agent_that_quit_cleanly_has_not_died(box, api, web):
    await api.set_status("working", "the schema")
    await asyncio.gather(api.leave(), web.leave())
    assert await told(box) == []


def test_only_an_agent_that_was_working_has_died():
    roster = [
        Agent(name=name, presence="offline", status=status, note="the \x1b schema")
        for name, status in (("api", "working"), ("web", "idle"))
    ]
    assert [stall.text for stall in find(roster, [], 0)] == [
        "api died while working: the \\u001b schema"
    ]


async def test_mail_piles_up_but_copies_do_not(box, api, web, clock):
    for number in range(stalls.PILE_MESSAGES):
        await web.send("api", f"item {number}")
        await api.send("web", "the same")
    assert await told(box) == []
    clock.advance(stalls.PILE_SECONDS)
    assert await told(box) == ["api has 10 unread messages, the oldest for 2 min"]


async def test_a_thread_at_the_ceiling_is_a_stall_until_the_room_converges(box, api, web):
    thread = (await web.send("api", "start")).thread_id
    for number in range(11):
        if number < 6:
            await api.wait(timeout=30)
        await web.send("api", f"more {number}", thread_id=thread)
    parked = asyncio.create_task(api.wait(timeout=60))
    while not (await box.counters()).suppressed["rate_limited"]:
        await asyncio.sleep(0.01)
    assert await told(box) == [f"thread {thread} keeps hitting the ceiling (6 messages held)"]
    await asyncio.gather(api.set_status("done"), web.set_status("done"))
    assert await told(box) == []
    await web.post_question("api", "Awake?")
    await parked


async def test_a_question_for_the_person_waits_until_anyone_answers(box, api, web):
    asked = await api.post_question("operator,web", "Anyone?")
    await box.acting_as().inbox()
    assert [q.id for q in (await service_of(box).queries.overview()).questions] == [asked.thread_id]
    await web.reply(asked.thread_id, "Me.")
    assert (await service_of(box).queries.overview()).questions == []


@pytest.mark.parametrize(
    "cause", ["blocked", "error", "permission", "untaken", "review", "collided", "keep asking"]
)
async def test_each_cause_alone_is_seen_from_another_room(box, api, web, clock, cause):
    room = service_of(box)
    if cause == "blocked":
        await api.set_status("blocked")
    elif cause in ("error", "permission"):
        await room.turns("api").report(cause, "why")
        clock.advance(stalls.PERMISSION_SECONDS)
    elif cause == "untaken":
        await web.add_task("untaken", to="api")
        clock.advance(stalls.UNTAKEN_SECONDS)
    elif cause == "review":
        await api.take_task((task := await web.add_task("job", to="api")).id)
        await room.act_as("api").tasks.finish(task.id, None, Code("morse/api", "a" * 40))
        await api.set_status("done")
    elif cause == "collided":
        for name in ("api", "web", "web"):
            await room.turns(name).before_edit("/shop", "main", ["cart.py"])
    else:
        for number in range(stalls.LOOP_ASKS):
            await web.reply((await api.post_question("web", f"{number}?")).thread_id, "Yes")
    assert any(cause in text for text in await told(box))
