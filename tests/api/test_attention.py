"""When a reader is told, on a real store and a clock that the test moves."""

import pytest

from morse_core import Mailbox
from morse_core.service import procedures
from morse_core.store.attention import parks
from morse_core.types.mail import HandoverKey
from tests.support import bodies, parked, service_of, session_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]


@pytest.fixture
def seams(box, web):
    return service_of(box).turns("web")


async def use_up_the_window(api, seams):
    for number in range(6):
        await api.send("web", f"note {number}")
        assert await seams.start()


async def verdicts(member, *sent):
    return [one.verdict for one in await member.receipts([each.id for each in sent])]


async def test_the_seventh_notice_waits_for_the_window(api, web, seams, clock, box):
    await use_up_the_window(api, seams)
    held = await api.send("web", "one too many")
    assert await seams.start() is None
    clock.advance(59.9)
    assert await seams.start() is None
    assert (await api.receipts([held.id]))[0].held == "rate_limited"
    clock.advance(0.1)
    assert "one too many" in (await seams.start()).text()
    (receipt,) = await api.receipts([held.id])
    assert (receipt.held, receipt.verdict) == (None, "rate_limited")
    assert (await box.counters()).notices == 7


async def test_the_window_slides_instead_of_refilling(api, seams, clock):
    told = []
    for second in range(180):
        await api.send("web", f"tick {second}")
        if await seams.start():
            told.append(second)
        clock.advance(1)
    assert told == [start + step for start in (0, 60, 120) for step in range(6)]


@pytest.mark.parametrize("jump", [-86400, 86400])
async def test_setting_the_date_neither_lifts_nor_lengthens_the_hold(api, seams, clock, jump):
    await use_up_the_window(api, seams)
    await api.send("web", "held")
    clock.advance(30)
    clock.wall += jump
    assert await seams.start() is None
    clock.advance(30)
    assert await seams.start()


async def test_a_restart_does_not_lift_the_ceiling(api, web, seams, box):
    await use_up_the_window(api, seams)
    await web.leave()
    await box.join("web")
    await api.send("web", "after the restart")
    assert await seams.start() is None


async def test_a_reset_does_not_lift_the_ceiling(api, seams, box):
    await use_up_the_window(api, seams)
    await procedures.carry_out(service_of(box), await service_of(box).maintenance.plan_reset())
    await api.send("web", "after the reset")
    assert await seams.start() is None


async def test_nor_does_a_reset_that_takes_a_shell_agent_off_the_roster(api, box):
    await box.acting_as("web").register()
    await use_up_the_window(api, service_of(box).turns("web"))
    await procedures.carry_out(service_of(box), await service_of(box).maintenance.plan_reset())
    await box.acting_as("web").register()
    await api.send("web", "after the reset")
    assert await service_of(box).turns("web").start() is None


@pytest.mark.local_only
async def test_steady_noise_does_not_strand_held_mail(api, web, seams, box, clock):
    await use_up_the_window(api, seams)
    await web.inbox()
    await web.mute(sender="operator", minutes=60)
    await api.send("web", "held")
    hand = HandoverKey(session_of(web).key.session_id, 99, None)

    def look(park):
        return session_of(web).transact(lambda tx, me: parks.look(tx, me, park, expired=False))

    found = await look(parks.Park(hand))
    for second in range(60):
        assert isinstance(found, parks.Held)
        clock.advance(1)
        await box.acting_as().send("web", f"noise {second}")
        found = await look(found.park)
    assert found.inbox[0].body == "held"


async def test_held_chatter_comes_with_the_next_conversation(api, web, seams, box):
    await use_up_the_window(api, seams)
    await web.inbox()
    chatter = await api.send("web", "held")
    park = await parked(box, "web", web.wait(timeout=60))
    question = await api.post_question("web", "ready?")
    assert bodies(await park) == ["held", "ready?"]
    assert await verdicts(api, chatter, question) == ["rate_limited", "conversation"]
    assert (await box.counters()).notices == 6


