"""`take` brings the code that a task builds on into the taker's worktree."""

import json
import subprocess

import pytest

from morse_core import InputError, limits
from morse_core.git.program import Git
from tests.server.test_http import Caller, signed
from tests.support import PATIENCE, Server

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
    assert (taken.merged, taken.conflicts, taken.advice) == (("main", f"task {first.id}"), (), None)
    assert (shop.read("tax.py", by=web), shop.read("mine.py", by=web)) == ("RATE = 20\n", "pass\n")


async def test_a_conflict_is_left_in_the_files(shop, api, web):
    first = await shop.finish(api, {"cart.py": "TAX = 20\n"})
    await shop.finish(web, {"cart.py": "TAX = 19\n"})
    taken = await shop.take(web, after=[first])
    assert (taken.conflicts, "done commits it" in taken.advice) == (("cart.py",), True)
    assert "<<<<<<<" in shop.read("cart.py", by=web)


@pytest.mark.both_ways
async def test_two_predecessors_that_both_conflict_are_mended_in_turn(shop, api, web):
    db, qa = await shop.agent("db"), await shop.agent("qa")
    await shop.finish(web, {"cart.py": "TAX = 1\n"})
    before = [
        await shop.finish(api, {"cart.py": "TAX = 2\n"}),
        await shop.finish(db, {"cart.py": "TAX = 3\n"}),
        await shop.finish(qa, {"test.py": "pass\n"}),
    ]
    taken = await shop.take(web, after=before)
    assert (taken.conflicts, shop.read("test.py", by=web)) == (("cart.py",), "pass\n")
    assert f"take task {taken.id} again, to merge task {before[1].id}" in taken.advice
    with pytest.raises(InputError, match=r"markers remain in cart\.py"):
        await web.take_task(taken.id)

    shop.write({"cart.py": "TAX = 4\n"}, by=web)
    assert (await web.take_task(taken.id)).conflicts == ("cart.py",)
    shop.write({"cart.py": "TAX = 6\n"}, by=web)
    done = (await web.finish_task(taken.id)).task
    assert {task.commit for task in before} < set(shop.git("rev-list", done.commit).split())
    assert shop.git("show", f"{done.commit}:cart.py") == "TAX = 6"


