import pytest

from tests.soak import network
from tests.soak.checker import Got, Told, check, leaders
from tests.soak.storm import failures, soak


@pytest.mark.slow
def test_a_short_soak(room):
    figures = soak(room, servers=4, messages=1500, kills=6, stops=3, burst=3)
    assert failures(figures) == {}
    assert figures["messages"] > 1400
    assert min(figures[harm] for harm in ("sigkills", "sigstops", "cancels", "closed_pipes")) > 0
    assert min(figures[name] for name in ("kept_for_the_stopped", "tasks", "dependencies")) > 0


@pytest.mark.slow
def test_a_short_soak_through_a_server(room):
    figures = network.soak(room, servers=4, messages=1500, kills=4, stops=3, burst=3, host_kills=1)
    assert network.failures(figures) == {}
    assert min(figures[harm] for harm in ("host_kills", "cuts", "stalls", "half_closes")) > 0


def test_the_checker_sees_each_kind_of_fault():
    outcomes = {"lost": "filed", "twice": "filed", "early": "filed", "refused": "refused"}
    told = [Told(body, ("web",), outcome) for body, outcome in outcomes.items()]
    arrivals = [(2, "twice"), (3, "twice"), (1, "early"), (4, "refused")]
    got = [Got("web", number, body, flagged=False, in_turn=True) for number, body in arrivals]
    assert set(check(told, got).values()) == {1}


def test_the_checker_sees_a_second_filing_that_was_folded_into_the_first():
    got = Got("web", 1, "twice", flagged=False, in_turn=True, copies=2)
    assert check([Told("twice", ("web",), "unknown")], [got])["filed_twice"] == 1


@pytest.mark.parametrize(
    ("page", "parked", "left_unread", "is_in_order"),
    [
        ([8, 9, 2, 3], True, 1, True),
        ([8, 9, 2, 3], False, 1, False),
        ([8, 9, 2, 3], True, 0, False),
        ([9, 8, 2, 3], True, 1, False),
        ([8, 9, 3, 2], True, 1, False),
        ([8, 9, 2, 5], True, 1, False),
    ],
)
def test_only_what_ends_a_park_may_pass_a_backlog(page, parked, left_unread, is_in_order):
    leading = page[: leaders(page, parked=parked, left_unread=left_unread)]
    got = [Got("web", n, str(n), False, True, n in leading) for n in [1, *page, 4]]
    assert (check([], got)["out_of_order"] == 0) == is_in_order
