"""The MCP server, as a harness meets it."""

import json
import random
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import toon_format
from mcp import Client, StdioServerParameters

from morse_core.api import shapes
from morse_core.config.settings import Settings
from morse_core.harnesses import clients
from morse_core.mcp_server.schemas import TOOLS
from tests.support import MORSE, PATIENCE, ToolError, bodies, eventually

pytestmark = pytest.mark.both_ways


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_sdks_client_with_and_without_the_handshake(room, mode):
    env = room.environment("api", MORSE_FORMAT=None)
    server = StdioServerParameters(command=MORSE[0], args=[*MORSE[1:], "mcp"], env=env)
    progress = []

    async def on_progress(seconds, total, message):
        progress.append(seconds)
        room.start("send", "api", "wake up")

    async with Client(server, mode=mode) as client:
        assert (client.protocol_version >= "2026") == (mode == "auto")
        assert "acknowledgements" in client.instructions
        assert [tool.name for tool in (await client.list_tools()).tools] == list(TOOLS)
        result = await client.call_tool("morse_wait", {}, progress_callback=on_progress)
        mistake = await client.call_tool("morse_send", {"to": "nobody", "body": "hi"})
    assert result.structured_content is None
    assert toon_format.decode(result.content[0].text)["messages"][0]["body"] == "wake up"
    assert progress
    assert mistake.is_error


def test_six_processes_converge_on_done(room):
    names = [f"agent{number}" for number in range(6)]

    def work(number, agent):
        """Asks the next agent round the ring, and answers the one before, until all are done."""
        agent("status", status="working")
        result = agent("ask", to=names[(number + 1) % 6], body=f"double {number}?")
        thread, answer, owes = result["thread_id"], None, True
        while True:
            answer = answer or result.get("reply", {}).get("body")
            for question in result.get("inbox", result.get("messages", [])):
                doubled = 2 * int(question["body"][7])
                agent("reply", thread_id=question["thread_id"], body=doubled)
                owes = False
            if answer and not owes:
                agent("status", status="done")
                return int(answer)
            result = agent("wait") if answer else agent("wait", thread_id=thread)

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6), room.join(*names))) == [0, 2, 4, 6, 8, 10]
    status, books = room.json("status"), room.json("counters")
    assert (status["converged"], status["still_working"], status["stalls"]) == (True, [], [])
    assert books["deliveries"] == books["conversation"] + books["pulled"] == 12


def test_mistakes_say_how_to_recover_and_file_nothing(room):
    api, web = room.join("api", "web")
    mistakes = [
        ("send", {"to": "web", "text": "hi"}, "Unknown argument 'text'. morse_send takes to, body"),
        ("send", {"to": "web"}, "Missing argument 'body'"),
        ("send", {"to": "web", "body": " \n"}, "empty"),
        ("send", {"to": [], "body": "hi"}, "no recipient"),
        ("send", {"to": "[web", "body": "hi"}, "as a list"),
        ("send", {"to": "web", "body": {"a": 1}}, "must be text"),
        ("send", {"to": "web", "body": "hi", "thread_id": "t999"}, "no thread 't999'"),
        ("send", {"to": "web", "body": "hi", "reply_to": 10**30}, "limit"),
        ("send", {"to": "web", "body": "a\ud800"}, "lone surrogate"),
        ("send", {"to": "w\ud800", "body": "hi"}, "lone surrogate"),
        ("ask", {"to": "api", "body": "hi"}, "yourself"),
        ("ask", {"to": "web", "body": "hi", "timeout_seconds": -1}, "0 or more"),
        ("wait", {"timeout_seconds": "soon"}, "must be a number"),
        ("wait", {"thread_id": "nonsense"}, "no thread"),
        ("status", {"status": "asleep"}, "idle, working, blocked, done"),
        ("receipts", {"ids": [999]}, "no message 999"),
        ("history", {"limit": 1.5}, "whole number"),
        ("mute", {"minutes": 5}, "sender, a thread"),
        ("shout", {}, "no tool"),
    ]
    for tool, arguments, remedy in mistakes:
        with pytest.raises(ToolError, match=remedy):
            api(tool, **arguments)
    assert room.json("counters")["deliveries"] == 0
    sent = api("send", to="web", body="a\0b", subject=None, thread_id="", reply_to=0)["sent"]
    assert bodies(web("wait", timeout_seconds="5")["messages"]) == ["a\0b"]
    assert api("receipts", ids=str(sent["id"]))["receipts"][0]["state"] == "read"


