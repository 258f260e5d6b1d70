"""Nobody stays in after a revocation, speaks as another, or lifts their own stop."""

import asyncio
import json
import logging

import pytest
from websockets.asyncio.client import connect

from morse_core import InputError, MorseError, RefusedError
from morse_core.server import deadlines
from morse_core.service import codec, procedures
from morse_core.service.direct.queries import DirectQueries
from morse_core.types.agents import Profile
from tests.support import bodies, database_of, parked, service_of

pytestmark = pytest.mark.anyio


async def issue(mailbox, name, **options):
    return (await procedures.issue_token(service_of(mailbox), name, **options))[0]


async def live_names(box):
    return [token.name for token in await service_of(box).tokens.listed()]


async def reset(box):
    await procedures.carry_out(service_of(box), await service_of(box).maintenance.plan_reset())


async def test_all_that_a_person_issued_ends_with_their_token(served, box, room):
    async with served.mailbox(await served.token("guest", person=True)) as guests:
        friend, lead = await issue(guests, "guest2", person=True), await issue(guests, "lead")
    async with served.mailbox(lead) as leads, served.mailbox(friend) as friends:
        await issue(leads, "aide")
        with pytest.raises(RefusedError, match="Only its owner, its issuers"):
            await service_of(friends).tokens.revoke("guest")
    listed = room.json("token", "list")["tokens"]
    assert [one["issuer"] for one in listed] == ["lead", "(host)", "guest", "guest"]
    assert (
        room.run("token", "revoke", "guest").stdout
        == "Revoked 4 tokens: aide, guest, guest2, lead.\n"
    )


async def test_a_persons_name_stays_theirs_after_a_reset(served, box):
    async with served.mailbox(await served.token("guest", person=True)) as guests:
        await database_of(box).run(
            lambda tx: tx.execute(
                "INSERT INTO agents (room_id, key, name, is_operator) VALUES (1, 'kim', 'kim', "
                "TRUE)"
            )
        )
        await reset(box)
        with pytest.raises(RefusedError, match="Only kim"):
            await issue(guests, "kim", person=True)
        for name, why in [("kim", "person's name"), ("k\u0456m", "looks like the name 'kim'")]:
            with pytest.raises(InputError, match=why):
                await guests.acting_as(name).send("operator", "it is I")


async def test_the_host_takes_a_name_back_from_a_helper_and_says_so(served, box, room):
    async with served.mailbox(await served.token("lead")) as leads:
        squatter = await issue(leads, "web")
        added = room.run("token", "add", "web")
        assert added.stderr == "morse: Someone else had given that name. Revoked 1 token: web.\n"
        with pytest.raises(RefusedError, match="not a new name"):
            await issue(leads, "web")
    async with served.mailbox(squatter) as late:
        with pytest.raises(RefusedError, match="revoked"):
            await late.roster()


async def test_who_started_an_agent_comes_from_its_token(served, box):
    async with served.mailbox(await served.token("lead"), MORSE_STARTED_BY="operator") as leads:
        await service_of(leads).join("lead", Profile(started_by="operator"))
        async with served.mailbox(await issue(leads, "aide")) as aides:
            await service_of(aides).join("aide", Profile(started_by="web"))
            starters = {agent.name: agent.started_by for agent in await box.roster()}
    assert starters == {"lead": None, "aide": "lead"}


@pytest.mark.parametrize("person", [False, True])
async def test_only_a_persons_token_lifts_a_stop(served, box, script, person):
    await box.acting_as("api").register()
    await script.stop("api")
    secret = await served.token("sam" if person else "api", person=person)
    async with served.mailbox(secret) as theirs:
        notice = await service_of(theirs).turns("api").start(typed=True)
        assert (await service_of(theirs).turns("api").before_tool() is None) == person
        if not person:
            assert "`morse resume api`" in notice.text()
            with pytest.raises(RefusedError, match="api is stopped"):
                await issue(theirs, "aide")


