"""Tasks: who gets one, who may move it, and when it needs a person."""

import asyncio

import pytest

from morse_core import InputError, Mailbox, NotFoundError, limits
from morse_core.service import procedures
from tests.support import ToolError, bodies, parked, service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]


@pytest.fixture
async def lead(box):
    return await box.join("lead")


async def shown(box, name):
    agent = next(agent for agent in await box.roster() if agent.name == name)
    return agent.status, agent.note, agent.tasks


async def stalls(box):
    return [stall.text for stall in (await box.overview()).stalls if stall.kind == "task"]


async def test_a_task_is_silent_until_all_that_it_waits_on_is_done(box, lead, api, web):
    first, second = [await lead.add_task(title, to="api") for title in ("store", "routes")]
    last = await lead.add_task("test", body="all of it", to="web", after=[second.id, first.id])
    assert (last.state, last.waits_on, await web.inbox()) == ("waiting", (first.id, second.id), [])
    assert (await api.take_task()).id == first.id
    assert await shown(box, "api") == ("working", "store", (first.id,))
    assert (await api.finish_task(first.id, note="in 8c904c8")).next == second
    assert (await shown(box, "api"), await web.inbox()) == (("idle", None, ()), [])
    assert (await api.finish_task(second.id)).task.owner == "api"
    (mail,) = await web.wait(timeout=60)
    assert (mail.id, mail.kind, mail.subject, mail.body) == (last.id, "task", "test", "all of it")
    assert bodies(await lead.wait(timeout=60)) == [
        f"Task {first.id} is done: in 8c904c8",
        f"Task {second.id} is done: routes",
    ]
    assert (await box.counters()).agents["lead"].notices == 0
    assert ((await web.take_task()).body, await web.take_task()) == ("all of it", None)


async def test_one_agent_is_mailed_parked_before_busy_and_free_before_occupied(box, lead, api, web):
    db = await box.join("db")

    async def mailed():
        return [one.to for one in await lead.receipts([(await lead.add_task("job")).id])]

    await api.set_status("working")
    park = await parked(box, "web", web.wait(timeout=60))
    assert await mailed() == ["web"]
    await park
    assert await mailed() == ["db"]
    await db.leave(), await web.leave()
    assert await mailed() == ["api"]


async def test_a_task_added_before_anyone_could_take_it_greets_one_arrival(box, lead):
    task = await lead.add_task("early")
    first, second = await box.join("a"), await box.join("b")
    assert [[m.id for m in await one.inbox()] for one in (lead, first, second)] == [
        [],
        [task.id],
        [],
    ]
    await first.leave()
    assert "open again" in (await (await box.join("a")).inbox())[0].body


async def test_a_group_is_matched_when_the_task_is_taken(box, lead, web):
    await box.join("db1", skills=["sql"])
    task = await lead.add_task("index", to="skill:sql")
    assert await web.take_task() is None
    await web.register(skills=["SQL"])
    assert (await web.take_task()).id == task.id


async def test_of_many_takers_one_gets_it_and_the_rest_learn_who(box, lead):
    task, takers = await lead.add_task("job"), [await box.join(f"w{n}") for n in range(5)]
    tries = await asyncio.gather(*(t.take_task(task.id) for t in takers), return_exceptions=True)
    assert [f"taken by {tries[0].owner}" in str(error) for error in tries[1:]] == [True] * 4


async def test_a_forbidden_move_gives_the_state_and_changes_nothing(box, lead, api, web, room):
    taken, free = await lead.add_task("taken"), await lead.add_task("free", to="api,lead")
    waiting = await lead.add_task("waiting", to="web", after=[taken.id])
    ended = await lead.cancel_task((await lead.add_task("ended")).id)
    await api.take_task(taken.id)
    async with Mailbox("other", environ=room.env) as other:
        foreign = await other.acting_as().add_task("elsewhere")
    before = await box.tasks(finished=True), await box.history(limit=99)
    for move, said in [
        (web.finish_task(taken.id), "taken by api. Only its owner"),
        (lead.drop_task(taken.id), "taken by api. Only its owner"),
        (api.cancel_task(taken.id), r"taken by api. Only its author \(lead\)"),
        (api.take_task(taken.id), "yours already"),
        (web.take_task(free.id), "open to api, lead, with no owner. You are not"),
        (api.finish_task(free.id), "Take it first"),
        (api.drop_task(free.id), "Only a taken task"),
        (web.take_task(waiting.id), f"waiting on {taken.id}"),
        (web.finish_task(waiting.id), f"waiting on {taken.id}"),
        (web.take_task(ended.id), "is cancelled"),
        (lead.add_task("next", after=[ended.id]), "is cancelled"),
        (web.take_task(foreign.id), f"no task {foreign.id} in this room"),
        (lead.add_task("next", after=[1]), "no task 1 in this room"),
        (lead.add_task("next", to="wbe"), "Did you mean 'web'"),
        (lead.add_task(" "), "title is empty"),
        (lead.add_task("x" * 501), "limit is 500"),
        (lead.add_task("x", after=range(51)), "limit of 50"),
        (lead.add_task("x", paths=["a"] * 101), "limit of 100"),
        (lead.add_task("x", paths=["../other/a.py"]), "outside the repository"),
        (lead.add_task("x", paths=["*a" * 7]), "wildcards"),
    ]:
        with pytest.raises(InputError, match=said):
            await move
    assert (await box.tasks(finished=True), await box.history(limit=99)) == before


