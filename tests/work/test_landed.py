"""Git decides what has landed, and until then the work needs a person."""

import pytest

from morse_core import InputError
from tests.support import parked

pytestmark = pytest.mark.anyio
TAX = {"cart.py": "TAX = 20\n"}


def by_hand(shop, how, commit):
    if how == "fast-forward":
        return shop.git("merge", "--ff-only", commit)
    shop.commit({"mine.py": "pass\n"})
    if how == "merge":
        shop.git("merge", commit)
    elif how == "rebase":
        shop.git("cherry-pick", f"main..{commit}")
    else:
        shop.squash(commit)
    return shop.commit({"cart.py": "TAX = 21\n"}) if how == "squash and edit" else None


@pytest.mark.both_ways
@pytest.mark.parametrize("how", ["fast-forward", "merge", "rebase", "squash", "squash and edit"])
async def test_work_that_is_merged_by_hand_has_landed_until_the_base_drops_it(shop, api, how):
    start = shop.git("rev-parse", "main")
    shop.commit({"tax.py": "pass\n"}, by=api)
    task = await shop.finish(api, TAX)
    assert not (await shop.task(task)).landed
    by_hand(shop, how, task.commit)
    assert ((await shop.task(task)).landed, await shop.stalls("review")) == (True, [])
    shop.commit({"cart.py": "TAX = 22\n"})
    assert ((found := await shop.task(task)).landed, found.state) == (True, "done")
    assert [own.files for own in await shop.box.changes()] == [()]
    shop.git("reset", "--hard", start)
    assert ((await shop.task(task)).landed, len(await shop.stalls("review"))) == (False, 1)


async def test_work_stays_landed_when_the_base_is_reworded(shop, api):
    task = await shop.finish(api, TAX)
    shop.git("merge", task.commit)
    assert (await shop.task(task)).landed
    shop.git("commit", "--amend", "--message", "other words")
    assert (await shop.task(task)).landed


async def test_a_part_of_the_work_is_not_a_landing(shop, api):
    task = await shop.finish(api, TAX | {"tax.py": "pass\n"})
    shop.commit(TAX)
    assert not (await shop.task(task)).landed


async def test_work_that_was_squashed_before_done_has_landed(shop, api):
    task = await shop.take(api)
    shop.squash(shop.commit(TAX, by=api))
    await shop.box.overview()
    await api.finish_task(task.id)  # which moves no branch
    assert (await shop.task(task)).landed


@pytest.mark.both_ways
async def test_each_agent_has_one_review_row_until_it_is_settled(shop, api, web, clock):
    await shop.finish(api, TAX)
    clock.advance(1)
    latest = await shop.finish(api, {"tax.py": ""}, title="Tax")
    other = await shop.finish(web, {"page.py": ""})
    first, second = await shop.stalls("review")
    assert (first.text, second.agents) == (
        f"api's task {latest.id} and 1 more to review: Tax",
        ("web",),
    )
    await shop.person.reopen_task(other.id, "no")
    await shop.person.dismiss(first.id)
    assert await shop.stalls("review") == []
    clock.advance(1)
    await shop.finish(api, {"more.py": ""})
    assert [stall.agents for stall in await shop.stalls("review")] == [("api",)]


async def test_prune_keeps_a_task_until_it_has_landed(shop, api, web, morse):
    landed, waiting = await shop.finish(api, TAX), await shop.finish(web, {"page.py": ""})
    shop.git("merge", landed.commit)
    assert (await shop.task(landed)).landed
    for member in (api, web, shop.person):
        await member.inbox()
        await member.inbox()  # which makes the first read final
    done = await morse("prune", "--older-than", "1h", "--force")
    assert done.returncode == 0, done.stderr
    assert shop.room.sql("SELECT id FROM tasks") == [(waiting.id,)]


@pytest.mark.both_ways
@pytest.mark.parametrize("review", ["reopen", "merge"])
async def test_convergence_ends_no_park_while_its_work_awaits_review(shop, api, web, review):
    task = await shop.finish(api, TAX)
    await api.set_status("done")
    park = await parked(shop.box, "api", api.park(timeout=60))
    await web.set_status("done")
    assert (await shop.box.overview()).converged
    assert shop.room.sql("SELECT count(*) FROM parks WHERE NOT converged") == [(1,)]
    if review == "reopen":
        await shop.person.reopen_task(task.id, "use a decimal")
        assert "use a decimal" in (await park).inbox[0].body
    else:
        shop.git("merge", task.commit)
        assert (await shop.task(task)).landed
        assert (await park).converged


async def test_no_git_is_started_while_nothing_changes(shop, api, path_with_git):
    log = shop.room.folder / "git.log"
    box = await shop.mailbox(shop.root, PATH=path_with_git(f"echo >> {log}"))
    task = await shop.finish(api, TAX)
    for step in ("done", "merged"):
        await box.overview()
        log.unlink()
        await box.overview(), await box.roster(), await box.tasks(), await box.files()
        assert not log.exists(), step
        shop.git("merge", task.commit)


async def test_a_task_with_no_commit_has_no_diff(shop, api):
    task = await shop.finish(api, {})
    with pytest.raises(InputError, match="has no commit"):
        await shop.box.diff(task.id)
    assert await shop.stalls("review") == []


@pytest.mark.parametrize("ending", ["cancelled", "discarded"])
async def test_prune_keeps_an_ended_task_that_other_work_would_bring(shop, api, web, morse, ending):
    ended = await shop.finish(api, TAX)
    other = await shop.finish(web, {"page.py": ""}, after=[ended])
    if ending == "cancelled":
        await shop.person.reopen_task(ended.id, "no")
        await shop.person.cancel_task(ended.id)
    else:
        await shop.person.discard("api")
    for member in (api, web, shop.person):
        await member.inbox()
        await member.inbox()  # which makes the first read final
    done = await morse("prune", "--older-than", "1h", "--force")
    assert done.returncode == 0, done.stderr
    (result,) = await shop.person.land([other.id], yes=True)
    assert f"would also bring task {ended.id} ({ending})" in result.text
