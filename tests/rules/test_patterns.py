"""Which files a task's patterns hold, and what finding that out may cost."""

import random

import pathspec
import pytest

from morse_core import limits
from morse_core.rules.patterns import Matcher


def steps(patterns, paths):
    matcher = Matcher(paths)
    matcher.held(patterns)
    return matcher.steps.total()


@pytest.mark.parametrize(
    ("patterns", "path", "is_held"),
    [
        (["src/"], "src/deep/a.py", True),
        (["src/"], "src", False),
        (["*.py"], "src/a.py", True),
        (["[ab].py"], "b.py", True),
        (["src/**/a?.py"], "src/x/y/a1.py", True),
        (["/a.py"], "src/a.py", False),
        (["src/*", "!src/a.py"], "src/a.py", False),
        (["docs/"], "src/a.py", False),
        (["!src/"], "src/a.py", False),
        (["app/[sku]/**"], "app/[sku]/page.tsx", True),
        (["app/[sku]/*.tsx"], "app/[sku]/page.tsx", True),
        (["app/\\[sku\\]/"], "app/[sku]/page.tsx", True),
        (["app/", "!app/[[...z-a]]/"], "app/[[...z-a]]/page.tsx", False),
        (["app/[sku]/"], "app/[id]/page.tsx", False),
        (["CAFE\u0301/?.PY"], "caf\u00e9/e\u0301.py", True),
    ],
)
def test_what_patterns_hold(patterns, path, is_held):
    assert Matcher([path]).held(patterns) == [path] * is_held


def test_any_files_own_path_holds_it():
    chance = random.Random(1)
    for _ in range(500):
        names = ("".join(chance.choices("[]!^#*?\\-az(&~|", k=chance.randint(1, 7))) for _ in "ab")
        path = "/".join(names)
        assert Matcher([path]).held([path]) == [path]


def test_patterns_mean_what_they_do_in_a_gitignore_file():
    chance, matches = random.Random(1), 0
    parts = ["a", "b", "ab", "*", "**", "?", "a*", "*b", "*.*", "[ab]", "[!a]", "[^a]", "\\a"]
    for _ in range(600):
        pattern = "/".join(chance.choices(parts, k=chance.randint(1, 3)))
        pattern = chance.choice(["", "", "/"]) + pattern + chance.choice(["", "", "/"])
        names = ["a", "b", "ab", "a.b", "a b"]
        paths = {"/".join(chance.choices(names, k=chance.randint(1, 4))) for _ in range(10)}
        expected = sorted(pathspec.GitIgnoreSpec.from_lines([pattern]).match_files(paths))
        if "[!" in pattern or "[^" in pattern:  # unlike git, pathspec lets these match a slash
            same = pattern.replace("[!a]", "b").replace("[^a]", "b")
            expected = sorted(pathspec.GitIgnoreSpec.from_lines([same]).match_files(paths))
        assert Matcher(paths).held([pattern]) == expected, pattern
        matches += len(expected)
    assert matches > 500


@pytest.mark.parametrize(
    ("pattern", "unit"),
    [("*a*a*a*a*a*b", "a"), ("*a" * 200 + "*b", "a"), ("**/a/" * 50 + "b/?", "a/")],
    ids=["stars", "more stars than are accepted", "folders"],
)
def test_ten_times_the_path_takes_about_ten_times_the_steps(pattern, unit):
    short, long = (f"b{unit * size}a" + "/x/b" * (unit != "a") for size in (200, 2000))
    assert Matcher([short, long]).held([pattern]) == []
    assert steps([pattern], [long]) < min(12 * steps([pattern], [short]), limits.MATCHING_STEPS)


def test_patterns_for_other_folders_cost_no_steps():
    patterns = [f"src/part{number}/**/*.py" for number in range(1000)]
    assert steps(patterns, [f"src/cart/{number}.py" for number in range(1000)]) == 0


def test_an_owner_past_the_limit_holds_plain_paths_and_costs_others_nothing(monkeypatch):
    monkeypatch.setattr(limits, "MATCHING_STEPS", 2000)
    matcher = Matcher(["a/" * 1000 + "x", "cart.py", "tax.py"])
    costly = [f"**/{'?/' * number}x/?" for number in range(1, 100)]
    assert matcher.held([*costly, "*.py", "/tax.py"], "api") == ["tax.py"]
    assert matcher.steps["api"] < 4000
    assert matcher.held(["/c*.py", "/t*"], "web") == ["cart.py", "tax.py"]