async def test_held_chatter_ends_the_park_when_the_window_frees(api, web, seams, box, clock):
    await use_up_the_window(api, seams)
    await web.inbox()
    for body in ("first", "second"):
        await api.send("web", body)
    park = await parked(box, "web", web.wait(timeout=60))
    assert not park.done()
    clock.advance(60)
    assert bodies(await park) == ["first", "second"]
    assert (await box.counters()).notices == 7


async def test_a_park_never_times_out_empty_while_mail_is_unread(api, web, seams):
    await use_up_the_window(api, seams)
    await web.inbox()
    await api.send("web", "held")
    assert bodies(await web.wait(timeout=0.05)) == ["held"]


async def test_mail_that_waits_together_shares_one_notice(api, web, box):
    sent = [await api.send("web", body) for body in "abc"]
    assert bodies(await web.wait(timeout=60)) == ["a", "b", "c"]
    assert await verdicts(api, *sent) == ["noticed", "coalesced", "coalesced"]
    assert (await box.counters()).notices == 1


async def test_collecting_announced_mail_costs_no_second_notice(api, web, seams, box):
    await api.send("web", "hello")
    assert await seams.start()
    assert bodies(await web.wait(timeout=60)) == ["hello"]
    assert (await box.counters()).notices == 1


async def test_mail_collected_before_a_notice_is_pulled(api, web):
    sent = await api.send("web", "hello")
    assert await verdicts(api, sent) == ["pending"]
    await web.inbox()
    assert await verdicts(api, sent) == ["pulled"]


@pytest.mark.parametrize(
    ("mail", "inlined"),
    [
        (["a", "b", "c"], True),
        (["a", "b", "c", "d"], False),
        (["é" * 140], True),
        (["é" * 140 + "x"], False),
        (["ends in a newline\n"], True),
        (["two\nlines"], False),
        (["two\u2028lines"], False),
    ],
)
async def test_only_a_little_mail_is_inlined_and_it_stays_unread(api, web, seams, mail, inlined):
    sent = [await api.send("web", body) for body in mail]
    text = (await seams.start()).text()
    assert "api" in text
    assert ("morse_inbox" not in text, sent[0].thread_id in text) == (inlined, inlined)
    assert {(one.state, one.inlined) for one in await api.receipts()} == {("delivered", inlined)}
    assert await seams.start() is None
    assert bodies(await web.inbox()) == mail


async def test_inlined_chatter_rides_along_but_does_not_interrupt_an_ask(api, web, seams, box):
    await api.send("web", "fyi")
    await seams.start()
    asking = await parked(box, "web", web.ask("api", "which port?", timeout=60))
    (question,) = await api.inbox()
    await api.reply(question.thread_id, "8080")
    answer = await asking
    assert (answer.outcome, answer.reply.body, bodies(answer.inbox)) == ("replied", "8080", ["fyi"])


async def test_an_unanswered_ask_is_mentioned_once_more_at_a_turns_end(api, web, seams):
    question = await api.post_question("web", "ready?")
    await web.inbox()
    assert await seams.start() is None
    assert question.thread_id in (await seams.end()).text()
    assert await seams.end() is None


async def test_an_ask_held_at_a_seam_is_rate_limited(api, seams):
    await use_up_the_window(api, seams)
    question = await api.post_question("web", "ready?")
    assert await seams.start() is None
    assert await verdicts(api, question) == ["rate_limited"]


async def test_only_the_first_of_repeated_asks_is_conversation(api, web, clock):
    asked = []
    for pause in (0, 1, 60):
        clock.advance(pause)
        asked.append(await api.post_question("web", "ready?"))
        await web.wait(timeout=60)
    assert await verdicts(api, *asked) == ["conversation", "noticed", "conversation"]


async def test_a_repeated_ask_is_conversation_while_its_sender_is_being_asked(api, web, clock):
    await api.post_question("web", "first?")
    await web.post_question("api", "and you?")
    await web.inbox()
    again = await api.post_question("web", "second?")
    await web.wait(timeout=60)
    clock.advance(61)
    await api.post_question("web", "third?")
    await web.inbox()
    stale = await api.post_question("web", "fourth?")
    await web.wait(timeout=60)
    assert await verdicts(api, again, stale) == ["conversation", "noticed"]


