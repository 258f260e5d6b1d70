"""What a model reads agrees on how to wait, and what a person reads is short and true."""

import json
import re

import pytest

from morse_core import Agent, Answer, Usage, Wake
from morse_core.config.settings import Settings
from morse_core.harnesses import prompt
from morse_core.harnesses.clients import McpClient
from morse_core.mcp_server import dispatch
from morse_core.mcp_server.hints import Hints
from morse_tui import formatting


def agent(**fields):
    return Agent(name="api", presence="busy", status="working", **fields)


def everything_read(woken):
    hints = Hints(is_woken=woken)
    return [
        prompt.text("api", "shop", "operator", woken=woken),
        dispatch.instructions(is_woken=woken),
        *(tool["description"] for tool in dispatch.list_tools(is_woken=woken)["tools"]),
        *hints.answer(Answer(outcome="timeout", thread_id="t1")),
        *hints.wake(Wake(inbox=())),
        *hints.status("done", others_working=True, has_mail=False),
        *hints.status("done", others_working=True, has_mail=True),
        *hints.stopped(),
    ]


def test_a_woken_agent_is_given_no_reason_to_register_park_or_poll():
    text = " ".join([*everything_read(True), prompt.text("a", "b", "c", woken=True, shell=True)])
    calls = re.findall(
        r"(?<!Never park in )(?<!Never park in `)morse[_ ](register|wait|inbox)", text
    )
    assert calls == []
    assert re.findall(r"(?<!Never )(?<!No need to )\b[Pp]ark", text) == []
    assert (
        McpClient().park_seconds(None, Settings({"MORSE_IDLE": "wake", "MORSE_HARNESS": "codex"}))
        > 80
    )


def test_an_agent_that_parks_is_never_told_to_end_its_turn():
    text = " ".join(everything_read(False))
    assert re.findall(r"(?i)\w+ wakes you|end your turn[^ ]", text) == ["Nothing wakes you"]


@pytest.mark.parametrize("woken", [False, True])
def test_the_tools_keep_to_their_budget(woken):
    tools = dispatch.list_tools(is_woken=woken)["tools"]
    definitions = [[tool["name"], tool["description"], tool["inputSchema"]] for tool in tools]
    assert len(json.dumps(definitions, separators=(",", ":"))) <= 4200


def test_a_departure_is_explained_with_the_tasks_that_it_keeps():
    gone = [agent(activity="crashed", tasks=(4, 7)), agent(activity="offline", tasks=(5,))]
    crashed, left = Hints(is_woken=True).departed(gone)
    assert crashed.startswith("api crashed, and keeps task 4, 7")
    assert left.startswith("api left, and keeps task 5")


def test_a_state_says_on_whom_for_how_long_and_why(monkeypatch):
    monkeypatch.setattr(formatting, "age_of", lambda at: 1000 - at)
    assert formatting.state(agent(activity="working", turn_at=280)) == "working 12m"
    assert formatting.state(agent(activity="working", turn_at=990)) == "working"
    assert formatting.state(agent(activity="waiting", waiting_on=("a", "b"))) == "waiting on a, b"
    assert formatting.state_reason(agent(reason="api is blocked: no key")) == "is blocked: no key"
    assert formatting.state_reason(agent(reason="api → db (offline)")) == "api → db (offline)"
    assert formatting.state_reason(agent(problem="permission")) == "needs permission"


@pytest.mark.parametrize(
    ("usage", "context", "tokens"),
    [
        (None, "", ""),
        (Usage(context=48_200), "48.2k", ""),
        (Usage(999_999, 0, cost=0.001), "", "1M in, 0 out, <$0.01"),
        (Usage(1, 2, 3400, 50, 200, 12), "25%", "1 in, 3.4k cached, 2 out, $12.00"),
    ],
)
def test_usage_shows_only_what_was_told(usage, context, tokens):
    assert (formatting.context_used(usage), formatting.tokens_used(usage)) == (context, tokens)
