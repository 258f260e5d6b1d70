"""`morse diff`, for all worktrees, for a task and for an agent."""

import json
import os

import pytest

from morse_core import InputError, NotFoundError

pytestmark = pytest.mark.anyio
LONG = "".join(f"line {number}\n" for number in range(20))


@pytest.mark.both_ways
async def test_the_summary_has_each_worktrees_figures(shop, api, web, morse, predicting):
    await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.write({"tax.py": "a\nb\n"}, by=api)
    shop.write({"cart.py": "TAX = 19\n"}, by=web)
    shop.commit({"tax.py": "mine\n"})
    first, second = json.loads((await morse("diff", "--json")).stdout)["changes"]
    assert first == {
        "agent": "api",
        "branch": "morse/api",
        "base": "main",
        "commits": 1,
        "uncommitted": 1,
        "added": 3,
        "removed": 1,
        "files": ["cart.py", "tax.py"],
        "conflicts": [{"with": "main", "files": ["tax.py"]}, {"with": "web", "files": ["cart.py"]}],
    }
    assert second["conflicts"] == [{"with": "api", "files": ["cart.py"]}]
    assert "main: tax.py; web: cart.py" in (await morse("diff")).stdout
    assert shop.git("status", "-s", by=api) == "?? tax.py"


async def test_an_old_git_says_that_it_cannot_predict_conflicts(shop, api, morse, path_with_git):
    path = path_with_git('case " $* " in *" --version "*) echo git version 2.37.3; exit;; esac')
    task = await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.commit({"cart.py": "TAX = 19\n"})
    for words in ((), (task.id,)):
        assert "needs git 2.38" in (await morse("diff", *words, PATH=path)).stdout


async def test_a_wrapper_of_git_gets_its_variables_and_its_failure_is_quoted(
    shop, api, morse, path_with_git
):
    path = path_with_git(
        'case " $* " in *" --version "*) [ "$SHIM" ] || { echo no shim >&2; exit 9; };; esac'
    )
    task = await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.commit({"cart.py": "TAX = 19\n"})
    assert "cart.py" in (await morse("diff", task.id, PATH=path, SHIM="set")).stdout
    failed = await morse("diff", task.id, PATH=path)
    assert (failed.returncode, failed.stderr) == (3, "morse: `git --version` failed: no shim\n")