def test_identity_comes_from_the_environment_or_from_register(room):
    fixed = room.spawn("api", MORSE_ROLE="backend", MORSE_SKILLS="sql, http").greet("claude-code")
    free, twin = room.spawn(None).greet(), room.spawn(None).greet()
    with pytest.raises(ToolError, match="morse_register"):
        free("inbox")
    answer = fixed("register", name="other")
    assert (answer["you"], "ignored" in answer["notice"]) == ("api", True)
    (seen,) = free("register", name="web")["roster"]
    assert (seen["role"], seen["skills"]) == ("backend", ["sql", "http"])
    assert room.json("roster")["agents"][0]["harness"] == "claude"
    with pytest.raises(ToolError, match=f"pid {free.process.pid}"):
        twin("register", name="web")
    free.kill()
    assert twin("register", name="web")["you"] == "web"


def test_an_empty_value_keeps_a_profile_and_a_blank_tag_clears_the_skills(room):
    (api,) = room.join("api", MORSE_ROLE="backend", MORSE_SKILLS="sql")
    api("register", role="", skills=[])
    assert [api("roster")["agents"][0][key] for key in ("role", "skills")] == ["backend", ["sql"]]
    api("register", skills=[""])
    assert "skills" not in api("roster")["agents"][0]


def test_each_roster_change_is_told_once(room):
    (api,) = room.join("api")
    (web,) = room.join("web", MORSE_ROLE="frontend")

    def news():
        return {k: v for k, v in api("inbox").items() if k not in ("messages", "count")}

    profile = {"name": "web", "status": "idle", "online": True, "role": "frontend"}
    assert (news(), news()) == ({"arrived": [profile]}, {})
    web("status", status="working", note="checkout")
    assert news() == {"changed": [{"name": "web", "status": "working", "note": "checkout"}]}
    web.start("ask", to="operator", body="may I?")
    room.await_parked("web")
    assert news() == {}
    web.kill()
    departed = {"departed": ["web"], "hint": "web crashed. Its mail is kept."}
    assert (eventually(news), news()) == (departed, {})
    assert room.json("roster")["agents"][1]["status"] == "working"


def test_coaching_comes_once_but_an_open_ask_is_always_explained(room):
    (api,) = room.join("api")
    assert "morse_wait again" in api("wait", timeout_seconds=0)["hint"]
    assert api.start("wait", timeout_seconds=0).text() == '{"messages":[]}'
    assert "may stop" not in api("status", status="done")["hint"]
    for _ in range(2):
        asked = api("ask", to="operator", body="may I?", timeout_seconds=0)
        assert f'morse_wait(thread_id="{asked["thread_id"]}")' in asked["hint"]
        assert (asked["receipt"], asked["presence"]) == ("delivered", "offline")
    api("status", status="working")
    assert "may stop" in api("status", status="done")["hint"]


@pytest.mark.parametrize(("client", "offered_again"), [("claude-code", True), ("opencode", False)])
def test_a_cancel_that_crosses_the_result(room, client, offered_again):
    web = room.spawn("web").greet(client)
    web("register")
    room.run("send", "web", "hello")
    call = web.start("inbox")
    assert "redelivered" not in call.value()["messages"][0]
    web.cancel(call)
    assert [message["redelivered"] for message in web.all_mail()] == [True] * offered_again


def test_a_cancel_that_coincides_with_a_ring_loses_nothing(room):
    api, web = room.join("api", "web")
    dice = random.Random(1)
    for number in range(150):
        park = web.start("wait")
        web("receipts")
        asking = api.start("ask", to="web", body=str(number), timeout_seconds=0)
        wait([park], dice.uniform(0, 0.005))
        web.cancel(park)
        thread = asking.value()["thread_id"]
        assert bodies(web("wait", timeout_seconds=20)["messages"]) == [str(number)]
        web("reply", thread_id=thread, body="ok")
        api("inbox")
    room.await_parked("web", 0)


