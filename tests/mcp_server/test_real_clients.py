"""What models and harnesses really send, and how their processes really start and end."""

import pytest

from tests.support import ToolError, service_of


def test_a_harnesss_own_argument_and_a_spelled_out_null_are_no_mistake(room):
    api, web = room.join("api", "web")
    api("register", role="null", description="None", skills=["null"], wait_for_previous=True)
    assert web("roster")["agents"][0].keys() == {"name", "status", "online", "presence", "activity"}
    nothing = {"reply_to": "null", "thread_id": " null", "subject": "undefined"}
    api("send", to=["web"], body="null", wait_for_previous=False, **nothing)
    (message,) = web("wait", thread_id="null", timeout_seconds="null")["messages"]
    assert (message["body"], "subject" in message) == ("null", False)
    assert [found["body"] for found in web("history", query="null")["messages"]] == ["null"]
    with pytest.raises(ToolError, match="Unknown argument 'wait_for'"):
        api("inbox", wait_for=True)


def test_a_second_server_under_a_fixed_name_gets_a_remedy_that_works(room):
    room.join("api")
    second = room.spawn("api").greet()
    with pytest.raises(ToolError, match=r"pid \d+.*leave morse to your parent") as raised:
        second("inbox")
    assert "Use another name" not in str(raised.value)
    room.sql("UPDATE sessions SET host = 'devbox pid:[1]'")
    with pytest.raises(
        ToolError, match="another container or machine, on the host devbox"
    ) as raised:
        second("inbox")
    assert "pid" not in str(raised.value)


@pytest.mark.anyio
async def test_looking_or_leaving_joins_nobody_and_a_new_name_is_told(box, web):
    ghost = service_of(box).act_as("wbe")
    (
        await ghost.receipts(None),
        await ghost.refresh(),
        await ghost.unread_from(),
        await ghost.leave(),
    )
    assert ([agent.name for agent in await box.roster()], ghost.standing.joined_as_new) == (
        ["web"],
        None,
    )
    await ghost.send(["web"], "hello")
    assert ghost.standing.joined_as_new.endswith("has joined it. Did you mean 'web'?")


@pytest.mark.both_ways
def test_an_agent_whose_harness_is_killed_has_died_and_one_that_hangs_up_has_left(room):
    (web,) = room.join("web")
    room.command, morse = (
        ["sh", "-c", 'exec 3<&0; "$@" <&3 & wait', "sh", *room.command],
        room.command,
    )
    (api,) = room.join("api")
    room.command = morse
    for agent in (api, web):
        agent("status", status="working")
    api.process.kill(), api.process.wait()  # a real harness's pipes close only as it ends
    api.kill(), web.hang_up()
    assert [stall["id"] for stall in room.json("status")["stalls"]] == ["died:api"]
