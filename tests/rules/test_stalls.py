"""What in a room needs a person."""

import pytest

from morse_core.rules import stalls
from morse_core.rules.files import Collision
from morse_core.rules.stalls import Condition, Flood, Loop, OpenAsk, Pile, StuckTask
from morse_core.types.agents import Agent

NOW = 1000.0


def agent(name="a", presence="busy", status="idle", **fields):
    return Agent(name=name, presence=presence, status=status, **fields)


def ask(asker, asked, age):
    return OpenAsk(f"t{ord(asker)}", asker, asked, NOW - age, is_read=False)


def found(roster, departure=None, problem_age=0, **facts):
    conditions = {
        a.name: Condition(a.status, 0, departure, NOW - problem_age, None) for a in roster
    }
    empty = dict.fromkeys(("asks", "loops", "piles", "floods", "tasks", "collisions"), ())
    return stalls.find(stalls.Facts(roster, conditions, **empty | facts), NOW)


A, B = agent("a"), agent("b")
AWAY = agent(presence="offline", status="working")
WAITING = agent(awaiting=("b",))
OPEN = StuckTask(5, "Fix", NOW - 600, takers=["a"])
CASES = {
    "a quiet room": ([A, B], {}, None),
    "a brief prompt": ([agent(problem="permission")], {"problem_age": 14}, None),
    "a long prompt": (
        [agent(problem="permission")],
        {"problem_age": 15},
        "a waits at a permission prompt",
    ),
    "an error": ([agent(problem="error")], {}, "a ended its turn on an error"),
    "blocked": ([agent(status="blocked", note="no\nkey")], {}, "a is blocked: no⏎key"),
    "died": ([AWAY], {}, "a died while working"),
    "died with a task and no hooks, once": (
        [agent(presence="offline", status="working", tasks=(5,))],
        {"tasks": [StuckTask(5, "Fix", 0, "a")]},
        "task 5 is taken by a, who is offline: Fix",
    ),
    "went quiet": ([AWAY], {"departure": "went quiet"}, "a went quiet while working"),
    "left": ([AWAY], {"departure": "left"}, None),
    "a fresh ask": ([A, B], {"asks": [ask("a", "b", 299)]}, None),
    "an old ask": ([A, B], {"asks": [ask("a", "b", 300)]}, "a → b (asked 5 min ago; unread)"),
    "asked offline": ([A, agent("b", "offline")], {"asks": [ask("a", "b", 0)]}, "a → b (offline)"),
    "asked retired": ([WAITING], {"asks": [ask("a", "b", 0)]}, "a → b (retired)"),
    "retired, not awaited": ([A], {"asks": [ask("a", "b", 900)]}, None),
    "a chain, once": (
        [WAITING, agent("b", awaiting=("c",)), agent("c", "offline")],
        {"asks": [ask("a", "b", 900), ask("b", "c", 900)]},
        "a → b → c (offline)",
    ),
    "a cycle, once": (
        [WAITING, agent("b", awaiting=("a",))],
        {"asks": [ask("a", "b", 900), ask("b", "a", 900)]},
        "a → b → a: each waits on the next",
    ),
    "a loop": (
        [A, B],
        {"loops": [Loop(("a", "b"), 0)]},
        "a and b keep asking each other (at least 30 questions in 5 min)",
    ),
    "a pile": (
        [agent(unread=12)],
        {"piles": [Pile("a", 10, NOW - 120)]},
        "a has 12 unread messages, the oldest for 2 min",
    ),
    "a small pile": ([A], {"piles": [Pile("a", 9, 0)]}, None),
    "a fresh pile": ([A], {"piles": [Pile("a", 10, NOW - 119)]}, None),
    "a flood": (
        [A],
        {"floods": [Flood("a", None, 5, 1)]},
        "a keeps hitting the ceiling (5 messages held)",
    ),
    "a small flood": ([A], {"floods": [Flood("a", None, 4, 1)]}, None),
    "a flood, all done": ([agent(status="done")], {"floods": [Flood("a", None, 5, 1)]}, None),
    "an idle taker": (
        [A],
        {"tasks": [OPEN]},
        "task 5 has been open for 10 min, and a is idle: Fix",
    ),
    "a busy taker": ([agent(status="working")], {"tasks": [OPEN]}, None),
    "no taker": (
        [B],
        {"tasks": [OPEN]},
        "task 5 has been open for 10 min, and nobody online may take it: Fix",
    ),
    "an owner online": ([A], {"tasks": [StuckTask(5, "Fix", 0, "a")]}, None),
    "an owner gone": (
        [B],
        {"tasks": [StuckTask(5, "Fix", 0, "a")]},
        "task 5 is taken by a, who is offline: Fix",
    ),
    "a stranded task": (
        [A],
        {"tasks": [StuckTask(5, "Fix", 0, cancelled=4)]},
        "task 5 waits on task 4, which was cancelled: Fix",
    ),
    "a collision": (
        [A, B],
        {"collisions": [Collision(("a", "b"), ["x", "y"], 0)]},
        "a and b collided on x and 1 other file",
    ),
}


@pytest.mark.parametrize(("roster", "facts", "text"), CASES.values(), ids=CASES)
def test_what_is_a_stall(roster, facts, text):
    assert [stall.text for stall in found(roster, **facts)] == ([text] if text else [])


def test_the_most_urgent_stall_comes_first():
    roster = [AWAY, agent("b", problem="error")]
    every = found(roster, loops=[Loop(("a", "b"), 0)], tasks=[StuckTask(5, "Fix", 0, cancelled=4)])
    assert [stall.kind for stall in every] == ["error", "died", "task", "loop"]


@pytest.mark.parametrize(
    ("roster", "expected"),
    [
        ([], False),
        ([agent(status="done"), B], False),
        ([agent(status="done"), agent("operator", is_operator=True)], True),
    ],
)
def test_all_are_done_counts_only_agents(roster, expected):
    assert stalls.all_are_done(roster) is expected


@pytest.mark.parametrize(
    ("asks", "age", "expected"), [(30, 300, True), (29, 0, False), (30, 301, False)]
)
def test_a_loop_is_thirty_asks_in_five_minutes(asks, age, expected):
    assert stalls.is_loop([NOW - age] * asks, NOW) is expected