def test_toon_gives_back_every_character_and_lets_none_act():
    said = ["a\u200eb", "\x7f", "a\x85b\u2028", "\0\u202e", "\\u0000\x9b", "plain"]
    text = shapes.encode({"bodies": said}, "toon")
    assert text.isprintable()
    assert toon_format.decode(text) == {"bodies": said}


def test_a_cancelled_park_takes_no_more_mail(room):
    (web,) = room.join("web")
    park = web.start("wait")
    room.await_parked("web")
    web.cancel(park)
    room.await_parked("web", 0)
    room.run("send", "web", "hello")
    assert bodies(web.all_mail()) == ["hello"]
    assert web.unrequested.empty()


@pytest.mark.parametrize("then", ["nothing", "a later request", "five seconds", "a clean exit"])
def test_a_read_survives_a_kill_only_once_it_is_final(room, then):
    (web,) = room.join("web")
    room.run("send", "web", "hello")
    web("inbox")
    if then == "a later request":
        web("roster")
    elif then == "five seconds":
        eventually(lambda: room.sql("SELECT session_id FROM deliveries") == [(None,)])
    elif then == "a clean exit":
        assert web.hang_up() == 0
    web.kill()
    again = room.json("inbox", agent="web")["messages"]
    assert [message["redelivered"] for message in again] == [True] * (then == "nothing")


@pytest.mark.parametrize("format", ["json", "toon"])
def test_no_result_is_long_enough_for_a_harness_to_cut(room, format):
    decode = json.loads if format == "json" else toon_format.decode
    api, web = room.join("api", "web", MORSE_FORMAT=format)

    def call(agent, tool, **arguments):
        text = agent.start(tool, **arguments).text()
        assert len(text.encode()) <= 32_000
        return decode(text)

    call(api, "register", role="\x01" * 500, description="語" * 2000)
    hard = ['"\n' * 9000, "\x01\u202e" * 9000, "🙂" * 15_000, *(f"{n} " * 600 for n in range(40))]
    for body in hard:
        call(api, "send", to="web", body=body, subject="\x02" * 500)
    received = call(web, "register")["messages"]
    while page := call(web, "inbox")["messages"]:
        received += page
    for message in received:
        part = message
        while part.get("cut"):
            where = {"thread_id": message["thread_id"], "message_id": message["id"]}
            (part,) = call(web, "thread", offset=len(message["body"]), **where)["messages"]
            message["body"] += part["body"]
    assert bodies(received) == hard
    assert call(web, "history", limit=1000)["messages"][-1]["body"] == hard[-1]


def test_a_long_thread_is_read_in_pages(room):
    (api,) = room.join("api")
    said = [f"{number} " * 2000 for number in range(20)]
    thread = api("send", to="operator", body=said[0])["sent"]["thread_id"]
    for body in said[1:]:
        api("reply", thread_id=thread, body=body)
    seen = []
    while "hint" in (page := api("thread", thread_id=thread, offset=len(seen))):
        seen += page["messages"]
        assert f"offset={len(seen)}" in page["hint"]
    assert bodies(seen + page["messages"]) == said


def test_a_script_that_hangs_up_at_once_still_gets_its_answer(room):
    (api,) = room.join("api")
    park, sent = api.start("wait"), api.start("send", to="operator", body="bye")
    assert api.hang_up() == 0
    assert sent.value()["sent"]
    assert park.result(PATIENCE) is None


@pytest.mark.parametrize(
    ("client", "env", "asked", "seconds"),
    [
        (None, {}, None, 50),
        ("claude-code", {}, None, 270),
        ("claude-code", {"MORSE_WAIT_SECONDS": "7"}, None, 7),
        ("claude-code", {}, 5000, 900),
        ("claude-code", {"MORSE_WAIT_MAX": "100"}, None, 100),
        ("codex-mcp-client", {}, 5000, 290),
        ("opencode", {}, 5000, 50),
        ("opencode", {"MORSE_HARNESS": "opencode"}, 5000, 900),
    ],
)
def test_how_long_a_park_lasts(client, env, asked, seconds):
    assert clients.identify(client).park_seconds(asked, Settings(env)) == seconds
