"""Addressing, threads, receipts, asks and two-step reading, through the public API."""

import asyncio

import psutil
import pytest

from morse_core import InputError, Mailbox, MorseError, NameTakenError, NotFoundError
from tests.api.test_attention import parked
from tests.support import bodies, service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]


async def states(member, *sent):
    return [one.state for one in await member.receipts([each.id for each in sent])]


@pytest.mark.parametrize(
    ("to", "expected"),
    [
        ("@WEB", ("web",)),
        ("web, db", ("web", "db")),
        ('["db","web"]', ("db", "web")),
        (["web", "Web"], ("web",)),
        ("skill:SQL", ("db",)),
        ("*", ("db", "web")),
        ("@Everyone", ("db", "web")),
        (["all", "operator"], ("operator", "db", "web")),
    ],
)
async def test_ways_to_address(box, api, web, to, expected):
    await (await box.join("db", skills="sql, backups")).leave()
    await box.acting_as().register()
    assert (await api.send(to, "hello")).to == expected


@pytest.mark.parametrize("name", ["Åsa", "数据库", "परीक्षक", "a.b_c-1", "x" * 64])
async def test_names_of_any_script(box, api, name):
    member = await box.join(name)
    await api.send(name.upper(), "hello")
    assert bodies(await member.inbox()) == ["hello"]


@pytest.mark.parametrize(
    "name", ["", "..", "a/b", "a b", "ALL", "@morse", "Operator", "a\x1b", "a\ufe0f", "\u3164"]
)
async def test_names_that_are_refused(box, name):
    with pytest.raises(InputError):
        await box.join(name)
    assert await box.roster() == []


async def test_an_unknown_recipient_fails_the_whole_send(box, api, web):
    with pytest.raises(NotFoundError, match=r"Did you mean 'web'\? Here: api, web, operator"):
        await api.send(["web", "wbe"], "hello")
    with pytest.raises(NotFoundError, match="skill 'sql'"):
        await api.send("skill:sql", "hello")
    assert (await box.counters()).deliveries == 0


async def test_queued_mail_waits_for_a_name_that_is_not_on_the_roster(box, api):
    assert "offline" in (await api.send("later", "welcome", queue=True)).warning
    assert [agent.name for agent in await box.roster()] == ["api"]
    assert (await api.send("*", "anyone?")).to == ()
    assert bodies(await (await box.join("later")).inbox()) == ["welcome"]


async def test_an_ask_by_skill_picks_a_parked_agent(box, api):
    await box.join("busy", skills=["sql"])
    ready = await box.join("ready", skills=["sql"])
    park = await parked(box, "ready", ready.wait(timeout=60))
    assert (await api.post_question("skill:sql", "index?")).to == ("ready",)
    assert bodies(await park) == ["index?"]


async def test_where_a_reply_goes(box, api, web):
    qa, db = await box.join("qa"), await box.join("db")
    thread = (await api.post_question("web", "theme?")).thread_id
    assert (await api.reply(thread, "nudge")).to == ("web",), "alone, it follows up"
    await qa.send("web", "me too", thread_id=thread)
    assert (await web.reply(thread, "dark")).to == ("api",), "an answer is owed"
    assert (await web.reply(thread, "dark, qa")).to == ("qa",), "qa wrote to web last"
    assert (await db.reply(thread, "noted")).to == ("web",), "web spoke last"


async def test_replying_marks_only_what_the_writer_has_seen(api, web):
    first = await api.send("web", "please deploy")
    seen = await api.reply(first.thread_id, "to staging")
    await web.inbox()
    unseen = await api.reply(first.thread_id, "wait, not yet")
    await web.reply(first.thread_id, "deploying")
    assert await states(api, first, seen, unseen) == ["replied", "replied", "delivered"]


async def test_reply_to_implies_its_thread(api, web):
    first, other = await api.send("web", "one"), await api.send("web", "two")
    assert (await web.send("api", "re", reply_to=first.id)).thread_id == first.thread_id
    with pytest.raises(InputError, match=f"is on thread {first.thread_id}"):
        await web.send("api", "re", reply_to=first.id, thread_id=other.thread_id)


async def test_a_thread_of_another_room_is_unknown(api, web, room):
    sent = await api.send("web", "ours")
    async with Mailbox("elsewhere", environ=room.env) as other:
        assert await other.history(query="ours") == []
        with pytest.raises(NotFoundError):
            await other.thread(sent.thread_id)
        with pytest.raises(NotFoundError):
            await other.acting_as().receipts([sent.id])
        assert await service_of(other).queries.receipts([sent.id]) == {}


