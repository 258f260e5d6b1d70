"""`discard` throws work away, and saves all of it first."""

import pytest

from morse_core import InputError, MorseError

pytestmark = pytest.mark.anyio


@pytest.mark.both_ways
async def test_discard_saves_everything_and_starts_again(shop, api):
    landed = await shop.finish(api, {"first.py": "pass\n"})
    shop.git("merge", landed.commit)
    task = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.write({"cart.py": "staged\n"}, by=api)
    shop.git("add", "cart.py", by=api)
    many = {f"deps/{number}": "" for number in range(501)}
    shop.write({"cart.py": "edited\n", ".env": "SECRET=1\n"} | many, by=api)
    tip = shop.commit({"mine.py": "pass\n"})
    await api.inbox()

    done = await shop.person.discard("API")
    assert (done.tasks, done.saved_as.startswith("refs/morse/discarded/api/")) == ((task.id,), True)
    assert (shop.git("rev-parse", "morse/api"), shop.git("status", "-s", by=api)) == (tip, "")
    assert (shop.read(".env", by=api), shop.read("deps/0", by=api)) == ("SECRET=1\n", None)
    assert shop.git("show", f"{done.saved_as}:cart.py") == "edited"
    assert shop.git("show", f"{done.saved_as}^2:cart.py") == "staged"
    assert shop.git("rev-parse", f"{done.saved_as}^") == task.commit
    assert len(shop.git("ls-tree", f"{done.saved_as}:deps").splitlines()) == 501
    assert [(await shop.task(one)).commit for one in (landed, task)] == [landed.commit, None]
    assert (await shop.stalls("review"), (await shop.box.roster())[0].changes.files) == ([], ())
    assert "discarded" in (await api.inbox())[0].body


async def test_the_way_back_that_is_printed_works(shop, api, morse):
    shop.write({"tax.py": "RATE = 20\n"}, by=api)
    printed = (await morse("discard", "api")).stdout
    shop.git(*printed.partition("back: git ")[2].split())
    assert shop.git("show", "api-discarded:tax.py") == "RATE = 20"


async def test_a_second_discard_overwrites_nothing_of_the_first(shop, api):
    saved = []
    for text in ("one", "two"):
        shop.write({"tax.py": text}, by=api)
        saved.append((await shop.person.discard("api")).saved_as)
    assert [shop.git("show", f"{ref}:tax.py") for ref in saved] == ["one", "two"]


async def test_a_merge_in_conflict_is_saved_and_ended(shop, api):
    await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.commit({"cart.py": "TAX = 19\n"})
    task = await shop.take(api)
    assert "<<<<<<<" in shop.git("show", f"{(await shop.person.discard('api')).saved_as}:cart.py")
    assert (await api.finish_task(task.id)).task.commit is None


async def test_a_file_that_the_agent_untracked_and_ignored_is_saved(shop, api):
    shop.git("rm", "--cached", "cart.py", by=api)
    shop.write({".gitignore": "cart.py\n", "cart.py": "mine\n"}, by=api)
    assert shop.git("show", f"{(await shop.person.discard('api')).saved_as}:cart.py") == "mine"


async def test_an_ignored_file_is_not_overwritten(shop, api):
    task = await shop.finish(api, {"tax.py": "pass\n", ".env": "SECRET=1\n"})
    shop.commit({".gitignore": "", ".env": "theirs\n"})
    with pytest.raises(InputError, match=r"in the way: \.env"):
        await shop.person.discard("api")
    assert (shop.read(".env", by=api), (await shop.task(task)).commit) == (
        "SECRET=1\n",
        task.commit,
    )


async def test_a_worktree_on_another_branch_is_left_alone(shop, api):
    shop.git("switch", "--create", "side", by=api)
    with pytest.raises(InputError, match="not on morse/api"):
        await shop.person.discard("api")


@pytest.mark.both_ways
async def test_no_agent_may_discard(shop, api, web):
    task = await shop.finish(api, {"tax.py": "pass\n"})
    with pytest.raises(MorseError):
        await web.discard("api")
    assert shop.git("rev-parse", "morse/api") == task.commit
