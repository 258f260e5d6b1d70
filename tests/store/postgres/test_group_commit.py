"""Writes that queue for one room share a commit, and each still has an outcome of its own."""

import asyncio
import threading

import pytest

from morse_core import InputError, Mailbox, StoreError
from morse_core.errors import LockedError
from morse_core.store.engines.postgres import queues
from tests.store.postgres.test_outages import ANSWER_TO_A_WRITE
from tests.store.postgres.traffic import Traffic
from tests.support import PATIENCE, database_of

pytestmark = pytest.mark.anyio


@pytest.fixture
async def proxy(cluster):
    async with Traffic(cluster) as between:
        yield between


@pytest.fixture
async def queued(room, proxy, monkeypatch):
    """Returns a function that starts writes, of which the first waits until all are queued.

    Each adds its number to the table `done`, and then calls its `ending`.
    """
    monkeypatch.setattr(queues, "_GROUP_SECONDS", PATIENCE)

    async def run(*endings, patience=None, meanwhile=None):
        has_begun, may_go_on = threading.Event(), threading.Event()

        def start(number, ending):
            def work(tx):
                tx.lock(), has_begun.set(), may_go_on.wait(PATIENCE)
                tx.execute("INSERT INTO done (number) VALUES (:number)", number=number)
                return ending(tx)

            limit = patience if number == 1 else None
            return asyncio.create_task(engine.run(work, patience=limit, is_change=True))

        writes = [start(*numbered) for numbered in enumerate(endings)]
        await asyncio.to_thread(has_begun.wait, PATIENCE)
        if meanwhile:
            await meanwhile(writes)
        may_go_on.set()
        return await asyncio.gather(*writes, return_exceptions=True)

    async with Mailbox(environ=room.env | {"MORSE_DB": proxy.url_for(room.database)}) as box:
        await (engine := database_of(box)).connect()
        room.sql("CREATE TABLE done (id SERIAL, number BIGINT)")
        yield run


def commit_id(tx):
    return tx.value("SELECT txid_current()")


def done(room):
    return [number for (number,) in room.sql("SELECT number FROM done ORDER BY id")]


async def test_queued_writes_share_commits_in_order(queued, room):
    commits = await queued(*[commit_id] * 40)
    assert (done(room), len(set(commits))) == (list(range(40)), 2)


def refuse(tx):
    raise InputError("no")


@pytest.mark.parametrize(
    ("fail", "error"),
    [(refuse, InputError), (lambda tx: tx.execute("SELECT 1 / 0"), StoreError)],
    ids=["in morse", "in PostgreSQL"],
)
@pytest.mark.parametrize("failing", [0, 2])
async def test_a_write_that_fails_takes_no_other_with_it(queued, room, fail, error, failing):
    results = await queued(*[fail if number == failing else commit_id for number in range(5)])
    assert isinstance(results.pop(failing), error)
    assert [type(result) for result in results] == [int] * 4
    assert done(room) == [number for number in range(5) if number != failing]


async def test_a_write_that_gave_up_or_was_cancelled_is_not_done(queued, room):
    async def meanwhile(writes):
        writes[3].cancel()
        await asyncio.wait([writes[1], writes[3]])

    results = await queued(*[commit_id] * 5, patience=0.01, meanwhile=meanwhile)
    assert (type(results[1]), done(room)) == (LockedError, [0, 2, 4])


async def test_a_group_whose_answer_is_lost_takes_effect_once(queued, room, proxy):
    await queued(commit_id)  # the answer looks different until its statements are prepared
    room.sql("DELETE FROM done")
    proxy.lose_answer_with = ANSWER_TO_A_WRITE
    commits = await queued(*[commit_id] * 5)
    assert (done(room), len(set(commits)), proxy.lost) == (list(range(5)), 1, 1)


async def test_a_group_whose_connection_ends_is_done_again(queued, room):
    endings = iter(["SELECT pg_terminate_backend(pg_backend_pid())", "SELECT 1"])
    await queued(commit_id, commit_id, lambda tx: tx.value(next(endings)), commit_id)
    assert done(room) == [0, 1, 2, 3]