async def test_uncommitted_files_put_the_merge_off_until_the_task_is_taken_again(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.write({"draft.py": "mine\n"}, by=web)
    taken = await shop.take(web, after=[first])
    assert (taken.state, shop.read("tax.py", by=web)) == ("taken", None)
    assert "uncommitted" in taken.advice
    assert f"take task {taken.id} again" in taken.advice

    assert (await web.take_task(taken.id)).advice is None
    assert (shop.read("tax.py", by=web), shop.git("status", "-s", by=web)) == ("RATE = 20\n", "")
    assert shop.git("show", "morse/web:draft.py") == "mine"
    with pytest.raises(InputError, match="yours already"):
        await web.take_task(taken.id)


@pytest.mark.parametrize("source", ["base", "task"])
@pytest.mark.parametrize("added", [".env", ".env/inner"])
async def test_an_ignored_file_in_the_way_is_named_and_kept(shop, api, web, source, added):
    files = {added: "theirs\n", ".gitignore": ""}
    before = [await shop.finish(api, files)] if source == "task" else []
    if source == "base":
        shop.commit(files)
    shop.write({".env": "SECRET=1\n"}, by=web)
    taken = await shop.take(web, after=before)
    assert ("in the way: .env" in taken.advice, shop.read(".env", by=web)) == (True, "SECRET=1\n")
    shop.write({".env": None}, by=web)
    assert (await web.take_task(taken.id)).advice is None
    assert shop.read(added, by=web) == "theirs\n"


@pytest.mark.parametrize("how", ["merge", "squash"])
async def test_a_branch_that_has_wholly_landed_starts_again_from_the_base(shop, api, web, how):
    first = await shop.finish(api, {"cart.py": "TAX = 20\n"})
    shop.squash(first.commit) if how == "squash" else shop.git("merge", "--no-ff", first.commit)
    tip = shop.commit({"cart.py": "TAX = 21\n"})
    for agent in (api, web):
        taken = await shop.take(agent, after=[first])
        assert (taken.conflicts, shop.git("rev-parse", "HEAD", by=agent)) == ((), tip)


async def test_a_branch_with_unlanded_work_keeps_it(shop, api):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    shop.squash(first.commit)
    later = shop.commit({"later.py": "pass\n"}, by=api)
    await shop.take(api)
    assert later in shop.git("rev-list", "morse/api")


async def test_a_merge_that_git_refuses_leaves_the_task_taken(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    lock = shop.worktree(web).private / "index.lock"
    lock.touch()
    taken = await shop.take(web, after=[first])
    assert (taken.state, f"take task {taken.id} again" in taken.advice) == ("taken", True)
    lock.unlink()
    await web.take_task(taken.id)
    assert shop.read("tax.py", by=web) == "RATE = 20\n"


@pytest.mark.parametrize("where", ["main checkout", "another branch", "another's worktree"])
async def test_nothing_is_merged_or_committed_outside_ones_own_worktree(shop, api, web, where):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    place = None if where == "main checkout" else web
    if where == "another branch":
        shop.git("switch", "--create", "side", by=web)
    name = "web" if where == "another branch" else "lead"
    agent = (await shop.mailbox(shop.tree(place), name)).acting_as(name)
    await agent.register()
    taken = await shop.take(agent, after=[first])
    assert (taken.builds_on[0].commit, "not merged here" in taken.advice) == (first.commit, True)
    shop.write({"draft.py": "pass\n"}, by=place)
    assert (await agent.finish_task(taken.id)).task.commit is None
    assert (shop.read("tax.py", place), shop.git("status", "-s", by=place)) == (None, "?? draft.py")


@pytest.mark.both_ways
async def test_assign_hands_over_what_a_dead_owner_had_committed(shop, api, web):
    task = await shop.take(api)
    follower = await shop.add(web, after=[task])
    shop.commit({"tax.py": "RATE = 20\n"}, by=api)
    shop.write({"draft.py": "pass\n"}, by=api)
    await api.leave()
    await shop.person.assign_task(task.id, "web")
    assert (await web.take_task()).id == task.id
    assert (shop.read("tax.py", by=web), shop.read("draft.py", by=web)) == ("RATE = 20\n", None)
    assert (await shop.task(follower)).waits_on == (task.id,)
    assert (await web.finish_task(task.id)).task.branch == "morse/web"


async def test_assign_hands_over_nothing_of_the_owners_other_tasks(shop, api, web):
    await shop.finish(api, {"tax.py": "RATE = 20\n"})
    task = await shop.take(api)
    assert (await shop.person.assign_task(task.id, "web")).commit is None


async def test_the_tools_of_a_server_run_no_git(shop, served, api, monkeypatch):
    task = await shop.add(api)
    await api.leave()
    monkeypatch.chdir(shop.tree(api))
    monkeypatch.setattr(Git, "attempt", lambda *words, **options: pytest.fail("git was started"))
    shop.write({"tax.py": "RATE = 20\n"}, by=api)
    async with signed(served, await served.token("api")) as http:
        call = Caller(http)
        assert (await call("task", action="take"))["task"]["id"] == task.id
        arguments = {"action": "done", "id": task.id}
        await call.post("tools/call", {"name": "morse_task", "arguments": arguments}, id=9)
    monkeypatch.undo()
    assert ((done := await shop.task(task)).state, done.commit) == ("done", None)


async def test_the_largest_results_and_the_tools_stay_within_their_limits(shop, api, web):
    heavy = "\x1b" * limits.LINE_CHARS  # each is written as an escape of six characters
    names = [f"{'é' * 100}/{'ü' * 100}/{'ö' * 100}/{number}" for number in range(60)]
    before = [await shop.finish(api, dict.fromkeys(names, "api\n"))]
    for _ in range(limits.TASK_BLOCKERS - 1):
        task = await shop.person.add_task("job")
        before.append((await shop.person.finish_task(task.id, note=heavy)).task)
    await shop.finish(web, dict.fromkeys(names, "web\n"))
    paths = [f"{number:03}{'x' * 50}" for number in range(limits.TASK_PATHS)]
    task = await shop.person.add_task(
        heavy, body=heavy * 20, to="web", after=[one.id for one in before], paths=paths
    )
    await shop.person.finish_task(task.id)
    await shop.person.reopen_task(task.id, heavy * 20)
    await web.leave()

    words = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": None}
    server = Server(shop.room.start("mcp", popen=words, **shop.command(web))).greet()
    listed = server.start("task", action="list").text()
    taken = server.start("task", action="take", id=task.id).text()
    tools = server.request("tools/list", {}).result(PATIENCE)["result"]["tools"]
    server.kill()
    assert max(len(listed.encode()), len(taken.encode())) <= limits.RESULT_CHARS
    assert len(json.loads(taken)["builds_on"]) == limits.TASK_BLOCKERS
    assert "more files conflict" in taken
    definitions = [[tool["name"], tool["description"], tool["inputSchema"]] for tool in tools]
    assert len(json.dumps(definitions, separators=(",", ":"))) <= 4200


@pytest.mark.both_ways
async def test_code_reaches_through_tasks_that_changed_nothing_and_lands_in_order(shop):
    api, qa, web = [await shop.agent(name) for name in ("api", "qa", "web")]
    build = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    review = await shop.finish(qa, {}, after=[build])
    approval = await shop.finish(qa, {}, after=[review])
    assert (review.commit, approval.commit) == (None, None)
    taken = await shop.take(web, after=[approval])
    assert [(t.id, t.commit) for t in taken.builds_on] == [
        (approval.id, None),
        (build.id, build.commit),
    ]
    assert shop.read("tax.py", by=web) == "RATE = 20\n"
    shop.write({"tax.py": "RATE = 21\n"}, by=web)
    await web.finish_task(taken.id)

    (alone,) = await shop.person.land([taken.id])
    assert (alone.outcome, f"would also bring task {build.id}," in alone.text) == ("refused", True)
    landings = await shop.person.land([taken.id, build.id])
    assert [(one[0], one.outcome) for one in landings] == [
        (build.id, "landed"),
        (taken.id, "landed"),
    ]
    assert shop.read("tax.py") == "RATE = 21\n"


async def test_a_cancelled_tasks_code_is_not_reached(shop, api, web):
    first = await shop.finish(api, {"tax.py": "RATE = 20\n"})
    unwanted = await shop.finish(api, {"junk.py": ""}, after=[first])
    review = await shop.finish(api, {}, after=[unwanted])
    (
        await shop.person.reopen_task(unwanted.id, "Not this."),
        await shop.person.cancel_task(unwanted.id),
    )
    await shop.take(web, after=[review])
    assert (shop.read("tax.py", by=web), shop.read("junk.py", by=web)) == ("RATE = 20\n", None)
