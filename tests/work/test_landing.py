"""What `land` merges, what it refuses, and what it sends back."""

import asyncio
import shlex

import pytest

from morse_core import Member
from morse_core.errors import InputError, NotFoundError
from morse_core.work.project import Project
from tests.support import service_of
from tests.work.landing_support import FAILS_ON_BAD, during_the_check, fleet, land, outcomes, tip

pytestmark = pytest.mark.anyio


@pytest.fixture
async def api(shop):
    return await shop.agent("api")


@pytest.fixture
async def web(shop):
    return await shop.agent("web")


def merges(shop):
    """Returns the subjects of main's merges, oldest first."""
    return shop.git("log", "--first-parent", "--merges", "--reverse", "--format=%s").splitlines()


async def redo(shop, agent, task, files):
    await agent.take_task(task.id)
    shop.write(files, by=agent)
    return (await agent.finish_task(task.id)).task


@pytest.mark.both_ways
async def test_a_task_lands_its_recorded_commit_once(shop, api):
    task = await shop.finish(api, {"tax.py": "1"}, title="Add tax")
    shop.commit({"later.py": "1"}, by=api)
    (result,) = await land(shop, task, task)
    assert (result.task_id, result.outcome, result.commit) == (task.id, "landed", tip(shop))
    assert (shop.read("tax.py"), shop.read("later.py")) == ("1", None)
    assert ((await shop.task(task)).landed, await shop.stalls("review")) == (True, [])
    assert outcomes(await land(shop, task)) == ["already landed"]
    assert await land(shop) == []
    assert merges(shop) == [f"Land task {task.id}: Add tax"]


async def test_tasks_land_oldest_first(shop, api, web, clock):
    later = await shop.take(api)
    first = await shop.finish(web, {"a": "1"})
    clock.advance(1)
    shop.write({"b": "1"}, by=api)
    await api.finish_task(later.id)
    await land(shop, later, first)
    assert merges(shop) == [f"Land task {task.id}: job" for task in (first, later)]


async def test_a_name_lands_all_that_its_branch_has_committed(shop, api):
    task = await shop.finish(api, {"a": "1"})
    shop.commit({"b": "1"}, by=api)
    shop.write({"c": "1"}, by=api)
    assert outcomes(await land(shop, "API")) == ["landed", "landed"]
    assert [shop.read(name) for name in "abc"] == ["1", "1", None]
    assert (len(merges(shop)), (await shop.task(task)).landed) == (1, True)


async def test_a_name_lands_no_task_that_its_branch_has_lost(shop, api):
    await shop.finish(api, {"a": "1"})
    shop.git("reset", "--hard", "main", by=api)
    shop.commit({"b": "1"}, by=api)
    assert outcomes(await land(shop, "api")) == ["landed"]
    assert (shop.read("a"), shop.read("b")) == (None, "1")


async def test_a_branch_that_conflicts_is_refused(shop, api):
    shop.commit({"cart.py": "1"}, by=api)
    shop.commit({"cart.py": "2"})
    (result,) = await land(shop, "api")
    assert result.text == "api's branch conflicts with main in cart.py. Ask api to mend that."


async def test_what_cannot_be_named_is_an_error_and_nothing_lands(shop, api, web):
    good, before = await shop.finish(api, {"a": "1"}), tip(shop)
    empty, taken = await shop.finish(web, {}), await shop.take(web)
    for targets, options, text in [
        ([empty], {}, "has no commit"),
        ([taken], {}, "only a finished task"),
        ([999], {}, "999"),
        (["nobody"], {}, "There is one for: api, web"),
        ([], {"onto": "nowhere"}, "no branch 'nowhere'"),
        ([], {"onto": ""}, "--onto needs"),
        ([], {"commit": ""}, "four characters"),
    ]:
        with pytest.raises((InputError, NotFoundError), match=text):
            await land(shop, good, *targets, **options)
    assert tip(shop) == before


