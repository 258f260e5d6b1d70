"""Links that drop, answers that are lost, and a server that restarts."""

import asyncio
from types import SimpleNamespace

import pytest

from morse_core import NameTakenError, RefusedError, UnreachableError, names
from morse_core.server import dispatch, sockets
from morse_core.service import codec
from morse_core.service.remote import link
from tests.support import bodies, parked, service_of
from tests.support.proxy import Proxy

pytestmark = pytest.mark.anyio


@pytest.fixture
async def proxy(served):
    async with Proxy(served.port) as between:
        yield between


@pytest.fixture
async def far(served, proxy):
    token = await served.token(person=True)
    async with served.mailbox(token, url=proxy.url) as mailbox:
        await mailbox.roster()
        yield mailbox


async def log(box):
    return [message.body for message in await box.history(limit=99) if message.kind == "system"]


async def until(check):
    while not await check():
        await asyncio.sleep(0.02)


async def test_a_write_whose_answer_is_lost_takes_effect_once(far, proxy, box, web):
    api, person = await far.join("api"), far.acting_as()

    async def lost(call):
        proxy.lose_answer_with = b'"result"'
        return await call

    sent = await lost(api.send("web", "once"))
    first, second = await lost(api.add_task("first")), await api.add_task("second")
    assert (await lost(api.take_task())).id == first.id
    assert (await lost(api.finish_task(first.id))).next == second
    asked = await lost(api.ask("web", "once?", timeout=0))
    await web.send("api", "a note")
    assert bodies((await lost(service_of(far).turns("api").start())).quoted) == ["a note"]
    await person.stop("api")
    assert (await lost(person.resume("api")), proxy.lost) == (["api"], 7)
    assert [m.id for m in await box.history(query="once")] == [sent.id, int(asked.thread_id[1:])]
    assert [task.state for task in await box.tasks(finished=True)] == ["done", "open"]
    assert [line for line in await log(box) if "offline" in line or "back" in line] == []


async def test_mail_whose_answer_is_lost_comes_again_flagged_and_no_other(far, proxy, web):
    api = await far.join("api")
    await web.send("api", "kept"), await api.inbox()
    await web.send("api", "undecided"), await api.inbox(handover=(held := api.handover()))
    await web.send("api", "lost")
    proxy.lose_answer_with = b'"lost"'
    assert [(m.body, m.redelivered) for m in await api.wait(timeout=60)] == [("lost", True)]
    held.give_back()
    assert bodies(await api.wait(timeout=60)) == ["undecided"]


async def test_a_park_and_an_idle_member_outlive_a_restart_unlogged(far, served, box, web):
    api, _ = await far.join("api"), await far.join("db")
    asking = await parked(box, "api", api.ask("web", "still there?", timeout=60))
    await served.stop()
    assert [agent.online for agent in await box.roster()] == [True] * 3
    with pytest.raises(NameTakenError):
        await box.join("db")
    (question,) = await web.inbox()
    await web.reply(question.thread_id, "yes")
    await served.start()
    assert (await asking).reply.body == "yes"
    assert (await log(box), await web.inbox()) == (["web joined", "api joined", "db joined"], [])


async def test_a_client_that_stays_away_goes_offline_and_may_lose_its_name(
    far, proxy, served, box, web, monkeypatch
):
    monkeypatch.setattr(sockets, "GRACE_SECONDS", 0)
    api = await far.join("api")
    await web.send("api", "in hand"), await api.inbox(handover=api.handover())
    proxy.port = 0
    proxy.cut()

    async def is_offline():
        return "api went offline" in await log(box)

    await until(is_offline)
    usurper = await box.join("api")
    proxy.port = served.port
    with pytest.raises(NameTakenError):
        await api.inbox()
    assert [(m.body, m.redelivered) for m in await usurper.inbox()] == [("in hand", True)]


