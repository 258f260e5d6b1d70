from tests.soak.checker import Got, Told, check
from tests.soak.storm import failures, soak


def test_a_short_soak(room):
    figures = soak(room, servers=4, messages=1500, kills=6)
    assert failures(figures) == {}
    assert figures["messages"] > 1400
    assert min(figures[harm] for harm in ("sigkills", "sigstops", "cancels", "closed_pipes")) > 0


def test_the_checker_sees_each_kind_of_fault():
    outcomes = {"lost": "filed", "twice": "filed", "early": "filed", "refused": "refused"}
    told = [Told(body, ("web",), outcome) for body, outcome in outcomes.items()]
    arrivals = [(2, "twice"), (3, "twice"), (1, "early"), (4, "refused")]
    got = [Got("web", number, body, flagged=False, in_turn=True) for number, body in arrivals]
    assert set(check(told, got).values()) == {1}
