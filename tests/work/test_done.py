"""`done` commits the worktree, unless that would commit something by mistake."""

import os

import pytest

from morse_core import InputError, limits
from morse_core.git import checkouts

pytestmark = pytest.mark.anyio


def files_of(shop, task):
    return shop.git("ls-tree", "-r", "--name-only", task.commit).split()


@pytest.mark.both_ways
async def test_done_commits_everything_under_the_title(shop, api):
    task = await shop.finish(api, {"a/tax.py": "x\n", "cart.py": None, ".env": "x"}, title="Tax")
    assert (task.branch, task.commit) == ("morse/api", shop.git("rev-parse", "morse/api"))
    assert shop.git("log", "-1", "--format=%s by %an", task.commit) == "Tax by Person"
    assert files_of(shop, task) == [".gitignore", "a/tax.py"]
    assert shop.git("status", "-s", by=api) == ""


async def test_a_task_whose_owner_changed_nothing_has_no_commit(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.commit({"mine.py": "pass\n"})
    assert (await shop.finish(api, {})).commit is None
    assert (await shop.finish(web, {}, after=[first])).commit is None
    assert (await shop.finish(web, {})).commit is None


async def test_what_the_agent_committed_itself_is_the_tasks(shop, api):
    task = await shop.take(api)
    commit = shop.commit({"tax.py": "RATE = 20\n"}, by=api)
    assert (await api.finish_task(task.id)).task.commit == commit


async def test_a_mended_conflict_is_work_even_if_it_is_committed_already(shop, api, web):
    first = await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.commit({"cart.py": "TAX = 19\n"})
    task = await shop.take(web, after=[first])
    commit = shop.commit({"cart.py": "TAX = 39\n"}, by=web)
    assert (await web.finish_task(task.id)).task.commit == commit


async def redo(shop, agent, task, files):
    await shop.person.reopen_task(task.id, "Again")
    await agent.take_task(task.id)
    shop.write(files, by=agent)
    return (await agent.finish_task(task.id)).task


@pytest.mark.both_ways
async def test_done_merges_what_was_redone_since_the_task_was_taken(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    task = await shop.take(web, after=[first])
    assert task.merged == (f"task {first.id}",)
    shop.write({"page.py": "import tax\n"}, by=web)
    await redo(shop, api, first, {"tax.py": "RATE = 19\n"})
    done = (await web.finish_task(task.id)).task
    assert shop.git("show", f"{done.commit}:tax.py") == "RATE = 19"
    assert f"task {first.id} was redone. It is merged" in done.advice
    reports = [one.body for one in await shop.box.thread(first.thread_id) if "is done" in one.body]
    assert reports[0].endswith("\nIt is committed on morse/api. The operator reviews and lands it.")
    assert "It had been sent back" in reports[1]
    await shop.person.land([first.id, task.id])
    assert (await shop.task(task)).landed


async def test_a_conflict_with_redone_work_keeps_the_task_until_it_is_mended(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    task = await shop.take(web, after=[first])
    shop.write({"tax.py": "RATE = 21\n"}, by=web)
    again = await redo(shop, api, first, {"tax.py": "RATE = 19\n"})
    with pytest.raises(InputError, match=r"now conflicts with your work in tax\.py"):
        await web.finish_task(task.id)
    with pytest.raises(InputError, match=r"tax\.py"):
        await web.finish_task(task.id)
    shop.write({"tax.py": "RATE = 40\n"}, by=web)
    done = (await web.finish_task(task.id)).task
    assert (shop.git("merge-base", again.commit, done.commit), done.advice) == (again.commit, None)


async def test_a_landed_task_that_is_finished_again_unchanged_keeps_its_commit(shop, api):
    task = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.squash(task.commit)
    await shop.person.reopen_task(task.id, "Is it right?")
    await api.take_task(task.id)
    assert (await api.finish_task(task.id)).task.commit == task.commit
    assert (await shop.task(task)).landed


async def test_a_done_that_the_room_would_refuse_commits_nothing(shop, api, web):
    others, own = await shop.take(web), await shop.take(api)
    shop.write({"tax.py": "pass\n"}, by=api)
    for task, note in ((others, None), (own, "x" * 501)):
        with pytest.raises(InputError):
            await api.finish_task(task.id, note=note)
    assert shop.git("status", "-s", by=api) == "?? tax.py"


async def test_a_name_may_be_typed_in_any_case(shop, api):
    task = await shop.take(api)
    shop.write({"tax.py": "pass\n"}, by=api)
    assert (await shop.boxes["api"].acting_as("API").finish_task(task.id)).task.commit


@pytest.mark.both_ways
async def test_a_persons_done_commits_nothing(shop, api):
    task = await shop.take(api)
    shop.write({"tax.py": "pass\n"}, by=api)
    person = (await shop.mailbox(shop.tree(api))).acting_as()
    assert (await person.finish_task(task.id)).task.commit is None
    assert shop.git("status", "-s", by=api) == "?? tax.py"


@pytest.mark.parametrize("then", [(), ("add", "."), ("commit", "--all", "--no-edit")])
async def test_done_is_refused_while_markers_remain(shop, api, then):
    await shop.finish(api, {"cart.py": "TAX = 20\r\n"})
    shop.commit({"cart.py": "TAX = 19\r\n"})
    task = await shop.take(api)
    if then:
        shop.git(*then, by=api)
    for _ in range(2):
        with pytest.raises(InputError, match=r"markers remain in cart\.py"):
            await api.finish_task(task.id)
    shop.write({"cart.py": "TAX = 20\r\n"}, by=api)
    assert (await api.finish_task(task.id)).task.commit


async def test_a_line_that_only_looks_like_a_marker_is_no_obstacle(shop, api):
    lesson = "<<<<<<< yours\n\n\n\n"
    await shop.finish(api, {"cart.py": f"{lesson}20\n"})
    shop.commit({"cart.py": f"{lesson}19\n"})
    task = await shop.take(api)
    shop.write({"cart.py": f"{lesson}39\n"}, by=api)
    assert (await api.finish_task(task.id)).task.commit


@pytest.mark.parametrize("merged_by", ["take", "hand"])
@pytest.mark.parametrize("theirs", [None, b"\0theirs"])
async def test_a_conflict_with_no_markers_is_refused_once(shop, api, theirs, merged_by):
    await shop.finish(api, {"cart.py": b"\0ours"})
    task = await shop.take(api) if merged_by == "hand" else None
    shop.commit({"cart.py": theirs})
    if task:
        shop.git("merge", "main", by=api, check=False)
    task = task or await shop.take(api)
    with pytest.raises(InputError, match=r"no markers: cart\.py"):
        await api.finish_task(task.id)
    done = (await api.finish_task(task.id)).task
    assert shop.git("show", f"{done.commit}:cart.py") == "\0ours"
    assert shop.git("merge-base", "main", done.commit) == shop.git("rev-parse", "main")


@pytest.mark.parametrize("is_staged", [False, True])
async def test_over_500_new_files_are_refused(shop, api, is_staged):
    task = await shop.take(api)
    shop.write({f"deps/{number}": "" for number in range(501)}, by=api)
    if is_staged:
        shop.git("add", ".", by=api)
    with pytest.raises(InputError, match=r"501 new files.* deps/"):
        await api.finish_task(task.id)
    shop.write({"deps/0": None}, by=api)
    assert len(files_of(shop, (await api.finish_task(task.id)).task)) == 502


async def test_the_files_that_a_merge_brings_are_not_counted(shop, api):
    await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.commit({"cart.py": "TAX = 19\n"} | {f"deps/{number}": "" for number in range(501)})
    task = await shop.take(api)
    shop.write({"cart.py": "TAX = 39\n"}, by=api)
    assert len(files_of(shop, (await api.finish_task(task.id)).task)) == 503


@pytest.mark.parametrize("staging", [(), ("add", "--intent-to-add", ".")])
async def test_a_new_file_over_10_mb_is_refused(shop, api, staging):
    task = await shop.take(api)
    shop.write({"dump.bin": bytes(limits.NEW_FILE_BYTES + 1)}, by=api)
    if staging:
        shop.git(*staging, by=api)
    with pytest.raises(InputError, match=r"10 MB.*dump\.bin"):
        await api.finish_task(task.id)
    os.truncate(shop.tree(api) / "dump.bin", limits.NEW_FILE_BYTES)
    assert "dump.bin" in files_of(shop, (await api.finish_task(task.id)).task)


@pytest.mark.parametrize("is_staged", [False, True])
async def test_a_copied_file_is_never_committed(shop, api, is_staged):
    shop.write({".env": "SECRET=1\n", ".worktreeinclude": ".env\n"})
    checkouts.copy_included(shop.worktree(api))
    if is_staged:
        shop.git("add", "--force", ".env", by=api)
    task = await shop.finish(api, {".gitignore": ""})
    assert files_of(shop, task) == [".gitignore", "cart.py"]
    assert shop.read(".env", by=api) == "SECRET=1\n"


async def test_a_file_that_the_agent_untracked_and_ignored_stays_out(shop, api):
    shop.git("rm", "--cached", "cart.py", by=api)
    task = await shop.finish(api, {".gitignore": "cart.py\n"})
    assert (files_of(shop, task), shop.read("cart.py", by=api)) == ([".gitignore"], "TAX = 0\n")


async def test_a_nested_repository_is_never_staged(shop, api):
    shop.git("clone", str(shop.root), "vendor", by=api)
    task = await shop.finish(api, {"tax.py": "pass\n"})
    assert files_of(shop, task) == [".gitignore", "cart.py", "tax.py"]


async def test_a_file_may_become_a_folder_and_back(shop, api):
    task = await shop.finish(api, {"cart.py": None, "cart.py/tax.py": "pass\n"})
    assert files_of(shop, task) == [".gitignore", "cart.py/tax.py"]
    shop.write({"cart.py/tax.py": None}, by=api)
    (shop.tree(api) / "cart.py").rmdir()
    assert files_of(shop, await shop.finish(api, {"cart.py": ""})) == [".gitignore", "cart.py"]


def move_submodule(shop, by=None):
    folder = shop.tree(by) / "lib"
    shop.git("commit", "--allow-empty", "--message", f"by {by}", cwd=folder)
    return shop.git("rev-parse", "HEAD", cwd=folder)


@pytest.mark.parametrize("conflicts", [False, True])
async def test_a_pointer_that_a_merge_moved_is_not_moved_back(shop, conflicts):
    shop.add_submodule()
    api = await shop.agent("api")
    await shop.finish(api, {"cart.py": "TAX = 20\n"})
    pointer = move_submodule(shop)
    shop.commit({"cart.py": "TAX = 19\n"} if conflicts else {})
    for text in ("TAX = 39\n", "TAX = 40\n"):
        task = await shop.finish(api, {"cart.py": text})
        assert shop.git("rev-parse", f"{task.commit}:lib") == pointer


@pytest.mark.parametrize("is_staged", [False, True])
async def test_a_pointer_that_the_agent_moved_is_committed(shop, is_staged):
    shop.add_submodule()
    api = await shop.agent("api")
    task, pointer = await shop.take(api), move_submodule(shop, "api")
    if is_staged:
        shop.git("add", "lib", by=api)
    done = (await api.finish_task(task.id)).task
    assert shop.git("rev-parse", f"{done.commit}:lib") == pointer


async def test_in_a_sandbox_the_agent_is_told_to_use_git(shop, web, path_with_git):
    refusal = "fatal: Unable to create 'index.lock': Read-only file system"
    path = path_with_git(
        f'case " $* " in *" update-index "*|*" merge "*) echo "{refusal}" >&2; exit 128;; esac'
    )
    api = await shop.agent("api", PATH=path)
    first = await shop.finish(web, {"page.py": "pass\n"})
    task = await shop.take(api, after=[first])
    assert "Merge with git yourself" in task.advice
    assert first.commit in task.advice
    shop.write({"tax.py": "pass\n"}, by=api)
    with pytest.raises(InputError, match="Commit your changes yourself"):
        await api.finish_task(task.id)
    commit = shop.commit({}, by=api)
    assert (await api.finish_task(task.id)).task.commit == commit


async def test_a_person_with_no_git_identity_is_no_obstacle(shop, api):
    (shop.room.folder / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    task = await shop.finish(api, {"tax.py": "pass\n"})
    assert shop.git("log", "-1", "--format=%an", task.commit) == "api"