async def test_the_limit_counts_only_unfinished_tasks(lead, monkeypatch):
    monkeypatch.setattr(limits, "UNFINISHED_TASKS", 2)
    first, _ = await lead.add_task("a"), await lead.add_task("b")
    with pytest.raises(InputError, match="limit is 2 unfinished"):
        await lead.add_task("c")
    await lead.cancel_task(first.id)
    assert (await lead.add_task("c")).state == "open"


async def test_a_drop_tells_the_author_and_offers_it_to_another(box, lead, api, web, script):
    task = await lead.add_task("job", to="api,web")
    await api.take_task(task.id)
    assert (await api.drop_task(task.id, note="too hard")).owner is None
    assert "dropped, and is open again: too hard" in (await lead.inbox())[0].body
    assert ([m.id for m in await web.inbox()], await api.inbox()) == ([task.id], [])
    await web.take_task(task.id)
    await script.drop_task(task.id)
    assert ("dropped" in (await web.inbox())[0].body, await shown(box, "web")) == (
        True,
        ("idle", None, ()),
    )
    assert "open again" in (await api.inbox())[0].body


async def test_a_cancel_tells_the_owner_and_strands_what_waited(box, lead, api, script):
    first = await lead.add_task("first")
    second = await lead.add_task("second", after=[first.id])
    await api.take_task(first.id)
    await lead.cancel_task(first.id, note="not needed")
    assert bodies(await api.inbox()) == [f"Task {first.id} was cancelled: not needed"]
    assert await stalls(box) == [
        f"task {second.id} waits on task {first.id}, which was cancelled: second"
    ]
    await script.finish_task(second.id)
    assert await stalls(box) == []


async def test_an_absent_owner_and_a_task_that_nobody_takes_are_stalls(box, lead, api, web, clock):
    owned = [await lead.add_task(title) for title in "ab"]
    for task in owned:
        await api.take_task(task.id)
    await api.leave()
    assert await stalls(box) == [
        f"task {owned[1].id} is taken by api, who is offline (and 1 earlier task): b"
    ]
    api = await box.join("api")
    await lead.add_task("c", to="web")
    clock.advance(299)
    assert await stalls(box) == []
    clock.advance(1)
    assert ["web is idle" in text for text in await stalls(box)] == [True]
    await web.set_status("working")
    assert await stalls(box) == []
    await web.leave()
    assert ["nobody online may take it" in text for text in await stalls(box)] == [True]


async def test_finishing_the_last_task_converges_the_room(box, lead, script):
    task = await lead.add_task("for the person", to="operator")
    await lead.set_status("done")
    assert not (await box.overview()).converged
    await script.finish_task(task.id)
    await lead.inbox()
    assert (await box.overview()).converged
    task = await script.add_task("never mind", to="operator")
    park = await parked(box, "lead", lead.park(timeout=60))
    await script.cancel_task(task.id)
    assert (await park).converged


async def test_a_prune_keeps_unfinished_tasks_and_a_reset_none(box, lead, api, clock):
    old, kept = await lead.add_task("old", to="api"), await lead.add_task("kept", to="api")
    await api.finish_task(old.id), await api.reply(kept.thread_id, "a remark")
    await api.inbox(), await lead.inbox(), await api.register(), await lead.register()
    assert [task.id for task in (await box.digest(within=60)).tasks] == [old.id]
    clock.advance(100)
    service = service_of(box)
    await procedures.carry_out(service, await service.maintenance.plan_prune(10, retire=False))
    assert (await box.tasks(finished=True), len(await box.thread(kept.thread_id))) == ([kept], 2)
    await procedures.carry_out(service, await service.maintenance.plan_reset())
    assert (await box.tasks(finished=True), await service.maintenance.audit()) == ([], [])
    with pytest.raises(NotFoundError):
        await api.take_task(kept.id)