async def test_a_name_is_free_to_a_call_that_overtakes_its_holders_death(
    far, proxy, served, web, monkeypatch
):
    api = await far.join("api")
    await web.send("api", "in hand"), await api.inbox(handover=api.handover())
    taken = names.taken

    def die_just_too_late(*about):
        proxy.port = 0
        proxy.loop.call_soon_threadsafe(proxy.cut)
        return taken(*about)

    monkeypatch.setattr(dispatch, "SECOND_TRY_SECONDS", 1)
    monkeypatch.setattr(names, "taken", die_just_too_late)
    async with served.mailbox(await served.token("api")) as mailbox:
        successor = await mailbox.join("api")
        assert [(m.body, m.redelivered) for m in await successor.inbox()] == [("in hand", True)]
    proxy.port = served.port


async def test_an_idle_harness_can_be_woken_after_a_long_outage(
    far, proxy, served, box, web, monkeypatch
):
    monkeypatch.setattr(sockets, "GRACE_SECONDS", 0)
    await far.join("api")
    turns = service_of(far).turns("api")
    await turns.end()
    waking = await parked(box, "api", turns.wake())
    proxy.port = 0
    proxy.cut()

    async def is_offline():
        return "api went offline" in await log(box)

    await until(is_offline)
    await web.send("api", "while away")
    proxy.port = served.port
    assert bodies((await waking).quoted) == ["while away"]


async def test_a_call_gives_up_and_says_whether_it_may_have_taken_effect(
    far, proxy, web, monkeypatch
):
    monkeypatch.setattr(link, "PATIENCE_SECONDS", 0.5)
    proxy.port, proxy.lose_answer_with = 0, b'"result"'
    with pytest.raises(UnreachableError, match=f"{proxy.url}.*is unknown"):
        await far.acting_as().send("web", "maybe")
    with pytest.raises(UnreachableError, match="Nothing was changed"):
        await far.acting_as().send("web", "never")
    assert bodies(await web.inbox()) == ["maybe"]


@pytest.mark.parametrize(("protocol", "side"), [(0, "client"), (2, "server")])
async def test_another_protocol_is_told_which_side_to_upgrade(served, monkeypatch, protocol, side):
    monkeypatch.setattr(link, "codec", SimpleNamespace(**vars(codec) | {"PROTOCOL": protocol}))
    async with served.mailbox(await served.token("api")) as box:
        with pytest.raises(RefusedError, match=f"Upgrade the {side}"):
            await box.roster()


async def test_a_dropped_links_session_does_not_take_the_name_back(
    far, proxy, box, web, monkeypatch
):
    monkeypatch.setattr(sockets, "GRACE_SECONDS", 0.5)
    api, _ = await far.join("api"), await far.join("db")
    await web.send("api", "kept just before the drop"), await api.inbox()
    await api.receipts([])
    await web.send("api", "and another"), await api.inbox(handover=(held := api.handover()))
    held.keep()
    await far.roster()
    proxy.cut()
    assert await api.wait(timeout=1) == []
    assert [line for line in await log(box) if "joined" not in line] == []


async def test_a_stop_and_an_alert_survive_a_lost_answer(far, proxy, web, script):
    api = await far.join("api")
    await script.stop("api")
    proxy.lose_answer_with = b'"Wake"'
    assert (await api.wait(timeout=600), api.stopped) == ([], True)
    asked = await web.post_question("operator", "deploy?")
    proxy.lose_answer_with = b'"result"'
    assert await service_of(far).act_as(None).operator.announce_mail() == [asked.id]


async def test_a_reset_that_is_repeated_spares_newer_mail(far, proxy, box, api, web):
    maintenance = service_of(far).maintenance
    async for step in maintenance.carry_out(await maintenance.plan_reset()):
        if step.messages == 0 and not proxy.lost:  # the last step
            await web.send("api", "new")
            proxy.lose_answer_with = b'"result"'
    assert (proxy.lost, bodies(await api.inbox())) == (1, ["new"])
