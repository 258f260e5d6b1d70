"""The hot queries do the same work however long the history is."""

import asyncio
import re

import pytest

from benchmarks.fill import fill
from morse_core import Mailbox
from morse_core.types.log import Filter, IdRange
from tests.support import database_of, service_of

HISTORY = r"(messages|deliveries|m|d|later)\b"


async def ordinary_use(box):
    first, second = await box.join("agent0"), await box.join("agent1")
    await first.send("agent1", "hello"), await first.send("agent1", "hello")
    await service_of(box).turns("agent1").end()
    thread = (await first.ask("skill:test", "ready?", timeout=0)).thread_id
    await second.wait(timeout=5), await second.inbox(), await second.reply(thread, "yes")
    await first.wait_for_reply(thread, timeout=5), await first.send("*", "done")
    await first.receipts(), await first.set_status("done"), await box.thread(thread)
    await box.roster(), await box.counters(), await box.history(limit=5)
    view = service_of(box).queries
    await view.overview(), await view.rooms()
    for chosen in (
        Filter(agent="agent1"),
        Filter(kind="broadcast"),
        Filter(verdict="duplicate"),
        Filter(agent="agent1", unread=True),
    ):
        await view.entries(chosen, IdRange(3))
    await first.leave()


async def observe(path):
    """The plan of each statement of ordinary use, and how many steps SQLite took over them all."""
    statements, steps = [], []

    def watch(tx):
        tx.connection.set_trace_callback(statements.append)
        tx.connection.set_progress_handler(lambda: steps.append(1), 10)

    def explain(tx):
        tx.connection.set_progress_handler(None, 0)
        queries = {sql for sql in statements if re.match("SELECT|UPDATE|DELETE", sql)}
        return {sql: [row[3] for row in tx.rows(f"EXPLAIN QUERY PLAN {sql}")] for sql in queries}

    async with Mailbox("shop", path=path, environ={}) as box:
        await database_of(box).run(watch)
        await ordinary_use(box)
        return await database_of(box).run(explain), len(steps)


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    def of(messages):
        path = tmp_path_factory.mktemp("plans") / "mailbox.db"
        fill(path, room="shop", messages=messages, agents=5)
        return asyncio.run(observe(path))

    return of(200), of(20_000)


def test_no_hot_query_scans_the_history(observed):
    _, (plans, _) = observed
    assert len(plans) > 50
    scans = {sql: step for sql in plans for step in plans[sql] if re.match(f"SCAN {HISTORY}", step)}
    assert scans == {}


def test_a_hundred_times_the_history_takes_no_more_steps(observed):
    (_, short), (_, long) = observed
    assert long < short * 1.2
