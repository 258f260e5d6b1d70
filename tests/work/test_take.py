"""`take` brings the code that a task builds on into the taker's worktree."""

import pytest

pytestmark = pytest.mark.anyio


@pytest.mark.both_ways
async def test_take_merges_the_base_and_the_tasks_before(shop):
    api, web = await shop.agent("api"), await shop.agent("web")
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.commit({"mine.py": "pass\n"})
    taken = await shop.take(web, after=[first])
    assert [(t.id, t.note, t.commit) for t in taken.builds_on] == [
        (first.id, "by api", shop.git("rev-parse", "morse/api"))
    ]
    assert (taken.conflicts, taken.advice) == ((), None)
    assert (shop.read("tax.py", by=web), shop.read("mine.py", by=web)) == ("RATE = 20\n", "pass\n")
