"""The five promises hold under any order of events, and the machine notices when one does not."""

import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from morse_core.rules import attention, tasks
from morse_core.store.attention import counters, notices
from morse_core.store.mail import handovers
from morse_core.store.work import board, offers
from morse_core.store.work import tasks as task_store
from morse_core.system.clock import Moment
from tests.model.machine import RoomMachine
from tests.model.task_machine import TaskMachine


@pytest.fixture
def new_store(via, tmp_path, request):
    if via == "postgres":
        return request.getfixturevalue("cluster").new_database
    return lambda: Path(tempfile.mkdtemp(dir=tmp_path), "db")


def explore(new_store, runs, machine=RoomMachine, steps=50):
    run_state_machine_as_test(
        seed(1)(lambda: machine(new_store())),
        settings=settings(
            max_examples=runs,
            stateful_step_count=steps,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )


on_each_engine = pytest.mark.parametrize("via", ["local", "postgres"])


@on_each_engine
def test_the_promises_hold(new_store):
    explore(new_store, int(os.environ.get("MODEL_RUNS", "40")))


@on_each_engine
def test_the_promises_of_tasks_hold(new_store):
    explore(new_store, int(os.environ.get("MODEL_RUNS", "20")), TaskMachine, steps=25)


def after(original, then):
    def broken(tx, *arguments, **options):
        result = original(tx, *arguments, **options)
        return then(tx, result)

    return broken


def then_run(original, sql):
    return after(original, lambda tx, result: (tx.execute(sql), result)[1])


def unflagged(tx, *arguments, give_back=handovers.give_back):
    give_back(tx, *arguments)
    tx.execute("UPDATE deliveries SET redelivered = 0, announced = 1 WHERE redelivered")


def always_arrived(tx, agent, *, arrived, settle_wake=handovers.settle_wake):
    settle_wake(tx, agent, arrived=True)


BREAKAGES = {
    "mail is dropped": (handovers, "take", after(handovers.take, lambda tx, mail: mail[:1])),
    "lost mail stays read": (handovers, "give_back", lambda *arguments: None),
    "a lost wake keeps its mail": (handovers, "settle_wake", always_arrived),
    "a repeat is not flagged": (handovers, "give_back", unflagged),
    "order is lost": (handovers, "take", after(handovers.take, lambda tx, mail: mail[::-1])),
    "inlining reads": (
        notices,
        "notice",
        then_run(notices.notice, "UPDATE deliveries SET read_at = 1 WHERE inlined"),
    ),
    "a seventh notice": (attention, "CEILING", 7),
    "a short window": (attention, "WINDOW", 25.0),
    "a hold never ends": (Moment, "since", lambda now, then: 0),
    "conversation is held": (attention, "is_conversation", lambda **facts: False),
    "a notice is not counted": (counters, "count", lambda *arguments: None),
}


@pytest.mark.slow
@pytest.mark.parametrize("breakage", BREAKAGES)
def test_breaking_a_rule_is_caught(breakage, new_store, monkeypatch):
    monkeypatch.setattr(*BREAKAGES[breakage])
    with pytest.raises(AssertionError):
        explore(new_store, 300)


def stealing(move, task, actor, refusal=tasks.refusal):
    return None if (move, task.state) == ("take", "taken") else refusal(move, task, actor)


def mailing_all(tx, task_ids, actor, *, to_actor):
    for task in board.among(tx, actor["room_id"], task_ids):
        for agent in filter(board.taker_test(task.to), board.possible_takers(tx, actor["room_id"])):
            if to_actor or agent["id"] != actor["id"]:
                offers._mail(tx, [task.id], actor, agent)


def opening_early(tx, me, task_id, open_followers=task_store._open_followers):
    tx.execute("DELETE FROM task_waits WHERE blocker_id <> :task", task=task_id)
    open_followers(tx, me, task_id)


TASK_BREAKAGES = {
    "a second owner": (tasks, "refusal", stealing),
    "a herd is mailed": (offers, "offer", mailing_all),
    "nobody is mailed": (offers, "offer", lambda *arguments, **options: None),
    "a task opens early": (task_store, "_open_followers", opening_early),
}


@pytest.mark.slow
@pytest.mark.parametrize("breakage", TASK_BREAKAGES)
def test_breaking_a_rule_of_tasks_is_caught(breakage, new_store, monkeypatch):
    monkeypatch.setattr(*TASK_BREAKAGES[breakage])
    with pytest.raises(AssertionError):
        explore(new_store, 300, TaskMachine, steps=25)
