"""The dashboard's reads: what they cost, and that they agree with each other."""

import pytest

from morse_core.errors import RefusedError
from morse_core.store.state import stalls
from morse_tui.dashboard.state import reading
from morse_tui.dashboard.state.snapshot import Snapshot, identity
from tests.support import service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]


@pytest.mark.parametrize("mail_first", [True, False], ids=["mail first", "overview first"])
async def test_a_question_opened_between_the_reads_is_listed_once(box, api, mail_first):
    room = service_of(box)
    person = room.watch()
    await person.open()
    await api.post_question("operator", "May I deploy?")
    await api.send("operator", "For your information")

    before = await room.queries.overview(), await room.queries.waiting()
    question, other = (entry.message.id for entry in before[1])
    await person.operator.mark_read([question])
    after = await room.queries.overview(), await room.queries.waiting()

    overview, unread = (after[0], before[1]) if mail_first else (before[0], after[1])
    snapshot = Snapshot.of(overview, unread, [], "operator")
    assert [identity(need) for need in snapshot.needs] == [question, other]
    assert snapshot.total == 2


async def test_one_read_has_what_the_three_have_and_an_older_server_gives_the_same(
    box, api, monkeypatch
):
    queries = service_of(box).queries
    await api.post_question("operator", "May I deploy?")
    await api.send("operator", "For your information")
    await service_of(box).turns("api").report("permission", "Bash")
    whole = await reading.outlook(queries)
    assert (len(whole.unread), len(whole.rooms), whole.has_young_prompt) == (2, 1, True)

    async def refuse(*_, **__):
        raise RefusedError("The server has no such operation. Upgrade the server.")

    monkeypatch.setattr(queries, "outlook", refuse)
    assert await reading.outlook(queries) == whole


async def test_a_quiet_room_is_not_examined(box, api, monkeypatch):
    for number in range(5):
        async with service_of(box).other(f"quiet{number}") as other:
            await other.act_as("api").send(["operator"], "Finished")
    examined, find = [], stalls.find
    monkeypatch.setattr(stalls, "find", lambda *args: examined.append(args[1]) or find(*args))
    assert len((await reading.outlook(service_of(box).queries)).rooms) == 6
    assert len(examined) == 1


async def test_the_boards_revision_moves_with_each_change_of_a_task_and_no_message(box, api, web):
    queries, seen = service_of(box).queries, []

    async def look():
        seen.append((await queries.board_revision(), await queries.board()))

    await look()
    task = await web.add_task("job")
    for change in (
        lambda: web.add_task("next", after=[task.id]),
        lambda: web.assign_task(task.id, "api"),
        lambda: api.take_task(task.id),
        lambda: api.finish_task(task.id, note="first"),
        lambda: web.reopen_task(task.id, "again"),
        lambda: web.cancel_task(task.id),
    ):
        await change()
        await look()
    assert len(dict(seen)) == len(seen)
    await api.send("web", "Hello")
    await look()
    assert seen[-1] == seen[-2]