@pytest.mark.both_ways
async def test_a_task_shows_what_would_land_and_an_agent_all_that_it_changed(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    second = await shop.finish(web, {"page.py": "pass\n"}, after=[first])
    shop.write({"draft.py": "pass\n"}, by=web)
    shop.commit({"mine.py": "pass\n"})
    task, agent = await shop.box.diff(second.id), await shop.box.diff("WEB")
    assert [file.path for file in task.files] == ["page.py", "tax.py"]
    assert ([one.id for one in task.comes_along], task.commit) == ([first.id], second.commit)
    assert [file.path for file in agent.files] == ["draft.py", "page.py", "tax.py"]
    assert ([one.id for one in agent.comes_along], agent.commit) == ([first.id, second.id], None)
    shop.git("merge", first.commit)
    assert [file.path for file in (await shop.box.diff(second.id)).files] == ["page.py"]
    assert [file.path for file in (await shop.box.diff(first.id)).files] == ["tax.py"]


async def test_an_unknown_name_lists_the_worktrees(shop, api):
    with pytest.raises(NotFoundError, match="There is one for: api"):
        await shop.box.diff("apy")


async def test_every_kind_of_change_is_listed_and_git_can_apply_the_patch(shop, morse):
    shop.commit({"old.py": LONG, "gone.py": "x\n", "link": "x\n", "run": "", "dos": "a\r\nb\r\n"})
    api = await shop.agent("api")
    shop.write({"link": None}, by=api)
    (shop.tree(api) / "link").symlink_to("/etc/hostname")
    (shop.tree(api) / "run").chmod(0o755)
    odd = ["-rf", ":(top)*", "a b", "new\nline", "é", "\x1b[2J", os.fsdecode(b"\xff")]
    files = {name: f"diff --git {number}" for number, name in enumerate(odd)}
    files |= {"old.py": None, "new.py": LONG, "gone.py": None, "logo": b"\0\1", "dos": "a\r\nc\r\n"}
    task = await shop.finish(api, files)

    found = {file.path: file for file in (await shop.box.diff(task.id)).files}
    assert found.keys() == {*odd[:-1], "\\xff", "new.py", "gone.py", "logo", "dos", "link", "run"}
    assert (found["new.py"].status, found["new.py"].old_path) == ("renamed", "old.py")
    assert (found["gone.py"].status, found["logo"].is_binary) == ("removed", True)
    assert ("+/etc/hostname" in found["link"].text, "100755" in found["run"].text) == (True, True)
    assert all(f"+diff --git {number}" in found[name].text for number, name in enumerate(odd[:-1]))
    assert len(json.loads((await morse("diff", "api", "--json")).stdout)["files"]) == len(found)
    assert "\\xff" in json.loads((await morse("diff", "--json")).stdout)["changes"][0]["files"]

    patch = shop.room.folder / "task.patch"
    patch.write_bytes((await morse("diff", task.id)).stdout.encode())
    shop.git("apply", "--index", str(patch))
    assert shop.git("write-tree") == shop.git("rev-parse", f"{task.commit}^{{tree}}")


async def test_control_characters_and_other_encodings_are_shown_as_text(shop, api, morse):
    await shop.finish(api, {"a\u202e": "\x1b[2J\rhidden\n", "b": b"caf\xe9\n"}, title="\x1b[2J")
    shown = (await morse("diff", "api")).stdout
    assert all(line.isprintable() for line in shown.replace("\t", "").split("\n"))
    assert ("+\\u001b[2J\\u000dhidden" in shown, "+caf\\xe9" in shown) == (True, True)


async def test_an_agents_attributes_hide_nothing(shop, api):
    task = await shop.finish(api, {".gitattributes": "* -diff\n", "cart.py": "TAX = 20\n"})
    for target in (task.id, "api"):
        assert "+TAX = 20" in (await shop.box.diff(target)).files[1].text


@pytest.mark.parametrize("by_hand", [[], [{"mine.py": "pass\n"}]])
async def test_a_task_whose_work_was_undone_shows_no_patch(shop, api, by_hand):
    task = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    await shop.person.reopen_task(task.id, "Take that out again.")
    await api.take_task(task.id)
    shop.write({"tax.py": None}, by=api)
    await api.finish_task(task.id)
    for files in by_hand:
        shop.commit(files)
    assert (await shop.box.diff(task.id)).files == ()


async def finish_in_two_commits(shop, agent, name):
    """Finishes a task whose first commit is the agent's own."""
    task = await shop.person.add_task(name)
    await agent.take_task(task.id)
    shop.commit({f"{name}1.py": f"{name} = 1\n"}, by=agent)
    shop.write({f"{name}2.py": f"{name} = 2\n"}, by=agent)
    await agent.finish_task(task.id)
    return await shop.task(task)


async def paths_of(shop, task):
    return [file.path for file in (await shop.box.diff(task.id)).files]


@pytest.mark.parametrize("how", ["fast-forward", "cherry-pick"])
@pytest.mark.parametrize("together", [True, False])
async def test_a_task_landed_by_hand_shows_all_its_commits(shop, api, how, together):
    start = shop.git("rev-parse", "main")
    first, second = [await finish_in_two_commits(shop, api, name) for name in "ab"]
    if how == "cherry-pick":
        shop.commit({"mine.py": "pass\n"})
    for task in [second] if together else [first, second]:
        if how == "cherry-pick":
            shop.git("cherry-pick", f"{start}..{task.commit}")
        else:
            shop.git("merge", "--ff-only", task.commit)
        start = task.commit
    shop.commit({"later.py": "pass\n"})
    assert await paths_of(shop, first) == ["a1.py", "a2.py"]
    assert await paths_of(shop, second) == ["b1.py", "b2.py"]


async def test_a_fast_forwarded_task_does_not_show_what_it_merged_from_the_base(shop, api):
    task = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.commit({"mine.py": "pass\n"})
    await shop.person.reopen_task(task.id, "Merge main.")
    await api.take_task(task.id)
    await api.finish_task(task.id)
    shop.git("merge", "--ff-only", "morse/api")
    assert await paths_of(shop, task) == ["tax.py"]


@pytest.mark.both_ways
async def test_a_worktree_in_which_git_fails_is_named_and_the_others_show(shop, api, web, morse):
    shop.write({"page.py": "pass\n"}, by=web)
    (shop.repository.shared / "worktrees/api/index").write_text("damaged")
    done = await morse("diff")
    assert (done.returncode, "+1 −0" in done.stdout) == (3, True)
    assert "api's worktree" in done.stderr
    assert "`git status` failed" in done.stderr
    found = json.loads((await morse("diff", "--json")).stdout)
    assert [one["agent"] for one in found["changes"]] == ["web"]
    assert "`git status` failed" in found["failures"]["api"]
    with pytest.raises(InputError, match="api's worktree could not be read"):
        await shop.box.changes()