def test_the_tool_adds_takes_finishes_and_lists_in_pages(room):
    lead, api = room.join("lead", "api")
    ids = [lead("task", action="add", title=f"job {n}", id=0)["task"]["id"] for n in range(52)]
    page = api("task", action="list")
    assert ([t["id"] for t in page["tasks"]], f"id={ids[49]}" in page["hint"]) == (ids[:50], True)
    assert len(api("task", action="list", id=ids[49])["tasks"]) == 2
    assert api("task", action="take", id=f"t{ids[1]}")["task"]["owner"] == "api"
    assert api("register")["your_tasks"] == [ids[1]]
    assert api("task", action="done", id=ids[1], note="null")["next"]["id"] == ids[0]
    assert api("task", action="list", all="true")["tasks"][1]["state"] == "done"
    for given, said in [
        ({"action": "finish"}, "Use one of: add, take"),
        ({"action": "done"}, "Missing argument 'id'"),
        ({"action": "done", "id": ids[0], "body": "result"}, "done takes id, note"),
    ]:
        with pytest.raises(ToolError, match=said):
            api("task", **given)


async def test_an_arrival_is_told_of_a_task_that_stands_behind_its_own(box, api, script):
    await api.add_task("its own")
    theirs = await script.add_task("for anyone")
    await api.inbox()
    await api.leave()
    back = await box.join("api")
    assert [message.thread_id for message in await back.inbox()] == [theirs.thread_id]


async def test_reopen_wakes_the_last_owner_with_the_whole_note(box, lead, api, web):
    task = await lead.add_task("store")
    await api.take_task(task.id), await api.finish_task(task.id), await api.inbox()
    for member in (api, web):
        with pytest.raises(InputError, match=r"Only its author \(lead\) or a person"):
            await member.reopen_task(task.id, "no")
    with pytest.raises(InputError, match="note is empty"):
        await lead.reopen_task(task.id, " ")
    park, note = await parked(box, "api", api.wait(timeout=60)), "use a decimal\n" * 1000
    reopened = await lead.reopen_task(task.id, note)
    assert (reopened.state, reopened.to, await web.take_task()) == ("open", ("api",), None)
    assert note in (await park)[0].body
    assert (await api.take_task()).note.endswith("(the task's thread has the rest)")


async def test_what_follows_a_reopened_task_waits_again_and_keeps_its_note(box, lead, api, web):
    first = await lead.add_task("store", to="api")
    second, third = [await lead.add_task(title, to="web", after=[first.id]) for title in "ab"]
    await api.finish_task(first.id), await web.finish_task(second.id), await web.take_task(third.id)
    await lead.reopen_task(second.id, "use a decimal"), await lead.reopen_task(first.id, "no")
    assert [task.state for task in await box.tasks()] == ["open", "waiting", "taken"]
    await api.finish_task(first.id)
    assert (await web.take_task(second.id)).note == "use a decimal"


async def test_assign_tells_the_owner_and_offers_the_task(box, lead, api, web):
    task = await lead.add_task("store", to="api")
    await api.take_task(task.id)
    with pytest.raises(InputError, match=r"Only its author \(lead\) or a person"):
        await web.assign_task(task.id, "web")
    for nobody in ("wbe", []):
        with pytest.raises(InputError):
            await lead.assign_task(task.id, nobody)
    assert (await lead.assign_task(task.id, "API")).owner == "api"
    assert (await lead.assign_task(task.id, "web")).state == "open"
    assert bodies(await api.inbox()) == [f"Task {task.id} is now for web. Stop work on it: store"]
    assert (bodies(await web.inbox()), await shown(box, "api")) == (["store"], ("idle", None, ()))
    assert (await api.take_task(), (await web.take_task()).id) == (None, task.id)


async def test_tasks_that_open_together_are_shared_out_and_heed_mutes(box, lead, api, web):
    first, other = [await lead.add_task(title, to="lead") for title in ("first", "other")]
    ids = [(await lead.add_task("job", to=to, after=[first.id])).id for to in ("api", *[None] * 4)]
    held = await lead.add_task("held", after=[first.id, other.id])
    await api.mute(thread_id=f"t{ids[2]}", minutes=5)
    await lead.finish_task(first.id)
    receipts = await lead.receipts([*ids, held.id])
    assert [(one.to, one.verdict == "muted") for one in receipts] == [
        ("api", False),
        ("web", False),
        ("api", True),
        ("web", False),
        ("api", False),
    ]
    assert await service_of(box).maintenance.audit() == []


async def test_tasks_that_are_stuck_for_one_cause_share_a_row(box, lead, api, script):
    causes = [await lead.add_task("cause") for _ in range(2)]
    waiting = [await lead.add_task("next", after=[causes[number].id]) for number in (0, 0, 0, 1)]
    taken = [await api.take_task((await lead.add_task("own")).id) for _ in range(2)]
    await api.leave()
    for cause in causes:
        await lead.cancel_task(cause.id)
    assert await stalls(box) == [
        f"task {taken[1].id} is taken by api, who is offline (and 1 earlier task): own",
        f"task {waiting[2].id} waits on task {causes[0].id}, which was cancelled "
        "(and 2 earlier tasks): next",
        f"task {waiting[3].id} waits on task {causes[1].id}, which was cancelled: next",
    ]
