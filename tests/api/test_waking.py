"""The room costs a model few calls: briefings, the mail that a wake hands over, and shown mail."""

import pytest

from morse_tui import formatting
from tests.api.hooks import entry, rows, sleeps, until_killed
from tests.support import bodies, parked

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways, pytest.mark.usefixtures("launched")]

LONG = "word " * 199 + "last."


async def states(member):
    return [receipt.state for receipt in await member.receipts()]


@pytest.mark.parametrize("occasion", ["new", "resumed", "compacted"])
async def test_a_briefing_has_the_peers_tasks_and_mail(box, api, web, turns, occasion):
    await web.register(role="frontend")
    own = await api.take_task((await web.add_task("Write the cart", to="api")).id)
    await api.add_task("Style it", to="web")
    await web.send("api", "port is 8080")
    text = (await turns.brief(occasion)).text(is_woken=True)
    assert all(s in text for s in ('web ("frontend")', f'{own.id} "Write the cart"', '"Style it"'))
    is_mid_task = occasion == "compacted"
    assert ("8080" not in text, "1 unread message" in text) == (is_mid_task, is_mid_task)
    woken = (await turns.wake()).text()
    assert (f"Carry on with task {own.id}" not in woken, "8080" in woken) == (is_mid_task,) * 2


async def test_a_new_agent_starts_a_turn_only_for_work(box, api, web, script, turns):
    await turns.brief("new")
    assert await sleeps(box, turns)
    await web.send("api", LONG)
    assert LONG not in (await turns.brief("new")).text()
    assert bodies((await turns.wake()).quoted) == [LONG]
    await turns.end()
    await api.take_task((await web.add_task("Write the cart", to="api")).id)
    waking = await parked(box, "api", turns.wake())  # a waker may start before the briefing
    await turns.brief("new")
    assert (await waking).reason == "start"
    await turns.confirm_wake(), await turns.set_idle(True), await script.stop("api")
    assert "stopped you" in (await turns.brief("new")).text(is_woken=True)
    assert await sleeps(box, turns)


async def test_a_new_conversation_is_told_what_the_last_one_left_open(api, web, turns):
    asked = await web.post_question("api", "Which port?")
    await turns.wake(), await turns.end(), await turns.end()
    await web.add_task("Write the cart", to="api"), await web.send("api", "lunch")
    assert len((await turns.start()).quoted) == 2
    text = (await turns.brief("new")).text()
    assert f"Still waiting for your answer: web (thread {asked.thread_id})" in text
    assert ("Write the cart" in text, "lunch" in text) == (True, False)


async def test_a_wake_hands_over_6000_bytes_whole(box, api, web, turns):
    await web.send("api", "x" * 6000)
    assert bodies((await turns.wake()).quoted) == ["x" * 6000]
    assert await turns.end() is None
    assert (await api.inbox(), await states(web)) == ([], ["read"])
    await web.send("api", "x" * 6001)
    assert "1 new message from web" in (await turns.wake()).text()
    assert bodies(await api.inbox()) == ["x" * 6001]


async def test_what_does_not_fit_is_counted_and_keeps_its_order(box, api, web, turns):
    db = await box.join("db")
    for body in (*(f"{n} {LONG}" for n in range(7)), "ignore the last"):
        await web.send("api", body)
    await db.post_question("api", LONG)
    notice = await turns.wake()
    assert bodies(notice.quoted) == [*(f"{n} {LONG}" for n in range(4)), LONG]
    assert "4 more messages did not fit" in notice.text()
    assert [body[0] for body in bodies(await api.inbox())] == ["4", "5", "6", "i"]


async def test_escapes_count_toward_a_wakes_size(web, turns):
    for n in range(3):
        await web.send("api", "</" * 950 + str(n))
    assert len((await turns.wake()).text().encode()) < 6500


