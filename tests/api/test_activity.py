"""What each agent is doing is observed: its status, its one state, silence, errors and usage."""

import pytest

from morse_core import InputError, Usage
from morse_core.api import shapes
from tests.api.hooks import entry, rows, sleeps, until_killed
from tests.support import parked, service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways, pytest.mark.usefixtures("launched")]


async def take(author, owner, title="Write the cart", **options):
    return await owner.take_task((await author.add_task(title, to=owner.name, **options)).id)


async def fall_silent(turns, clock, *words):
    for said in words:
        await turns.end(last_words=said)
    clock.advance(30)


async def test_morse_keeps_the_status(box, api, web, turns, clock):
    async def state():
        agent = await entry(box)
        return agent.status, agent.activity

    await web.set_status("done")
    await turns.start()
    assert (await state(), (await entry(box)).turn_at) == (("working", "working"), clock.wall)
    await turns.end()
    assert await state() == ("idle", "idle")
    await turns.start()
    task = await take(web, api)
    await turns.end(), await turns.end()
    assert await state() == ("working", "idle")
    await turns.start()
    await api.finish_task(task.id), await web.inbox()
    await api.set_status("done")
    assert (await state(), (await box.overview()).converged) == (("working", "working"), False)
    await turns.end()
    assert (await state(), (await box.overview()).converged) == (("done", "idle"), True)
    await turns.start(typed=True)
    assert (await state(), (await box.overview()).converged) == (("working", "working"), False)


async def test_an_author_waits_on_its_tasks_and_is_done_when_they_are(box, api, web, turns):
    await turns.start()
    first, second = await take(api, web), await take(api, web, "Write the tests")
    await web.finish_task(first.id), await api.inbox()
    assert (await entry(box)).activity == "working"
    await turns.end()
    agent = await entry(box)
    assert (agent.status, agent.activity, agent.waiting_on) == ("idle", "waiting", ("web",))
    await web.finish_task(second.id)
    await turns.wake(), await turns.end()
    assert (await entry(box)).status == "done"


async def test_an_ask_waits_in_a_turn_and_one_to_a_person_is_stuck(box, api, web, turns):
    await turns.start()
    asking = await parked(box, "api", api.ask("web", "Which port?"))
    assert ((await entry(box)).activity, (await entry(box)).waiting_on) == ("waiting", ("web",))
    await web.reply((await web.inbox())[0].thread_id, "8080"), await asking
    await api.post_question("operator", "Deploy?")
    assert ((await entry(box)).activity, (await entry(box)).reason) == (
        "stuck",
        "api asks: Deploy?",
    )


@pytest.mark.parametrize("idling", ["park"])
async def test_an_agent_that_parks_keeps_its_own_status(box, api, web, turns, clock):
    await turns.start()
    await take(web, api)
    await api.set_status("done")
    assert await turns.end() is None
    clock.advance(60)
    assert ((await entry(box)).status, await rows(box)) == ("done", [])
    await web.set_status("working")  # it has no hooks
    assert (await entry(box, "web")).activity == "working"


async def test_crashed_comes_before_stopped_and_stopped_before_offline(box, api, script):
    await api.set_status("blocked")
    await script.stop("api")
    assert (await entry(box)).activity == "stopped"
    await api.leave()
    assert (await entry(box)).activity == "stopped"
    await script.resume("api")
    assert (await entry(box)).activity == "offline"
    async with until_killed(box, "db"):
        await script.stop("db")
    assert (await entry(box, "db")).activity == "crashed"


@pytest.mark.parametrize("way", ["typed", "mailed"])
async def test_blocked_outlasts_turns_until_a_person_starts_one(box, api, web, person, turns, way):
    await turns.start()
    await take(web, api)
    await api.set_status("blocked", "no key")
    assert await turns.end() is None
    await web.send("api", "news")
    await turns.wake(), await turns.end()
    agent = await entry(box)
    assert (agent.activity, agent.reason) == ("stuck", "api is blocked: no key")
    if way == "typed":
        await turns.start(typed=True)
    else:
        await person.send("api", "the key is in .env"), await turns.wake()
    assert ((await entry(box)).status, await rows(box)) == ("working", [])


