"""A park and a reply cost the same however long the backlog or the thread is."""

import pytest

from benchmarks.fill import backlog
from morse_core import Mailbox
from tests.support import bodies, database_of, service_of

pytestmark = pytest.mark.anyio
PAGE = 27_500


async def steps(box, call):
    """How many steps SQLite takes over a call."""
    taken, run = [], database_of(box).run
    await run(lambda tx: tx.connection.set_progress_handler(lambda: taken.append(1), 10))
    await call
    await run(lambda tx: tx.connection.set_progress_handler(None, 0))
    return len(taken)


async def a_page(box, api, web):
    await web.wait(timeout=9, handover=web.handover(size=PAGE))
    return await steps(box, web.wait(timeout=9, handover=web.handover(size=PAGE)))


async def a_question_behind_a_mute(box, api, web):
    await web.mute(sender="api", minutes=60)
    await api.post_question("web", "first?")
    await web.wait(timeout=9, handover=web.handover(size=PAGE))
    await box.acting_as().send("web", "look")
    return await steps(box, web.wait(timeout=9, handover=web.handover(size=PAGE)))


async def a_reply(box, api, web):
    thread = (await box.history(limit=1))[0].thread_id
    return await steps(box, web.reply(thread, "yes")) + await steps(box, api.reply(thread, "so"))


@pytest.mark.parametrize("measure", [a_page, a_question_behind_a_mute, a_reply])
async def test_ten_times_the_backlog_takes_no_more_steps(tmp_path, measure):
    taken = []
    for count in (500, 5000):
        async with Mailbox("shop", path=tmp_path / f"{count}.db", environ={}) as box:
            api, web = await box.join("api"), await box.join("web")
            backlog(box.path, "api", "web", count, one_thread=measure is a_reply)
            taken.append(await measure(box, api, web))
    assert taken[1] < taken[0] * 1.2


@pytest.mark.parametrize("muted", [False, True])
async def test_what_ends_a_park_comes_ahead_of_the_backlog(box, api, web, muted):
    backlog(box.path, "api", "web", 1000)
    if muted:
        await web.mute(sender="api", minutes=60)
        await box.acting_as().send("web", "this")
    else:
        await api.post_question("web", "this")
    mail = await web.wait(timeout=9, handover=web.handover(size=PAGE))
    assert (bodies(mail[:3]), len(mail) + web.unread) == (["this", "note 0", "note 1"], 1001)


async def test_mail_set_aside_is_due_when_its_own_mute_ends(box, api, web, clock):
    turns, script = service_of(box).turns("web"), box.acting_as()
    await script.register()
    await web.mute(sender="api", minutes=1), await web.mute(sender="operator", minutes=9)
    await api.send("web", "soon"), await script.send("web", "late")
    assert await turns.start() is None
    clock.advance(61)
    assert bodies((await turns.start()).quoted) == ["soon"]
    await web.mute(sender="operator", minutes=0)
    assert bodies((await turns.start()).quoted) == ["late"]