async def test_only_the_first_answer_is_conversation(api, web):
    question = await api.post_question("web", "ready?")
    replies = []
    for body in ("yes", "really"):
        replies.append(await web.reply(question.thread_id, body))
        await api.wait(timeout=60)
    assert await verdicts(web, *replies) == ["conversation", "noticed"]


async def test_what_the_person_types_is_conversation_but_a_command_is_not(box, web):
    typed = await service_of(box).watch().send(["web"], "stop")
    await web.wait(timeout=60)
    scripted = await box.acting_as().send("web", "go")
    await web.wait(timeout=60)
    assert await verdicts(web, typed, scripted) == ["conversation", "noticed"]


async def test_copies_fold_into_one_entry_and_fall_due_after_a_minute(api, web, seams, clock, box):
    await api.send("web", "disk is full")
    assert await seams.start()
    for _ in range(4):
        await api.send("web", "disk is full")
    assert await seams.start() is None
    clock.advance(60)
    assert (await seams.start()).text().count("disk is full") == 1
    (entry,) = await web.inbox()
    assert entry.repeats == 5
    assert (await box.counters()).suppressed["duplicate"] == 4


async def test_what_counts_as_a_duplicate(api, web, clock):
    async def is_duplicate(sending):
        return await verdicts(api, await sending) == ["duplicate"]

    one, two = [(await web.send("api", body)).thread_id for body in "12"]
    await api.send("web", "ok")
    clock.advance(600)
    assert await is_duplicate(api.send("web", "ok")), "the first is still unannounced"
    await web.inbox()
    clock.advance(60)
    assert not await is_duplicate(api.send("web", "ok"))
    assert not await is_duplicate(api.send("web", "ok", subject="other"))
    assert not await is_duplicate(api.reply(one, "ok"))
    assert not await is_duplicate(api.reply(two, "ok"))
    assert await is_duplicate(api.reply(two, "ok"))
    await api.post_question("web", "ok")
    assert not await is_duplicate(api.post_question("web", "ok"))


async def test_muted_chatter_waits_for_the_mute_to_end_but_a_question_does_not(
    api, web, seams, clock
):
    await web.mute(sender="api", minutes=5)
    chatter = await api.send("web", "still building")
    assert await seams.start() is None
    await api.post_question("web", "ready?")
    assert "still building" not in (await seams.start()).text()
    clock.wall -= 86400
    clock.advance(300)
    assert "still building" in (await seams.start()).text()
    assert await verdicts(api, chatter) == ["muted"]


async def test_the_operator_lifting_a_mute_wakes_the_agent(api, web, box):
    thread = (await web.send("api", "status?")).thread_id
    person = box.acting_as()
    assert len(await person.mute(thread_id=thread, minutes=5, agent="web")) == 1
    await api.reply(thread, "noise")
    park = await parked(box, "web", web.wait(timeout=60))
    assert not park.done()
    assert await person.mute(thread_id=thread, minutes=0, agent="web") == []
    assert bodies(await park) == ["noise"]


async def test_filing_verdicts_come_in_order_and_offline_mail_is_due_on_return(
    api, web, box, room, clock
):
    await web.leave()
    away = await api.send("web", "one")
    await box.acting_as().mute(sender="api", minutes=1, agent="web")
    muted, copy = await api.send("web", "two"), await api.send("web", "two")
    assert await verdicts(api, away, muted, copy) == ["offline", "muted", "duplicate"]
    clock.advance(60)
    async with Mailbox(environ=room.env, clock=clock) as later:
        assert bodies(await (await later.join("web")).wait(timeout=60)) == ["one", "two"]
    books = await box.counters()
    assert books.deliveries == sum(books.suppressed.values()) == books.agents["web"].deliveries == 3
    assert await service_of(box).maintenance.audit() == []