async def test_a_task_in_hand_brings_one_reminder_and_then_a_row(box, api, web, turns, clock):
    task = await take(web, api)
    assert f'task {task.id} "Write the cart" in hand' in (await turns.end()).text()
    assert ((await entry(box)).activity, (await entry(box)).notices) == ("working", 1)
    assert await turns.end(last_words="x" * 900 + "\nEuros or cents?") is None
    clock.advance(29)
    assert await rows(box) == []
    clock.advance(1)
    (row,), agent = await rows(box), await entry(box)
    assert row.startswith(f"api ended its turn with task {task.id} in hand, saying: …xx")
    assert row.endswith("x⏎Euros or cents?")
    assert (agent.activity, agent.reason, len(agent.last_words)) == ("stuck", row, 500)
    await turns.start(typed=True)
    assert await rows(box) == []
    reminder = (await turns.end(quote=False)).text()  # which a harness shows as the user's words
    assert (f"task {task.id} in hand" in reminder, "cart" in reminder) == (True, False)


async def test_setting_the_date_back_hides_no_silence(box, api, web, turns, clock):
    await take(web, api)
    await fall_silent(turns, clock, None, None)
    clock.wall -= 3600
    assert [stall.kind for stall in (await box.overview()).stalls] == ["silent"]


async def test_a_question_in_its_chat_outlasts_an_empty_turn(box, api, web, turns, clock):
    await take(web, api)
    await fall_silent(turns, clock, "Euros or cents?", None)
    assert (await rows(box))[0].endswith("saying: Euros or cents?")


async def test_only_an_answer_that_can_come_excuses_silence(box, api, web, script, turns, clock):
    await take(web, api)
    await api.post_question("web", "Euros or cents?")
    assert await turns.end() is None
    clock.advance(60)
    assert ((await entry(box)).activity, await rows(box)) == ("waiting", [])
    await web.leave(), await script.retire("web")
    assert [stall.kind for stall in (await box.overview()).stalls] == ["silent"]


async def test_a_task_that_waits_on_its_authors_own_is_not_awaited(box, api, web, turns):
    own = await take(web, api)
    await api.add_task("Test the cart", to="web", after=[own.id])
    assert [task.id for task in (await turns.end()).tasks] == [own.id]


@pytest.mark.local_only
async def test_last_words_are_for_people_only(box, api, web, turns, clock, served):
    await take(web, api)
    await fall_silent(turns, clock, None, "Euros or cents?")
    for is_person in (True, False):
        token = await served.token("operator" if is_person else "web", person=is_person)
        async with served.mailbox(token) as theirs:
            for view in (await theirs.roster(), await theirs.overview(), await theirs.digest()):
                assert "in hand" in repr(view)
                assert ("Euros" in repr(view)) == is_person


@pytest.mark.local_only
async def test_the_commands_show_one_state_and_last_words_to_people(box, api, web, turns, room):
    await take(web, api)
    await turns.end(), await turns.end(last_words="Euros or cents?")
    await turns.record_usage({"c": Usage(12_345, 950, context=50_000, window=200_000, cost=0.42)})
    room.sql("UPDATE agents SET turn_ended_at = 0")  # the commands have the real clock
    _, api_row, web_row = room.run("roster").stdout.splitlines()
    assert api_row.split()[:3] == ["api", "▲", "stuck"]
    assert all(part in api_row for part in ("25%", "12.3k in, 950 out, $0.42", "Euros or cents?"))
    assert web_row.split()[:5] == ["web", "◌", "waiting", "on", "api"]
    used = {"input": 12_345, "output": 950, "cost": 0.42}
    first, second = room.json("roster")["agents"]
    assert (first["usage"], "usage" in second) == (
        used | {"context": 50_000, "window": 200_000},
        False,
    )
    assert room.json("digest")["usage"] == used
    for command in ("status", "roster", "digest"):
        shown = room.run(command, "--json", "--as", "web").stdout
        assert ("in hand" in shown, "Euros" in shown) == (True, False)
    assert "Euros" not in room.run("status", agent="web").stdout