async def test_crossed_asks_interrupt_each_other_and_resume(box, api, web):
    first = await parked(box, "api", api.ask("web", "theme?", timeout=60))
    (entry, _) = await box.roster()
    assert (entry.status, entry.awaiting) == ("blocked", ("web",))
    at_web, at_api = await web.ask("api", "port?", timeout=60), await first
    assert (at_api.outcome, at_web.outcome) == ("interrupted", "interrupted")
    await api.reply(at_web.thread_id, "8080")
    assert (await web.wait_for_reply(at_web.thread_id, timeout=60)).reply.body == "8080"
    again = await web.wait_for_reply(at_web.thread_id, timeout=0)
    assert (again.outcome, again.reply, again.receipt) == ("timeout", None, "replied")


async def test_a_bystander_interrupts_but_does_not_answer(box, api, web):
    qa = await box.join("qa")
    thread = (await api.post_question("web", "theme?")).thread_id
    await qa.send("api", "light?", thread_id=thread)
    ended = await api.wait_for_reply(thread, timeout=60)
    assert (ended.outcome, bodies(ended.inbox)) == ("interrupted", ["light?"])
    assert (ended.receipt, ended.presence) == ("delivered", "busy")


async def test_each_asked_party_answers_in_turn(box, api, web):
    qa = await box.join("qa")
    thread = (await api.post_question("web,qa", "ready?")).thread_id
    for member in (qa, web):
        await member.reply(thread, "yes")
        assert (await api.wait_for_reply(thread, timeout=60)).reply.sender == member.name


async def test_several_parks_share_out_the_mail(box, api, web, room):
    older = await parked(box, "api", api.wait(timeout=60))
    asking = asyncio.create_task(api.ask("web", "theme?", timeout=60))
    (question,) = await web.wait(timeout=60)
    newest = asyncio.create_task(api.wait(timeout=60))
    await asyncio.to_thread(room.await_parked, "api", 3)
    await web.reply(question.thread_id, "dark")
    assert (await asking).reply.body == "dark"
    await web.send("api", "for the newest")
    assert bodies(await newest) == ["for the newest"]
    await web.send("api", "for the one left")
    assert bodies(await older) == ["for the one left"]


async def test_looking_moves_no_receipt(box, api, web):
    sent = await api.send("web", "hello")
    await box.history(), await box.thread(sent.thread_id), await box.message(sent.id)
    assert await states(api, sent) == ["delivered"]


async def test_mail_given_back_is_offered_again_and_its_receipt_steps_back(api, web):
    sent = await api.send("web", "hello")
    handover = web.handover()
    assert not (await web.inbox(handover=handover))[0].redelivered
    assert await states(api, sent) == ["read"]
    handover.give_back()
    await web.register()
    assert await states(api, sent) == ["delivered"]
    assert (await web.wait(timeout=60))[0].redelivered


async def test_a_call_cancelled_at_any_step_loses_nothing(api, web):
    for steps in range(1, 30):
        await api.send("web", f"note {steps}")
        call = asyncio.create_task(web.inbox())
        for _ in range(steps):
            await asyncio.sleep(0)
        got = await web.inbox() if call.cancel() and await asyncio.wait([call]) else call.result()
        assert bodies(got) == [f"note {steps}"]


async def test_mail_taken_after_a_call_was_given_up_is_offered_again(box, api, web):
    handover = web.handover()
    park = await parked(box, "web", web.wait(timeout=60, handover=handover))
    handover.give_back()
    await web.register()
    await api.send("web", "crossed the cancel")
    await park
    assert [message.redelivered for message in await web.inbox()] == [True]
    with pytest.raises(InputError, match="has been used"):
        await web.inbox(handover=handover)


async def test_another_members_handover_is_refused_and_takes_nothing(api, web):
    await api.send("web", "hello")
    with pytest.raises(InputError, match="not web's"):
        await web.inbox(handover=api.handover())
    assert [message.redelivered for message in await web.inbox()] == [False]


async def test_acting_as_a_name_again_and_again_takes_no_more_descriptors(box):
    await box.acting_as("script").inbox()
    before = psutil.Process().num_fds()
    for _ in range(30):
        await box.acting_as("Script").inbox()
    assert psutil.Process().num_fds() <= before
    other = box.acting_as("script")
    await box.acting_as("script").leave()
    assert await other.inbox() == []


@pytest.mark.local_only
async def test_the_word_operator_is_the_person_under_any_name(room):
    async with Mailbox(environ=room.env | {"MORSE_OPERATOR": "sam"}) as box:
        with pytest.raises(InputError, match="the person's name"):
            await box.join("operator")
        await box.acting_as("api").send("operator", "hello")
        assert bodies(await box.acting_as("operator").inbox()) == ["hello"]
        assert [agent.name for agent in await box.roster()] == ["api", "sam"]


async def test_mail_to_operator_finds_a_renamed_person_whom_the_sender_cannot_name(room, api):
    await api.send("operator", "before sam came")
    async with Mailbox(environ=room.env | {"MORSE_OPERATOR": "sam"}) as box:
        assert bodies(await box.acting_as().inbox()) == ["before sam came"]
        assert (await api.send("operator", "after")).to == ("sam",)
        assert bodies(await box.acting_as().inbox()) == ["after"]