async def test_a_task_that_another_contains_must_be_named_and_lands_in_its_merge(shop, api, web):
    first = await shop.finish(api, {"a": "1"})
    second = await shop.finish(web, {"b": "1"}, after=[first])
    for target in (second, "web"):
        (result,) = await land(shop, target)
        assert f"would also bring task {first.id}, which you did not name" in result.text
    assert outcomes(await land(shop, second, first)) == ["landed", "landed"]
    assert merges(shop) == [f"Land task {second.id}: job"]
    assert f"With task {first.id}: job" in shop.git("log", "-1", "--format=%b")


async def test_commit_refuses_any_other_commit(shop, api):
    first, second = await shop.finish(api, {"a": "1"}), await shop.finish(api, {"b": "1"})
    with pytest.raises(InputError, match="Review it again"):
        await land(shop, first, second, commit=first.commit)
    results = await land(shop, first, second, commit=second.commit[:7].upper())
    assert outcomes(results) == ["landed", "landed"]


async def test_commit_lands_all_or_nothing(shop, api):
    fleet(shop, check=FAILS_ON_BAD)
    first, second = await shop.finish(api, {"a": "1"}), await shop.finish(api, {"b": "1"})
    third = await shop.finish(api, {"bad": "1"})
    assert outcomes(await land(shop, first, third, commit=third.commit)) == ["refused"] * 2
    results = await land(shop, first, second, third, commit=third.commit)
    assert (outcomes(results), merges(shop)) == (["refused", "refused", "sent back"], [])


@pytest.mark.parametrize("is_checked_out", [False, True])
async def test_onto_lands_on_another_branch(shop, api, is_checked_out):
    elsewhere, before = shop.room.folder / "release", tip(shop)
    shop.git("branch", "release")
    if is_checked_out:
        shop.git("worktree", "add", str(elsewhere), "release")
    task = await shop.finish(api, {"a": "1"})
    assert outcomes(await land(shop, task, onto="release")) == ["landed"]
    assert (shop.git("show", "release:a"), tip(shop), shop.read("a")) == ("1", before, None)
    assert ((elsewhere / "a").exists(), (await shop.task(task)).landed) == (is_checked_out, True)


async def test_onto_brings_no_unnamed_task_from_the_usual_base(shop, api, web):
    shop.git("branch", "release")
    first = await shop.finish(api, {"a": "1"})
    await land(shop, first)
    second = await shop.finish(web, {"b": "1"})
    (result,) = await land(shop, second, onto="release")
    assert f"would also bring task {first.id}" in result.text
    assert outcomes(await land(shop, first, second, onto="release")) == ["landed", "landed"]


async def test_a_base_that_an_agent_has_checked_out_or_is_being_rebased_stays(shop, api, web):
    task = await shop.finish(api, {"a": "1"})
    (result,) = await land(shop, task, onto="morse/web")
    assert ("in web's worktree" in result.text, shop.read("a", by=web)) == (True, None)
    before = shop.commit({"b": "1"})
    shop.git("rebase", "--exec", "false", "HEAD^", check=False)
    (result,) = await land(shop, task)
    assert ("main is being rebased" in result.text, tip(shop)) == (True, before)


@pytest.mark.both_ways
async def test_work_that_conflicts_or_fails_goes_back_and_the_rest_lands(shop, api, web):
    fleet(shop, check=FAILS_ON_BAD)
    conflicting = await shop.finish(api, {"cart.py": "1"})
    await shop.finish(web, {"bad": "1"})
    await shop.finish(await shop.agent("docs"), {"good": "1"})
    shop.commit({"cart.py": "2"})
    room = service_of(shop.box)
    typing = Member(room.act_as(None, typed=True), room.settings, project=Project(room, shop.root))
    assert outcomes(await typing.land(yes=True)) == ["sent back", "sent back", "landed"]
    assert [shop.read(name) for name in ("cart.py", "bad", "good")] == ["2", None, "1"]
    for agent, quote in ((api, "\n> cart.py\n"), (web, "\n> checking\n")):
        note = (await agent.inbox())[-1]
        assert (quote in note.body, "morse could not land" in note.body) == (True, True)
        assert not note.person
    assert (await api.take_task(conflicting.id)).conflicts == ("cart.py",)


