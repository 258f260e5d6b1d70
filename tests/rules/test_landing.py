import random

import pytest

from morse_core.rules.landing import beneath, closures, merges


def closure_of(needs):
    return closures({key: set(others) for key, others in needs.items()})


@pytest.mark.parametrize(
    ("needs", "groups"),
    [
        ({}, []),
        ({"a": "", "b": ""}, ["a", "b"]),
        ({"a": "", "b": "a", "c": "b"}, ["abc"]),
        ({"a": "", "b": "", "c": "a"}, ["ac", "b"]),
        ({"a": "", "b": "a", "c": "a"}, ["ab", "ac"]),
        ({"a": "b", "b": ""}, ["ba"]),
        ({"a": "b", "b": "a"}, ["ab"]),
    ],
)
def test_work_lands_oldest_first_and_with_what_it_needs(needs, groups):
    assert ["".join(group) for group in merges(list(needs), closure_of(needs))] == groups


def test_pieces_that_need_each_other_cannot_land_apart():
    assert beneath(list("abc"), closure_of({"a": "", "b": "ac", "c": "b"})) == ["a"]


@pytest.mark.parametrize("seed", range(20))
def test_every_piece_is_in_a_group_that_has_all_it_needs(seed):
    dice, keys = random.Random(seed), range(9)
    closure = closure_of({key: dice.sample(keys, dice.choice([0, 1, 1, 2])) for key in keys})
    groups = merges(keys, closure)
    assert {key for group in groups for key in group} == set(keys)
    for group in groups:
        rest = beneath(group, closure)
        assert all(closure[key] <= set(group) for key in group)
        assert all(closure[key] <= set(rest) for key in rest)
        assert len(rest) < len(group)
