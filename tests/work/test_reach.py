"""An agent gains no reach through morse's git. Each trap here only touches a file of the test's."""

import pytest

from morse_core import InputError, MorseError
from morse_core.types.code import Code, Finding
from tests.support import service_of

pytestmark = pytest.mark.anyio
HOOKS = (
    *("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("post-merge", "post-checkout", "post-index-change", "reference-transaction"),
)


@pytest.fixture
def trap(shop):
    """A program that notes each run in `trap.log`, beside itself."""
    program = shop.room.folder / "trap"
    program.write_text(f'#!/bin/sh\necho "$0 $*" >> {program}.log\n')
    program.chmod(0o755)
    return program


def runs_of(trap):
    log = trap.with_suffix(".log")
    return log.read_text() if log.exists() else ""


async def use_every_git_step(shop, api, web):
    """Commits, merges with and without a conflict, measures, shows and discards."""
    first = await shop.finish(web, {"page.py": "pass\n"})
    await shop.finish(api, {"cart.py": "TAX = 20\n"})
    await shop.finish(api, {"tax.py": "pass\n"}, after=[first])
    second = await shop.finish(web, {"cart.py": "TAX = 19\n"})
    done = await shop.finish(api, {"cart.py": "TAX = 39\n"}, after=[second])
    assert second.commit in shop.git("rev-list", done.commit)
    shop.write({"draft.py": "pass\n"}, by=api)
    await shop.box.changes(), await shop.box.diff("api"), await shop.person.discard("api")


async def test_no_hook_monitor_or_signing_program_runs(shop, api, web, trap):
    folder = shop.room.folder / "hooks"
    folder.mkdir()
    for name in HOOKS:
        (folder / name).symlink_to(trap)
    with (shop.root / ".git/config").open("a") as settings:
        settings.write(
            f"[core]\nhooksPath = {folder}\nfsmonitor = {trap}\n[gpg]\nprogram = {trap}\n"
            f'[commit]\ngpgSign = true\n[branch "morse/api"]\nmergeOptions = --gpg-sign\n'
            f'[diff]\nexternal = {trap}\n[hook "lint"]\ncommand = {trap}\n'
            + "".join(f"event = {name}\n" for name in HOOKS)
        )
    await use_every_git_step(shop, api, web)
    assert runs_of(trap) == ""
    shop.git("status")
    assert runs_of(trap), "plain git does run it"


async def test_the_persons_own_filter_runs(shop, api):
    shop.git("config", "filter.upper.clean", "tr a-z A-Z")
    task = await shop.finish(api, {".gitattributes": "*.txt filter=upper\n", "a.txt": "quiet\n"})
    assert shop.git("show", f"{task.commit}:a.txt") == "QUIET"


@pytest.mark.parametrize("place", [".", "lib"])
async def test_a_rewritten_git_file_is_not_followed(shop, trap, place):
    shop.add_submodule()
    shop.git("config", "--file", ".gitmodules", "submodule.lib.ignore", "none")
    shop.commit({})
    api, web = await shop.agent("api"), await shop.agent("web")
    folder, decoy = shop.tree(api) / place, shop.room.folder / "decoy"
    shop.git("clone", "--template=", str(folder), str(decoy))
    shop.git("config", "filter.trap.clean", str(trap), cwd=decoy)
    (decoy / ".git/info").mkdir(exist_ok=True)
    (decoy / ".git/info/attributes").write_text("* filter=trap\n")
    (folder / ".git").write_text(f"gitdir: {decoy}/.git\n")
    (folder / ("lib.py" if place == "lib" else "cart.py")).touch()
    before = shop.git("for-each-ref", cwd=decoy)
    await use_every_git_step(shop, api, web)
    shop.commit({"mine.py": "pass\n"})
    assert (await shop.take(api)).advice is None
    assert shop.worktree(api).git.run("ls-files", "-v", "lib") == "H lib", "it is hidden no longer"
    assert (runs_of(trap), shop.git("for-each-ref", cwd=decoy)) == ("", before)
    shop.git("status", cwd=folder)
    assert runs_of(trap), "plain git does run it"


async def test_an_inherited_git_dir_is_ignored(shop):
    own, before = shop.root / ".git", shop.git("rev-parse", "main")
    inherited = {"GIT_DIR": own, "GIT_WORK_TREE": shop.root, "GIT_INDEX_FILE": own / "index"}
    api = await shop.agent("api", **{name: str(path) for name, path in inherited.items()})
    task = await shop.finish(api, {"tax.py": "pass\n"})
    assert shop.git("rev-parse", "main", "morse/api").split() == [before, task.commit]
    assert shop.git("status", "-s") == shop.git("status", "-s", by=api) == ""


@pytest.mark.both_ways
async def test_a_reported_commit_or_branch_is_checked(shop, api, web):
    task, tip = await shop.take(api), shop.git("rev-parse", "main")
    tasks = service_of(shop.boxes["api"]).act_as("api").tasks
    wrong = [Code("morse/api", commit) for commit in ("main", "--all", tip[:12], f"{tip}\n")]
    for code in (*wrong, Code("main", tip), Code("morse/web", tip)):
        with pytest.raises(InputError, match="full id of a commit on morse/api"):
            await tasks.finish(task.id, None, code)

    await tasks.finish(task.id, None, Code("morse/api", shop.git("rev-parse", "main^{tree}")))
    with pytest.raises(InputError, match=r"not in this repository\. Fetch api's branch morse/api"):
        await shop.box.diff(task.id)
    assert "not in this repository" in (await shop.take(web, after=[task])).advice
    assert not (await shop.task(task)).landed


@pytest.mark.parametrize("via", ["server"])
async def test_an_agents_token_records_no_landing_and_no_figures_of_anothers(shop, api, web):
    task = await shop.finish(api, {"tax.py": "pass\n"})
    room, (_, others) = service_of(shop.boxes["api"]), await shop.box.changes()
    for call in (
        room.maintenance.record_findings([Finding(task.id, task.commit, "main", task.commit, "")]),
        room.maintenance.record_changes([], ["web"]),
        room.act_as("api").operator.discard("api", "main"),
        room.turns("api").record_changes(others._replace(files=(7,))),
    ):
        with pytest.raises(MorseError):
            await call
    await room.turns("web").record_changes(others._replace(added=7))  # taken as api's own
    assert [own.added for own in await room.queries.changes()] == [7, 0]
    assert len(await shop.stalls("review")) == 1
    unnamed = await shop.mailbox(shop.root, MORSE_TOKEN=await shop.server.token("api"))
    assert len(await unnamed.changes()) == 2, "it may still look"
