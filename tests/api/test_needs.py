"""What needs a person, dismissing it, the digest, and alerts."""

import os
import sqlite3
import sys
from contextlib import closing

import pytest

from morse_core import Mailbox, NotFoundError
from morse_core.service.alerts import Alerts
from tests.support import service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]


@pytest.fixture
async def infra(room, clock):
    async with Mailbox("infra", environ=room.env, clock=clock) as mailbox:
        yield mailbox


async def needs(box):
    return [need.id for need in (await box.overview()).needs]


async def test_blocked_needs_a_person_until_it_is_dismissed_or_changes(box, web, script, clock):
    await web.set_status("blocked", "need the password")
    assert await needs(box) == ["blocked:web"]
    await script.dismiss("blocked:web")
    clock.advance(1)
    await web.set_status("blocked", "need the password")
    assert await needs(box) == []
    await web.set_status("blocked", "need the other password")
    assert await needs(box) == ["blocked:web"]
    with pytest.raises(NotFoundError, match="morse status"):
        await script.dismiss("blocked:api")


async def test_another_rooms_question_and_stall_show_and_can_be_dismissed(box, infra, script):
    ops = await infra.join("ops")
    asked = await ops.post_question("operator", "destroy staging?")
    await ops.set_status("blocked")
    overview = await box.overview()
    assert [(need.room, need.id) for need in overview.needs] == [
        ("infra", asked.thread_id),
        ("infra", "blocked:ops"),
    ]
    with pytest.raises(NotFoundError):
        await script.dismiss(asked.thread_id)
    for need in overview.needs:
        await script.dismiss(need.id, room=need.room)
    assert await needs(box) == []
    assert "dismissed" in (await ops.wait_for_reply(asked.thread_id, timeout=0)).reply.body


async def test_any_person_can_answer_a_question(box, api, room, clock):
    asked = await api.post_question("operator", "deploy?")
    await box.acting_as().register()
    environ = room.env | {"MORSE_OPERATOR": "second"}
    async with Mailbox(environ=environ, clock=clock) as theirs:
        await theirs.acting_as().reply(asked.thread_id, "yes")
    assert (await api.wait_for_reply(asked.thread_id, timeout=0)).outcome == "replied"
    assert await needs(box) == []


async def test_a_permission_prompt_shows_after_15_s_and_an_error_at_once(box, web, clock):
    turns = service_of(box).turns("web")
    await turns.report("permission")
    clock.advance(14)
    await turns.report("permission", "Bash: rm -r build")
    assert await needs(box) == []
    clock.advance(1)
    await service_of(box).turns("web", "a subagent").after_tool()
    assert "rm -r build" in (await box.overview()).stalls[0].text
    await turns.after_tool()
    await turns.report("error", "rate limit")
    await turns.end()
    assert await needs(box) == ["error:web"]
    await turns.start()
    assert await needs(box) == []


async def test_an_unread_ask_is_unanswered_and_newer_ones_do_not_hide_it(box, api, web, clock):
    first = await api.post_question("web", "port?")
    clock.advance(299)
    await api.post_question("web", "and the host?")
    assert await needs(box) == []
    clock.advance(1)
    assert await needs(box) == [f"unanswered:web:{first.thread_id}"]
    clock.advance(299)
    assert "and 1 earlier ask" in (await box.overview()).stalls[0].text


async def test_a_question_stays_when_its_asker_is_done(box, api):
    asked = await api.post_question("operator", "destroy staging?")
    await api.set_status("done")
    assert await needs(box) == [asked.thread_id]


async def test_a_dismissed_absence_is_back_after_another_visit(box, api, web, script, clock):
    await api.post_question("web", "port?"), await web.leave()
    (stall,) = await needs(box)
    await script.dismiss(stall)
    clock.advance(10)
    await (await box.join("web")).leave()
    assert await needs(box) == [stall]


async def test_answered_asks_to_everyone_hide_nothing(box):
    agents = [await box.join(f"agent{n}") for n in range(34)]
    for number, agent in enumerate(agents):
        asked = await agent.post_question("*", "anyone?")
        await agents[number - 1].reply(asked.thread_id, "me")
    last = await box.join("zed")
    asked = await agents[0].post_question("zed", "still there?")
    await last.leave()
    assert await needs(box) == [f"offline:zed:{asked.thread_id}"]