async def test_the_check_sees_the_merged_result(shop, api, web):
    fleet(shop, check="[ ! -e a ] || [ ! -e b ]")
    await shop.finish(api, {"a": "1"})
    await shop.finish(web, {"b": "1"})
    assert outcomes(await land(shop)) == ["landed", "sent back"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([{"bad": "1"}, {"b": "1"}, {"c": "1"}], ["sent back", "refused", "refused"]),
        ([{"a": "1"}, {"bad": "1"}, {"c": "1"}], ["landed", "sent back", "refused"]),
        ([{"bad": "1"}, {"bad": None, "b": "1"}, {"bad": "2"}], ["landed", "landed", "sent back"]),
    ],
)
async def test_as_much_of_a_chain_lands_as_passes(shop, api, changes, expected):
    fleet(shop, check=FAILS_ON_BAD)
    for files in changes:
        await shop.finish(api, files)
    assert (outcomes(await land(shop)), shop.read("bad")) == (expected, None)


@pytest.mark.parametrize(
    ("commands", "text"),
    [
        ({"setup": "echo no registry; exit 7", "check": "true"}, "setup failed (exit 7)"),
        ({"check": "false"}, "main alone fails the check"),
    ],
)
async def test_a_fault_that_is_not_the_works_reopens_nothing(shop, api, commands, text):
    fleet(shop, **commands)
    task, before = await shop.finish(api, {"a": "1"}), tip(shop)
    (result,) = await land(shop, task)
    assert text in result.text
    assert (result.outcome, (await shop.task(task)).state, tip(shop)) == ("refused", "done", before)


async def test_work_built_on_a_reopened_task_waits_for_it(shop, api, web):
    first = await shop.finish(api, {"a": "1"})
    await shop.finish(web, {"b": "1"}, after=[first])
    await shop.person.reopen_task(first.id, "again")
    (result,) = await land(shop)
    assert f"task {first.id} (not finished)" in result.text
    await redo(shop, api, first, {"a": "2"})
    assert outcomes(await land(shop)) == ["landed", "landed"]
    assert (shop.read("a"), shop.read("b")) == ("2", "1")


@pytest.mark.parametrize("ending", ["discarded", "cancelled"])
async def test_work_that_was_given_up_lands_only_if_named_with_what_brings_it(
    shop, api, web, ending
):
    first = await shop.finish(api, {"a": "1"})
    second = await shop.finish(web, {"b": "1"}, after=[first])
    if ending == "discarded":
        await shop.person.discard("api")
    else:
        await shop.person.reopen_task(first.id, "again")
        await shop.person.cancel_task(first.id)
    with pytest.raises(InputError, match="Nothing was changed"):
        await land(shop, first)
    (result,) = await land(shop)
    assert (f"task {first.id} ({ending})" in result.text, shop.read("a")) == (True, None)
    assert outcomes(await land(shop, first, second)) == ["landed"]


async def test_a_squash_by_hand_counts(shop, api):
    first, second = await shop.finish(api, {"a": "1"}), await shop.finish(api, {"b": "1"})
    shop.squash(first.commit)
    assert outcomes(await land(shop, first, second)) == ["already landed", "landed"]


async def test_a_task_that_was_squashed_unseen_need_not_be_named(shop, api):
    first, second = await shop.finish(api, {"a": "1"}), await shop.finish(api, {"b": "1"})
    shop.squash(first.commit)
    assert outcomes(await land(shop, second)) == ["landed"]