async def test_the_persons_name_takes_queued_mail_and_is_never_an_agents(room, api):
    await api.send("dana", "queued", queue=True)
    async with Mailbox(environ=room.env | {"MORSE_OPERATOR": "dana"}) as box:
        assert bodies(await box.acting_as().inbox()) == ["queued"]
        assert [agent.is_operator for agent in await box.roster()] == [False, True]
    async with Mailbox(environ=room.env | {"MORSE_OPERATOR": "api"}) as box:
        with pytest.raises(InputError, match="an agent's name"):
            await box.acting_as("web").send("operator", "hello")


@pytest.mark.parametrize(
    "call", [lambda box: box.join("web"), lambda box: box.acting_as("web").wait(timeout=60)]
)
async def test_closing_during_the_first_call_leaves_no_session(room, api, call):
    async with Mailbox(environ=room.env) as box:
        first = asyncio.create_task(call(box))
        await asyncio.sleep(0)
    with pytest.raises(MorseError, match="was closed"):
        await first
    assert room.sql("SELECT count(*) FROM sessions") == [(1,)]


async def test_a_handover_can_be_settled_from_a_worker_thread(api, web):
    await api.send("web", "job")
    await web.inbox(handover=(handover := web.handover()))
    waiting = asyncio.create_task(web.wait(timeout=60))
    await asyncio.to_thread(handover.give_back)
    assert [message.redelivered for message in await waiting] == [True]


@pytest.mark.local_only
async def test_a_value_of_the_wrong_type_is_named(box, api, web):
    slips = {
        "thread_id must be text, not int": lambda: api.reply(1, "hi"),
        "body must be text, not bytes": lambda: api.send("web", b"hi"),
        "recipient must be text, not Member": lambda: api.send(web, "hi"),
        "timeout must be a number, not str": lambda: api.wait(timeout="5"),
        "ids must be a list": lambda: api.receipts(1),
        "status must be text": lambda: api.set_status(None),
        "skill must be text": lambda: api.register(skills=[1]),
        "name must be text": lambda: box.join(7),
        "query must be text": lambda: box.history(query=7),
    }
    for cause, slip in slips.items():
        with pytest.raises(InputError, match=cause):
            await slip()
    await api.send("web", "hi")
    assert await api.receipts([]) == []


@pytest.mark.parametrize("failure", [RuntimeError, asyncio.CancelledError, SystemExit("failed")])
async def test_a_script_that_fails_with_its_mail_is_offered_it_again(api, room, failure):
    async def script(fail):
        async with Mailbox(environ=room.env) as mailbox:
            mail = await (await mailbox.join("script")).inbox()
            if fail:
                raise failure
            return mail

    await api.send("script", "job", queue=True)
    with pytest.raises((RuntimeError, asyncio.CancelledError, SystemExit)):
        await script(fail=True)
    assert [message.redelivered for message in await script(fail=False)] == [True]
    assert await script(fail=False) == []


async def test_one_holder_to_a_name_though_commands_may_act_for_it(box, api, web):
    with pytest.raises(NameTakenError, match="pid"):
        await box.join("WEB")
    await box.acting_as("web").send("api", "from a shell")
    await web.register(role="frontend")
    await web.leave()
    await box.join("web")
    assert (await box.roster())[1].role == "frontend"


async def test_a_command_agent_is_busy_for_ten_minutes(box, clock):
    await box.acting_as("shell").register()
    clock.advance(599)
    assert (await box.roster())[0].presence == "busy"
    clock.advance(1)
    assert (await box.roster())[0].presence == "offline"
    await box.acting_as("shell").receipts()
    await box.acting_as("shell").leave()
    lines = ["shell joined", "shell went quiet", "shell is back", "shell left"]
    assert bodies(await box.history()) == lines
    assert (await box.counters()).presence_lines == 4


async def test_still_working_leaves_out_the_done_the_offline_and_the_person(box, api, web):
    await (await box.join("gone")).leave()
    await (await box.join("qa")).set_status("DONE")
    await box.acting_as().set_status("working")
    assert [agent.name for agent in await api.set_status("done")] == ["web"]


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("DEPLOY staging", 1),
        ("deploy production", 0),
        ("cafe", 1),
        ("数据库", 1),
        ("库数", 0),
        ("release", 1),
        ('"staging', 1),
        ("staging OR nothing", 0),
        ("room: 1", 0),
        ("NEAR(", 0),
        ("* - ^", 0),
        ("staging\0", 1),
    ],
)
async def test_a_query_is_words_and_never_syntax(box, api, web, query, found):
    await api.send("web", "Deployed the café to staging, 我们的数据库很快", subject="Release")
    assert len(await box.history(query=query)) == found
