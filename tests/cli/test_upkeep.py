"""Export, prune and the audit."""

import json

import pytest
from markdown_it import MarkdownIt

from morse_core.service import procedures
from tests.support import bodies, service_of

DAY = 86400


async def prune(box, **options):
    return await procedures.carry_out(
        service_of(box), await service_of(box).maintenance.plan_prune(30 * DAY, **options)
    )


@pytest.mark.anyio
@pytest.mark.both_ways
async def test_prune_keeps_what_is_still_needed_and_the_counters(box, api, web, clock):
    await api.send("web", "old and read")
    answered = await api.post_question("web", "old and answered")
    await web.reply(answered.thread_id, "old answer")
    await api.post_question("web", "open ask")
    revived = await api.send("web", "start of a live thread")
    await api.reply(revived.thread_id, "old middle")
    for member in (web, api, web, api):
        await member.inbox()
    await api.send("web", "unread")
    clock.advance(31 * DAY)
    await web.reply(revived.thread_id, "recent")
    before = await box.counters()
    assert (await prune(box, retire=False))[0] == 6
    assert bodies(await box.history()) == ["open ask", "start of a live thread", "unread", "recent"]
    assert await box.history(query="old") == []
    assert (await box.counters(), await service_of(box).maintenance.audit()) == (before, [])
    assert bodies(await web.inbox()) == ["unread"]


@pytest.mark.anyio
async def test_prune_gives_the_space_back(box, api, web, clock):
    for number in range(8):
        await api.send("web", " ".join(f"w{number}x{word}" for word in range(50_000)))
    while await web.inbox():
        pass
    clock.advance(31 * DAY)
    assert (await prune(box, retire=False))[1] > 4_000_000
    assert box.path.stat().st_size < 300_000


@pytest.mark.anyio
@pytest.mark.both_ways
async def test_only_the_long_gone_with_no_mail_of_their_own_are_retired(box, api, clock):
    for name in ("gone", "owed"):
        await (await box.join(name, role="tester")).leave()
    await api.send("owed", "for you"), await api.send("*", "for everyone")
    clock.advance(31 * DAY)
    await (await box.join("recent")).leave()
    await prune(box, retire=True)
    assert (await api.send("*", "hello")).to == ("owed", "recent")
    await box.join("gone")
    assert (await box.roster())[1].role == "tester"


@pytest.mark.anyio
@pytest.mark.both_ways
async def test_the_audit_finds_counters_that_do_not_balance(box, api, web, room):
    await api.send("web", "hello")
    room.sql("UPDATE tallies SET total = 5 WHERE name = 'pending'")
    (problem,) = await service_of(box).maintenance.audit()
    assert "'pending' for web in shop is 5, but the deliveries show 1" in problem


@pytest.mark.both_ways
def test_prune_says_what_would_go_and_leaves_a_parked_agent_working(room):
    (web,) = room.join("web")
    park = web.start("wait")
    room.await_parked("web")
    assert "Would delete 1 message" in room.run("prune", "--older-than", "0s", "--dry-run").stdout
    assert "--force" in room.error("prune", "--older-than", "0s")
    assert room.json("prune", "--older-than", "0s", "--force")["messages"] == 1
    room.run("send", "web", "still there?")
    assert bodies(park.value()["messages"]) == ["still there?"]


@pytest.mark.both_ways
def test_export_gives_whole_bodies_with_receipts(room):
    room.run("register", agent="web")
    long = "línea\n" * 20_000
    thread = room.json("send", "web", "-", stdin=long)["sent"]["thread_id"]
    room.run("reply", thread, "got it", agent="web")
    joined, first, second = map(json.loads, room.run("export").stdout.splitlines())
    assert (joined["kind"], first["body"], second["to"]) == ("system", long, ["operator"])
    assert [first["receipts"][0]["state"], second["receipts"][0]["verdict"]] == [
        "replied",
        "offline",
    ]
    assert len(room.run("export", "--thread", thread).stdout.splitlines()) == 2
    assert "no thread" in room.error("export", "--thread", "t99")


def test_export_does_not_record_as_read_what_a_dead_server_never_confirmed(room):
    (web,) = room.join("web")
    room.run("send", "web", "hello")
    web("inbox"), web.kill()
    _, sent, _ = map(json.loads, room.run("export", "-o", "-").stdout.splitlines())
    assert sent["receipts"][0]["state"] == "delivered"


def test_exported_markdown_cannot_be_broken_out_of(room):
    trick = "````\n# Heading <script>x</script> [link](https://example.com)"
    room.run("send", "operator", trick, "--subject", "`` <b>x</b>", agent="api")
    assert room.run("export", "-o", "room.MD").returncode == 0
    html = MarkdownIt().render((room.folder / "room.MD").read_text())
    assert "&lt;script&gt;" in html
    assert not any(tag in html for tag in ("<script", "<a ", "<b>", "<h1>Heading"))
    assert "exists" in room.error("export", "-o", "room.MD")