async def test_no_limit_hides_a_question(box, api):
    for number in range(1010):
        await api.post_question("operator", f"question {number}")
    assert len((await box.overview()).questions) == 1010


async def test_a_loop_is_told_once_to_each_and_ends_by_itself(box, api, web, clock):
    async def trade(rounds):
        told = []
        for number in range(rounds):
            asker, asked = (api, web) if number % 3 else (web, api)
            question = await asker.post_question(asked.name, "and?")
            await asked.reply(question.thread_id, "yes")
            await asker.inbox()
            told += filter(None, [api.take_loop(), web.take_loop()])
        return told

    assert (await trade(29), await needs(box)) == ([], [])
    assert (await trade(10), await needs(box)) == (["web", "api"], ["loop:api:web"])
    clock.advance(301)
    assert await needs(box) == []


async def test_an_agent_that_quit_has_left_and_one_that_vanished_has_died(box, web, clock):
    await web.set_status("working"), await web.leave()
    await box.acting_as("shell").set_status("working")
    assert await needs(box) == []
    clock.advance(601)
    assert await needs(box) == ["died:shell"]


@pytest.mark.sqlite_only
async def test_a_locked_store_needs_a_person_and_names_the_holder(box, web, room):
    with closing(sqlite3.connect(room.store, isolation_level=None)) as holder:
        holder.execute("BEGIN IMMEDIATE")
        (stall,) = room.json("status")["stalls"]
    assert stall["kind"] == "locked"
    assert f"pid {os.getpid()}" in stall["text"] or sys.platform != "linux"
    assert await needs(box) == []


async def test_the_digest_starts_where_the_person_left_off(box, api, web, clock):
    await api.set_status("working", "old news")
    old = await api.send("web", "plan")
    clock.advance(10)
    await service_of(box).act_as(None).operator.mark_left_off(old.id)
    clock.advance(10)
    await api.set_status("done", "shipped")
    for number in range(3):
        await web.reply(old.thread_id, f"remark {number}")
    await web.post_question("operator", "merge?")
    digest = await box.digest()
    assert [(change.agent, change.note) for change in digest.changes] == [("api", "shipped")]
    assert [(t.first.body, t.messages, t.writers) for t in digest.threads] == [
        ("plan", 3, ["api", "web"])
    ]
    assert (digest.messages, len(digest.overview.questions)) == (4, 1)
    assert (await box.digest(within=60)).messages == 5


async def test_alerts_share_a_notice_and_those_held_come_later(box, web, infra, clock):
    service = service_of(box)
    alerts = Alerts(service.queries, service.act_as(None).operator, tell_existing=True)

    async def due():
        alert = await alerts.due(await box.overview())
        return alert and [item.kind for item in alert.items]

    await web.post_question("operator", "merge?")
    await (await infra.join("ops")).post_question("operator", "destroy?")
    assert [await due(), await due()] == [["question", "question"], None]
    for number in range(6):
        clock.advance(1)
        await web.set_status("blocked", f"reason {number}")
        assert await due() == (["blocked"] if number < 5 else None)
    clock.advance(60)
    assert await due() == ["blocked"]


@pytest.mark.parametrize("steady_moves", [0, -1_000_000], ids=["date set back", "reboot"])
async def test_neither_clock_going_back_hides_a_stall(box, api, web, clock, steady_moves):
    db = await box.join("db")
    await api.post_question("web", "Ready?"), await api.add_task("job", to="web")
    for number in range(10):
        await api.send("db", f"note {number}")
    await service_of(box).turns(db.name).report("permission", "rm -r build")
    clock.advance(300)
    before = (await box.overview()).stalls
    assert [stall.kind for stall in before] == ["permission", "task", "unanswered", "pile"]
    clock.wall, clock.steady = clock.wall - 3600 * (not steady_moves), clock.steady + steady_moves
    assert (await box.overview()).stalls == before


async def test_a_stall_comes_on_time_after_the_date_is_set_back(box, api, web, clock):
    await api.post_question("web", "Ready?"), await api.add_task("job", to="web")
    clock.wall -= 3600
    clock.advance(299)
    assert (await box.overview()).stalls == []
    clock.advance(1)
    assert [stall.kind for stall in (await box.overview()).stalls] == ["task", "unanswered"]