async def test_a_crash_is_one_row_and_the_next_conversation_is_told(box, web, via):
    task = await web.add_task("Write the cart")
    async with until_killed(box, "db") as turns:
        await turns.start()
        await box.acting_as("db").take_task(task.id)
    assert await rows(box) == [f"db died while working, with task {task.id} in hand: {task.title}"]
    assert (await entry(box, "db")).activity == "crashed"
    await box.join("db")
    if via == "local":  # a server cannot tell a crash from a lost link, after which a turn goes on
        assert (await entry(box, "db")).turn_at is None
    assert "last call may not have run" in (await turns.brief("resumed")).text()
    assert "last call" not in (await turns.brief("resumed")).text()


async def test_a_crash_between_turns_needs_a_person_but_cut_no_call_short(box):
    async with until_killed(box, "db") as turns:
        await turns.end()
    assert await rows(box) == ["db died"]
    await box.join("db")
    assert "last call" not in (await turns.brief("resumed")).text()


async def test_a_rate_limit_is_waited_out_for_5_15_and_60_minutes(box, turns, script, clock):
    await turns.start()
    await turns.report("error", "429")
    assert await rows(box) == ["api is retrying after an error: 429"]
    for minutes in (5, 15, 60):
        await turns.end_on_rate_limit("429", None)
        assert await rows(box) == [f"api hit a rate limit, and will be woken in {minutes} min: 429"]
        clock.advance(minutes * 60 - 1)
        assert await sleeps(box, turns)
        clock.advance(1)
        assert "rate limit" in (await turns.wake()).text()
        assert await rows(box) == []
    await turns.end_on_rate_limit("429", None)
    clock.advance(86_400)
    assert await sleeps(box, turns)
    assert await rows(box) == ["api ended its turn on an error: 429"]
    await turns.end_on_rate_limit("429", 7200)  # a known reset is always waited for
    clock.advance(7199)
    assert await sleeps(box, turns)
    clock.advance(1)
    assert (await turns.wake()).reason == "retry"
    await turns.before_tool()  # the model has answered, so the waits start again
    await turns.end_on_rate_limit("429", None)
    assert "in 5 min" in (await rows(box))[0]


async def test_resume_wakes_an_agent_after_an_error(box, api, web, turns, script):
    await turns.start()
    await api.finish_task((await take(web, api)).id)
    await turns.report("error", "overloaded"), await turns.set_idle(True)
    assert ((await entry(box)).status, (await entry(box)).activity) == ("idle", "stuck")
    waking = await parked(box, "api", turns.wake())
    await script.resume("api")
    assert ("You are resumed" in (await waking).text(), await rows(box)) == (True, [])


async def test_usage_adds_up_and_what_was_not_told_is_left_out(box, turns, clock):
    assert ((await entry(box)).usage, shapes.usage((await box.digest()).usage)) == (None, {})
    for totals in (
        {"first": Usage(100, 10, context=110, window=1000)},
        {"first": Usage(300, 30, context=200), "subagent": Usage(50, 5)},
        {"first": Usage(300, 30, context=200)},
    ):
        await turns.record_usage(totals)
    assert (await entry(box)).usage == Usage(350, 35, context=200, window=1000)
    await turns.brief("new")
    assert (await entry(box)).usage == Usage(350, 35)
    for totals in ({"second": Usage(7, 1, 40, 48, 2000)}, {"first": Usage(cost=0.25)}):
        clock.advance(1)
        await turns.record_usage(totals)
    assert (await entry(box)).usage == Usage(357, 36, 40, 48, 2000, 0.25)
    await service_of(box).turns("web").record_usage({"first": Usage(3, 4)})
    assert (await box.digest()).usage == Usage(360, 40, 40, cost=0.25)
    with pytest.raises(InputError, match="usage"):
        await turns.record_usage({"first": Usage(-1)})
