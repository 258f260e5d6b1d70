import pytest

from tests.soak.race import failures, race
from tests.soak.race_checker import Event, check


@pytest.mark.slow
def test_a_short_race(room):
    figures = race(room, racers=4, tasks=80, kills=6)
    assert failures(figures) == {}
    assert min(figures[name] for name in ("killed", "refused", "dropping", "dependencies")) > 0


@pytest.mark.parametrize(
    ("journal", "fault"),
    [
        ("a took 1, a resumed 1, a dropping 1, b took 1, b finishing 1, a took 2", None),
        ("a took 1, b took 1, b finishing 1, a took 2", "two_owners"),
        ("a took 1, b resumed 1, b finishing 1, a took 2", "two_owners"),
        ("a took 1, b took 2, a finishing 1", "opened_early"),
        ("a took 1, a finishing 1, b took 2, a resumed 1, a finishing 1", "opened_early"),
        ("a took 1, a finishing 1, a finished 1, b took 1, b finishing 1", "done_twice"),
        ("a took 1", "lost"),
    ],
)
def test_the_checker_sees_each_kind_of_fault(journal, fault):
    lines = map(str.split, f"{journal}, a finishing 2".split(","))
    events = [Event(agent, what, int(task)) for agent, what, task in lines]
    found = check({1: [], 2: [1]}, events, done={1, 2})
    assert [name for name, count in found.items() if count] == ([fault] if fault else [])