async def test_a_task_whose_landing_was_undone_unseen_must_be_named_again(shop, api):
    first, second = await shop.finish(api, {"a": "1"}), await shop.finish(api, {"b": "1"})
    await land(shop, first)
    shop.git("reset", "--hard", "HEAD^")
    (result,) = await land(shop, second)
    assert f"would also bring task {first.id}" in result.text


@pytest.mark.parametrize("rewrite", ["reset", "amend", "squash"])
async def test_commits_that_the_base_dropped_do_not_come_back(shop, api, rewrite):
    start = tip(shop)
    shop.commit({"secret": "1", "fine": "1"}, message="oops")
    if rewrite == "squash":
        shop.commit({"secret": None})
    task = await shop.finish(api, {"a": "1"})
    shop.git("reset", "--hard", start)
    before = start if rewrite == "reset" else shop.commit({"fine": "1"})
    (result,) = await land(shop, task)
    assert ("has dropped" in result.text, "oops`" in result.text) == (True, True)
    assert (tip(shop), (await shop.task(task)).state) == (before, "done")


async def test_a_branch_that_only_has_what_the_base_dropped_is_refused(shop, api):
    shop.commit({"secret": "1"})
    await shop.take(api)
    shop.git("reset", "--hard", "HEAD^")
    assert (outcomes(await land(shop, "api")), shop.read("secret")) == (["refused"], None)


async def test_a_base_that_was_rebased_with_nothing_lost_is_no_obstacle(shop, api):
    mine = shop.commit({"mine": "1"})
    task = await shop.finish(api, {"a": "1"})
    shop.git("reset", "--hard", "HEAD^")
    shop.commit({"upstream": "1"})
    shop.git("cherry-pick", mine)
    assert outcomes(await land(shop, task)) == ["landed"]


async def test_a_landing_that_was_undone_can_be_made_again(shop, api):
    task = await shop.finish(api, {"a": "1"})
    await land(shop, task)
    shop.git("reset", "--hard", "HEAD^")
    assert (outcomes(await land(shop)), shop.read("a")) == (["landed"], "1")


@pytest.mark.parametrize(
    ("theirs", "mine"),
    [
        ({"cart.py": "theirs"}, {"cart.py": "mine"}),
        ({"cart.py": "theirs"}, {"cart.py": None}),
        ({"cart.py": None}, {"cart.py": "mine"}),
        ({"new *": "theirs"}, {"new *": "mine"}),
        ({".gitignore": "", ".env": "theirs"}, {".env": "mine"}),
        ({"data": "theirs"}, {"data/.env": "mine"}),
        ({".gitignore": "", ".env/file": "theirs"}, {".env": "mine"}),
    ],
)
async def test_the_persons_files_are_never_overwritten(shop, api, theirs, mine):
    task, before = await shop.finish(api, theirs), tip(shop)
    shop.write(mine)
    (result,), ((path, text),) = await land(shop, task), mine.items()
    assert f"in the way: {path}." in result.text
    assert (tip(shop), shop.read(path), (await shop.task(task)).state) == (before, text, "done")


async def test_other_uncommitted_work_is_no_obstacle(shop, api):
    task = await shop.finish(api, {"a": "1"})
    shop.write({"cart.py": "draft", "staged": "1", "untracked": "1", ".env": "1"})
    shop.git("add", "staged")
    before = shop.git("status", "--porcelain", "--ignored")
    assert outcomes(await land(shop, task)) == ["landed"]
    assert shop.git("status", "--porcelain", "--ignored") == before


async def test_a_commit_from_another_machine_says_what_to_fetch(shop, api):
    task = await shop.finish(api, {"a": "1"})
    shop.room.sql("UPDATE tasks SET commit_id = ?", "1" * 40)
    (result,) = await land(shop, task)
    assert (result.outcome, "Fetch api's branch morse/api" in result.text) == ("refused", True)


async def test_a_base_that_moved_is_merged_and_checked_again(shop, api):
    task = await shop.finish(api, {"a": "1"})
    async with during_the_check(shop, task, check="[ ! -e a ] || [ ! -e b ]") as results:
        before = shop.commit({"b": "1"})
    assert (outcomes(results), tip(shop)) == (["sent back"], before)


