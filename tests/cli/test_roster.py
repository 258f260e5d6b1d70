"""The roster and the counters, as `morse status` and `morse roster` show them."""

import re
from types import SimpleNamespace

import pytest

from morse_core.types.agents import Agent, Usage
from morse_tui import formatting, roster_text
from tests.cli.test_commands import on_a_terminal


def agent(name="api", **fields):
    return Agent(name=name, presence="busy", status="working", **fields)


def test_names_sort_as_a_person_would():
    names = ["2fa", "10x", "agent", "agent1", "Agent2", "agent10", "agent10b", "api", "w²"]
    assert sorted(names[1::2] + names[::2], key=formatting.natural_key) == names


def test_a_row_has_one_figure_in_each_cell():
    usage = Usage(input=12_000, cached=100_000, output=3_000, context=50_000, window=200_000)
    row = roster_text.cells(agent(tasks=(12, 13, 14), usage=usage, notices=4))
    assert row == ("api", "idle", "#12 +2", "", "25%", "115k", "4/6")
    assert roster_text.cells(agent(notices=3)) == ("api", "idle", "", "", "", "", "")


@pytest.mark.anyio
async def test_each_agent_has_one_row_however_much_there_is_to_say(box, room):
    names = [f"agent{number}" for number in range(1, 13)]
    for name in reversed(names):
        member = await box.join(name, role="backend")
        await member.set_status("working", "a long note " * 20)
    for command, first in (("status", 2), ("roster", 1)):
        _, drawn = on_a_terminal(room, command, COLUMNS="80")
        rows = re.sub(r"\x1b\[[0-9;]*m", "", drawn).splitlines()[first:]
        assert [row.split()[0] for row in rows] == names
        assert {(len(row), row[-1], row.index("a long")) for row in rows} == {
            (80, "…", rows[0].index("a long"))
        }
    _, drawn = on_a_terminal(room, "roster", "--long", COLUMNS="80")
    assert (drawn.count("backend"), "…" in drawn) == (12, False)
    assert room.run("roster").stdout.count("backend") == 12


@pytest.mark.anyio
async def test_status_names_only_the_reasons_that_occurred(api, web, room):
    assert "Mail" not in room.run("status").stdout
    await api.send("web", "hello")
    assert "Mail: 0 of 1 kept quiet.\n" in room.run("status").stdout
    await api.send("web", "hello")
    assert "Mail: 1 of 2 kept quiet (1 repeated).\n" in room.run("status").stdout


@pytest.mark.parametrize(
    ("subject", "body", "is_shown"),
    [
        ("Cart is ready", "Cart is ready", False),
        ("Cart is ready.", "\ncart  is\nready, and tested", False),
        ("Cart is rea…", "Cart is ready", False),
        ("Fix (a)", "Fix (a) first", False),
        ("Cart", "Carts are ready", True),
        ("Cart is ready", "The cart is ready", True),
        ("Cart is ready to land", "Cart is ready", True),
        ("...", "Cart", True),
    ],
)
def test_a_subject_that_only_repeats_the_start_of_the_body_is_left_out(subject, body, is_shown):
    shown = formatting.telling_subject(SimpleNamespace(subject=subject, body=body))
    assert shown == (subject if is_shown else "")


def test_the_log_leaves_such_a_subject_out_and_json_keeps_it(room):
    room.run("send", "operator", "Cart is ready", "--subject", "Cart", agent="api")
    assert "subject" not in room.run("log").stdout
    assert room.json("log")["messages"][-1]["subject"] == "Cart"