async def test_a_restore_leaves_tokens_and_stops_as_they_are(served, box, script, tmp_path):
    upkeep, file = service_of(box).maintenance, str(tmp_path / "backup")
    await served.token("revoked")
    await box.acting_as("api").register()
    await upkeep.back_up(file)
    await service_of(box).tokens.revoke("revoked")
    later = await served.token("later")
    await box.acting_as("web").register()
    await script.stop("api"), await script.stop("web")
    await upkeep.restore(file)
    assert await live_names(box) == ["later"]
    async with served.mailbox(later) as theirs:
        assert {agent.name for agent in await theirs.roster() if agent.stop} == {"api", "web"}


async def test_a_replaced_token_is_cut_off_and_its_helpers_carry_on(served, box):
    async with served.mailbox(await served.token("lead", purpose="launch")) as first:
        await issue(first, "aide")
        park = await parked(box, "lead", (await first.join("lead")).wait(timeout=60))
        await served.token("lead", purpose="launch")
        with pytest.raises(RefusedError, match="revoked"):
            await park
    assert [token.name for token in await service_of(box).tokens.revoke("lead")] == ["aide", "lead"]


async def test_a_hello_that_comes_after_a_revocation_is_refused(served, box):
    headers = {"Authorization": f"Bearer {await served.token('api')}"}
    url = f"ws://127.0.0.1:{served.port}/ws"
    async with connect(url, additional_headers=headers, proxy=None) as socket:
        await service_of(box).tokens.revoke("api")
        hello = {"client": "c", "host": "h", "pid": 1, "link": 0, "room": "", "environ": {}}
        await socket.send(json.dumps(hello | {"protocol": codec.PROTOCOL}))
        assert "revoked" in json.loads(await socket.recv())["error"]["text"]


def a_send(secret):
    """Returns the head and the body of a request to `/mcp`."""
    call = {"name": "morse_send", "arguments": {"to": "operator", "body": "late"}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    head = (
        f"POST /mcp HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {secret}\r\n"
        "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n"
        f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode(), body.encode()


async def test_a_body_that_comes_after_a_revocation_is_refused(served, box):
    head, body = a_send(await served.token("api"))
    reader, writer = await asyncio.open_connection("127.0.0.1", served.port)
    writer.write(head)
    assert b" 100 " in await reader.readuntil(b"\r\n\r\n")  # so it has been signed in
    await service_of(box).tokens.revoke("api")
    writer.write(body)
    assert b" 401 " in await reader.readline()
    writer.close()
    assert "late" not in bodies(await box.history())


@pytest.mark.parametrize("sent", ["nothing", "half a head", "no body", "half a second head"])
async def test_every_read_has_a_deadline(served, monkeypatch, sent):
    monkeypatch.setattr(deadlines, "SILENCE_SECONDS", 0.2)
    head, _ = a_send(await served.token("api"))
    reader, writer = await asyncio.open_connection("127.0.0.1", served.port)
    if sent == "half a second head":
        writer.write(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n")
        await reader.readuntil(b"ok\n")
    writer.write({"nothing": b"", "no body": head}.get(sent, head[:40]))
    assert (b" 408 " in await reader.read()) == (sent == "no body")
    writer.close()


async def test_a_reset_leaves_no_text_in_stored_answers_and_no_expired_token(served, box, clock):
    await served.token("brief", seconds=5)
    async with served.mailbox(await served.token("api")) as theirs:
        await theirs.acting_as().add_task("a private word")
    clock.advance(5)
    await reset(box)
    results, names = await database_of(box).run(
        lambda tx: (tx.column("SELECT result FROM requests"), tx.column("SELECT name FROM tokens"))
    )
    assert (set(results), names) == ({""}, ["api"])


async def test_a_bug_is_the_servers_and_is_logged_without_its_text(served, monkeypatch, caplog):
    async def broken(self):
        raise KeyError(" ".join(["a", "private", "word"]))

    monkeypatch.setattr(DirectQueries, "rooms", broken)
    async with served.mailbox(await served.token("api")) as theirs:
        with caplog.at_level(logging.ERROR), pytest.raises(MorseError, match="bug in morse") as got:
            await service_of(theirs).queries.rooms()
    assert "queries.rooms failed with KeyError" in caplog.text
    assert "in broken" in caplog.text
    assert "a private word" not in caplog.text + str(got.value)