async def test_a_commit_that_the_base_drops_during_the_check_does_not_come_back(shop, api):
    shop.commit({"secret": "1"})
    async with during_the_check(shop, await shop.finish(api, {"a": "1"})) as results:
        shop.git("reset", "--hard", "HEAD^")
    assert (outcomes(results), shop.read("secret")) == (["refused"], None)


async def test_a_task_that_is_squashed_during_its_check_is_not_merged_too(shop, api):
    task = await shop.finish(api, {"a": "1"})
    async with during_the_check(shop, task) as results:
        shop.squash(task.commit)
    assert (outcomes(results), merges(shop)) == (["already landed"], [])


@pytest.mark.parametrize("check", ["true", "[ ! -e a ]"])
async def test_a_task_that_is_sent_back_during_its_check_is_left_alone(shop, api, check):
    task = await shop.finish(api, {"a": "1"})
    async with during_the_check(shop, task, check=check) as results:
        await shop.person.reopen_task(task.id, "again")
        await redo(shop, api, task, {"a": "2"})
    assert (outcomes(results), merges(shop)) == (["refused"], [])
    assert (await shop.task(task)).state == "done"


async def test_a_branch_that_is_discarded_during_its_check_does_not_land(shop, api):
    shop.commit({"a": "1"}, by=api)
    async with during_the_check(shop, "api") as results:
        await shop.person.discard("api")
    assert (outcomes(results), merges(shop)) == (["refused"], [])


async def test_a_file_that_is_saved_during_the_check_is_not_overwritten(shop, api):
    task = await shop.finish(api, {".gitignore": "", ".env": "theirs"})
    async with during_the_check(shop, task) as results:
        shop.write({".env": "mine"})
    assert (outcomes(results), shop.read(".env")) == (["refused"], "mine")


async def test_a_second_landing_waits_its_turn(shop, api, web):
    first, second = await shop.finish(api, {"a": "1"}), await shop.finish(web, {"b": "1"})
    steps = asyncio.Queue()
    async with during_the_check(shop, first):
        waiting = asyncio.create_task(land(shop, second, on_progress=steps.put_nowait))
        assert "Waiting" in (await steps.get()).text
    assert outcomes(await waiting) == ["landed"]
    assert merges(shop) == [f"Land task {task.id}: job" for task in (first, second)]


@pytest.mark.parametrize("is_checked_out", [True, False])
async def test_a_moved_submodule_stays_behind_and_land_gives_the_command(shop, is_checked_out):
    origin, from_files = shop.room.folder / "library", ("-c", "protocol.file.allow=always")
    commit = ("-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty")
    shop.git("init", str(origin))
    shop.git("-C", str(origin), *commit, "-m", "Old")
    shop.git(*from_files, "submodule", "add", str(origin), "my lib")
    shop.git("commit", "-m", "Add a submodule")
    old = shop.git("-C", "my lib", "rev-parse", "HEAD")
    shop.git("-C", str(origin), *commit, "-m", "New")
    new = shop.git("-C", str(origin), "rev-parse", "HEAD")
    shop.git("switch", "-c", "morse/api")
    shop.git("update-index", "--cacheinfo", f"160000,{new},my lib")
    shop.git("commit", "-m", "Move the submodule")
    shop.git("switch", "main")
    shop.git("branch", "other")
    (result,) = await land(shop, "api", onto="main" if is_checked_out else "other")
    assert (result.outcome, shop.git("-C", "my lib", "rev-parse", "HEAD")) == ("landed", old)
    assert ("submodule" in result.text) == is_checked_out
    if is_checked_out:
        shop.git(*from_files, *shlex.split(result.text.split("`")[1])[1:])
        assert shop.git("-C", "my lib", "rev-parse", "HEAD") == new