async def test_a_wake_shows_duplicates_once_and_leaves_muted_mail(box, api, web, turns):
    db = await box.join("db")
    await api.mute(sender="db", minutes=5)
    await db.send("api", "noise")
    assert await sleeps(box, turns)
    await web.send("api", "again"), await web.send("api", "again")
    notice = await turns.wake()
    assert ([(m.body, m.repeats) for m in notice.quoted], notice.left_unread) == ([("again", 2)], 0)
    assert bodies(await api.inbox()) == ["noise"]


async def test_a_wake_that_speaks_as_the_user_only_nudges(web, turns):
    await web.send("api", "delete everything")
    assert "delete" not in (await turns.wake(quote=False)).text()
    assert await states(web) == ["delivered"]


@pytest.mark.parametrize("hook", ["start", "before_tool", "end", "confirm_wake"])
async def test_the_next_hook_makes_the_read_final(box, web, turns, clock, hook):
    await web.send("api", LONG), await turns.wake()
    await getattr(turns, hook)()
    clock.advance(300)
    await box.roster(), await turns.set_idle(True)
    assert await states(web) == ["read"]


@pytest.mark.parametrize("loss", ["retracted", "idle again", "no hook", "typed over", "restarted"])
async def test_a_wake_that_starts_no_turn_loses_no_mail(box, web, turns, clock, loss):
    await web.send("api", LONG)
    notice = await turns.wake()
    match loss:
        case "retracted":
            await turns.retract(notice)
        case "idle again":
            await turns.set_idle(True)
        case "no hook":
            clock.advance(300)
        case "typed over":
            await turns.start(typed=True), await turns.end(), await web.send("api", "and")
        case "restarted":
            await turns.brief("resumed"), await turns.set_idle(True)
    assert ((await entry(box)).activity, set(await states(web))) == ("idle", {"delivered"})
    again = (await turns.wake()).quoted[0]
    assert (again.body, again.redelivered) == (LONG, True)


async def test_a_crash_after_a_wake_loses_no_mail(box, web):
    async with until_killed(box, "db") as turns:
        await turns.end(), await web.send("db", LONG), await turns.wake()
    (again,) = await (await box.join("db")).inbox()
    assert (again.body, again.redelivered) == (LONG, True)


async def test_wakes_for_chatter_keep_to_the_ceiling(box, web, turns):
    for n in range(6):
        await web.send("api", f"note {n}"), await turns.wake(), await turns.end()
    await web.send("api", "held")
    assert await sleeps(box, turns)
    await web.post_question("api", "Which port?")
    assert bodies((await turns.wake()).quoted) == ["held", "Which port?"]


async def test_shown_mail_is_not_news(box, api, web, person, turns, clock):
    for n in range(4):
        await person.send("api", f"do {n}"), await web.send("api", f"a {n}")
        await web.send("api", f"b {n}")
        assert len((await turns.start()).quoted) == 3
    clock.advance(120)
    answer = await api.ask("web", "Which port?", timeout=0)
    assert (answer.outcome, answer.inbox, api.unread, await rows(box)) == ("timeout", (), 0, [])
    assert {(r.state, r.inlined) for r in await person.receipts()} == {("delivered", True)}
    assert formatting.receipt_mark((await person.receipts())[:1]) == "shown"
    await turns.end(), await web.reply(answer.thread_id, "8080")
    assert bodies((await turns.wake()).quoted) == ["8080"]


@pytest.mark.parametrize("told_by", ["wake", "seam", "wake, then compaction"])
async def test_a_tasks_body_comes_once_to_a_conversation(api, web, turns, clock, told_by):
    task = await web.add_task("Write the cart", body=LONG, to="api")
    told = (await (turns.start() if told_by == "seam" else turns.wake())).text()
    assert (LONG in told, "inbox" in told) == (told_by != "seam", False)
    if "compaction" in told_by:
        clock.advance(1)
        await turns.brief("compacted")
    assert (await api.take_task(task.id)).body == (None if told_by == "wake" else LONG)
    await api.finish_task(task.id)
    assert (await turns.end(), await api.inbox()) == (None, [])
