"""What hooks tell the room: an agent's changes at a turn's end, and edits outside its worktree."""

import json

import pytest

pytestmark = pytest.mark.anyio


@pytest.fixture
def hook(shop, morse):
    async def run(agent, event, **payload):
        given = {"hook_event_name": event, "session_id": "s1", "cwd": str(shop.tree(agent))}
        done = await morse("hook", "codex", by=agent, stdin=json.dumps(given | payload))
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    return run


async def changes(shop):
    return {agent.name: agent.changes for agent in await shop.box.roster()}


async def overlaps(shop):
    return [use.path for use in await shop.box.files() if use.is_overlap]


@pytest.mark.both_ways
async def test_the_roster_has_the_changes_as_of_the_last_turns_end(shop, api, hook):
    await changes(shop)
    shop.write({"cart.py": "TAX = 20\n", "tax.py": "pass\n"}, by=api)
    assert (await changes(shop))["api"].files == ()
    await hook(api, "Stop")
    own = (await changes(shop))["api"]
    assert (own.uncommitted, own.added, own.removed, own.files) == (2, 2, 1, ("cart.py", "tax.py"))


@pytest.mark.both_ways
async def test_an_overlap_tells_if_it_conflicts_and_ends_when_mended(shop, hook, morse, predicting):
    shop.commit({"long.py": "a\n\n\n\nb\n"})
    api, web = await shop.agent("api"), await shop.agent("web")
    await changes(shop)
    shop.write({"cart.py": "TAX = 20\n", "long.py": "A\n\n\n\nb\n"}, by=api)
    shop.write({"cart.py": "TAX = 19\n", "long.py": "a\n\n\n\nB\n"}, by=web)
    await hook(api, "Stop"), await hook(web, "Stop")
    assert await overlaps(shop) == ["cart.py", "long.py"]
    assert (await changes(shop))["api"].conflicts == {"web": ("cart.py",)}
    listed = json.loads((await morse("files", "--json")).stdout)["files"]
    assert [use.get("conflict") for use in listed] == [True, None]

    shop.git("checkout", ".", by=web)
    await hook(web, "Stop")
    assert (await overlaps(shop), (await changes(shop))["api"].overlaps) == ([], ())


async def test_what_one_agent_merged_from_another_is_no_overlap(shop, api, web):
    first = await shop.finish(api, {"cart.py": "TAX = 20\n"})
    await shop.finish(web, {"cart.py": "TAX = 19\n"})
    assert await overlaps(shop) == ["cart.py"]
    await shop.finish(web, {"cart.py": "TAX = 39\n"}, after=[first])
    assert await overlaps(shop) == []


async def test_files_works_without_git(shop, api, morse):
    await api.take_task((await shop.person.add_task("job", paths="cart.py")).id)
    assert "holds it" in (await morse("files", PATH="/nowhere")).stdout


@pytest.mark.both_ways
async def test_an_edit_outside_ones_worktree_is_refused_once(shop, api, web, hook, morse):
    def edit(file):
        patch = {"command": f"*** Update File: {file}"}
        return hook(api, "PreToolUse", tool_name="apply_patch", tool_input=patch)

    assert await edit("cart.py") == await edit(shop.room.folder / "notes.txt") == ""
    for file in (shop.root / "cart.py", "../web/cart.py"):
        refusal = await edit(file)
        assert ("outside your worktree" in refusal, str(shop.tree(api)) in refusal) == (True, True)
        assert await edit(file) == ""
    assert "api edited outside its worktree" in (await morse("status")).stdout


async def test_a_worktree_in_which_git_fails_keeps_its_figures_and_holds_up_no_other(
    shop, api, web
):
    shop.commit({"tax.py": "a\n"}, by=api)
    await shop.box.changes()
    (shop.repository.shared / "worktrees/api/HEAD").write_text("damaged")
    shop.commit({"page.py": "a\nb\n"}, by=web)
    added = {one.name: one.changes.added for one in await shop.box.roster() if one.changes}
    assert added == {"api": 1, "web": 2}
