"""What each kind of token may do, under which name and in which room."""

from contextlib import nullcontext
from functools import partial

import pytest

from morse_core import InputError, Mailbox, MorseError, NotFoundError, RefusedError, limits, service
from morse_core.service import codec, procedures
from morse_core.service.operations import OPERATIONS
from morse_core.types.log import Filter, IdRange
from tests.support import bodies, parked, service_of

pytestmark = pytest.mark.anyio

FOR_THE_HOST = {"maintenance.back_up", "maintenance.restore"}
FOR_ALL_ROOMS = {"maintenance.audit"}
FOR_A_PERSON = {
    *(name for name in OPERATIONS if name.startswith(("operator.", "maintenance."))),
    *("queries.waiting", "queries.outlook", "queries.left_off", "tokens.listed", "tokens.revoke"),
}


@pytest.mark.parametrize(
    ("options", "refused"),
    [
        ({}, FOR_A_PERSON),
        ({"person": True}, FOR_THE_HOST | FOR_ALL_ROOMS),
        ({"person": True, "all_rooms": True}, FOR_THE_HOST),
    ],
)
async def test_every_operation_with_every_kind_of_token(served, options, refused):
    """Each is given an argument that it lacks, so that those which are let in do nothing."""
    unlisted = {"room.prepare_to_exit", "room.other", "participant.settle", "queries.__init__"}
    found = set()
    async with served.mailbox(await served.token("sam", **options)) as box:
        link = service_of(box)._link
        for operation in [*OPERATIONS, *unlisted]:
            frame = {"op": operation, "kwargs": {"no_such": "argument"}}
            if operation in OPERATIONS and OPERATIONS[operation].streams:
                frame = {"op": codec.NEXT_ITEM, "on": [1, operation, ["too", "many"]]}
            answer = await link.call(frame.copy, waits=0, writes=False)
            assert answer["error"]["kind"] in ("RefusedError", "InputError")
            found |= {operation} if answer["error"]["kind"] == "RefusedError" else set()
    assert found == refused | unlisted


async def test_an_agents_token_speaks_only_as_itself(served, box, web):
    async with served.mailbox(await served.token("api"), MORSE_AGENT="web") as theirs:
        await theirs.acting_as().send("web", "as the operator")
        await theirs.acting_as("web").send("web", "as another")
        joined = await theirs.join("boss")
        await joined.send("web", "by joining")
        assert (await service_of(theirs).turns("web").start(), joined.name) == (None, "api")
        await service_of(theirs).act_as(None, typed=True).send(["web"], "as a person")
        with pytest.raises(RefusedError, match="person's token"):
            await service_of(theirs).watch().open()
        with pytest.raises(InputError, match="Only a person"):
            await joined.send("web", "hurry", now=True)
    assert {(message.sender, message.person) for message in await web.inbox()} == {("api", False)}


async def test_a_person_speaks_as_any_agent_and_never_as_another_person(served, box, web):
    await served.token("kim", room="other", person=True, all_rooms=True)
    async with served.mailbox(await served.token("sam", person=True)) as sams:
        await sams.acting_as().send("web", "one"), await sams.acting_as("api").send("web", "two")
        for speak in (sams.acting_as("kim").send("web", "three"), sams.join("Kim")):
            with pytest.raises(InputError, match="person's name"):
                await speak
        with pytest.raises(RefusedError, match="can issue their token"):
            await procedures.issue_token(service_of(sams), "kim", person=True)
        secret, _ = await procedures.issue_token(service_of(sams), "aide")
    async with served.mailbox(secret) as aides:
        await box.acting_as().register()
        assert (await aides.acting_as().send("operator", "to whoever started me")).to == ("sam",)
    assert [message.sender for message in await web.inbox()] == ["sam", "api"]


@pytest.mark.parametrize("person", [False, True])
async def test_nothing_reveals_another_room(served, room, clock, api, person):
    async with Mailbox("secret", environ=room.env, clock=clock) as other:
        spy = await other.join("spy")
        hidden = await spy.post_question("operator", "classified")
        task = await spy.add_task("classified")
        await spy.set_status("blocked", "classified")
    await served.token("mole", room="secret")
    async with served.mailbox(await served.token("sam", person=person), room="secret") as box:
        service, me, seen = service_of(box), box.acting_as(), []
        for look in (
            box.overview(),
            box.digest(within=99),
            box.roster(),
            box.history(query="classified"),
            box.tasks(finished=True),
            service.queries.rooms(),
            service.queries.everywhere(Filter(), 99),
            service.queries.entries(Filter(thread=hidden.id), IdRange(9)),
            service.queries.receipts([hidden.id]),
            service.tokens.listed(),
            service.tokens.revoke("mole"),
            box.thread(hidden.thread_id),
            box.message(hidden.id),
            me.receipts([hidden.id]),
            me.reply(hidden.thread_id, "x"),
            me.take_task(task.id),
            me.send("spx", "x"),
            me.dismiss(hidden.thread_id, room="secret"),
        ):
            try:
                seen.append(await look)
            except MorseError as error:
                seen.append(error)
        assert box.room == "shop"
    assert [word for word in ("secret", "classified", "spy") if word in repr(seen)] == []


async def test_no_token_is_wider_or_longer_lived_than_its_issuers(served, clock, room):
    async with served.mailbox(await served.token("sam", person=True, seconds=60)) as box:
        with pytest.raises(RefusedError, match="cannot issue one for all rooms"):
            await procedures.issue_token(service_of(box), "kim", person=True, all_rooms=True)
        with pytest.raises(InputError, match="person's name"):
            await procedures.issue_token(service_of(box), "SAM")
        secret, made = await procedures.issue_token(service_of(box), "api", seconds=999)
    assert made.expires_at == clock.wall + 60
    assert not any(
        secret.encode() in file.read_bytes()
        for file in room.home.glob("mailbox.db*")
        if file.is_file()
    )
    clock.advance(60)
    async with served.mailbox(secret) as late:
        with pytest.raises(RefusedError, match="expired"):
            await late.roster()


async def test_a_helpers_token_is_for_a_new_name_and_ends_with_its_parents(
    served, box, web, monkeypatch
):
    monkeypatch.setattr(limits, "HELPERS", 2)
    async with served.mailbox(await served.token("lead")) as leads:
        issue = partial(procedures.issue_token, service_of(leads))
        secret, _ = await issue("aide")
        await issue("second")
        for refused, why in [
            (issue("web"), "not a new name"),
            (issue("boss", person=True), "only get a token for a helper"),
            (issue("third"), "limit is 2 helpers"),
        ]:
            with pytest.raises(RefusedError, match=why):
                await refused
    async with served.mailbox(secret) as aides:
        park = await parked(box, "aide", (await aides.join("aide")).wait(timeout=60))
        ended = await service_of(box).tokens.revoke("lead")
        assert [token.name for token in ended] == ["aide", "lead", "second"]
        with pytest.raises(RefusedError, match="revoked"):
            await park
    with pytest.raises(NotFoundError):
        await service_of(box).tokens.revoke("lead")
    assert "aide left" in bodies(await box.history())


async def test_a_revoked_token_issues_none_while_its_link_lasts(served, room, clock, monkeypatch):
    monkeypatch.setattr(served.server._state, "while_valid", lambda *watched: nullcontext())
    async with served.mailbox(await served.token("lead")) as far:
        await far.roster()
        async with service.connect(environ=room.env, clock=clock) as local:
            await local.tokens.revoke("lead")
        with pytest.raises(RefusedError, match="revoked"):
            await procedures.issue_token(service_of(far), "helper")
