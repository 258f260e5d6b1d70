"""The roster and the counters, as `morse status` and `morse roster` show them."""

from morse_core.types.agents import Agent, Usage
from morse_tui import formatting, roster_text


def agent(name="api", **fields):
    return Agent(name=name, presence="busy", status="working", **fields)


def test_names_sort_as_a_person_would():
    names = ["2fa", "10x", "agent", "agent1", "Agent2", "agent10", "agent10b", "api", "w²"]
    assert sorted(names[::-1], key=formatting.natural_key) == names


def test_a_row_has_one_figure_in_each_cell():
    usage = Usage(input=12_000, cached=100_000, output=3_000, context=50_000, window=200_000)
    row = roster_text.cells(agent(tasks=(12, 13, 14), usage=usage, notices=4))
    assert row == ("api", "idle", "#12 +2", "", "25%", "115k", "4/6")
    assert roster_text.cells(agent(notices=3)) == ("api", "idle", "", "", "", "", "")
