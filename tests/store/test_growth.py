"""The work of one call does not grow with the tasks that wait, or the agents that have left."""

from contextlib import asynccontextmanager

import pytest

from tests.support import database_of

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def watching(box):
    """Yields the distinct statements that SQLite runs, and a mark for every ten of its steps."""
    statements, steps = set(), []

    def watch(tx, trace, progress):
        tx.connection.set_trace_callback(trace)
        tx.connection.set_progress_handler(progress, 10)

    await database_of(box).run(lambda tx: watch(tx, statements.add, lambda: steps.append(1)))
    yield statements, steps
    await database_of(box).run(lambda tx: watch(tx, None, None))


async def test_ten_times_the_followers_take_no_more_statements(box, api, web):
    lead, costs = await box.join("lead"), []
    for followers in (10, 100):
        first = await lead.add_task("first", to="lead")
        for _ in range(followers):
            await lead.add_task("job", after=[first.id])
        async with watching(box) as (statements, steps):
            await box.tasks()
            await lead.finish_task(first.id)
            await lead.reopen_task(first.id, "Once more.")
        costs.append((len(statements), len(steps)))
    (few_statements, few_steps), (many_statements, many_steps) = costs
    assert many_statements <= few_statements + 5
    assert many_steps < 12 * few_steps


async def test_agents_that_have_left_add_no_steps_to_a_visit(box):
    costs = []
    for number in range(100):
        async with watching(box) as (_, steps):
            agent = await box.join(f"agent{number}")
            await agent.set_status("done")
            await agent.leave()
        costs.append(len(steps))
    assert costs[99] < 1.2 * costs[9]
