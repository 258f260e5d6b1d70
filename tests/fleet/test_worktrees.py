"""What `up` and `down --clean` do to worktrees, with real git and no tmux."""

import asyncio
import os
import shutil

import psutil
import pytest

from morse_core import service
from morse_core.errors import InputError
from morse_core.fleet import worktrees
from morse_core.git import checkouts
from morse_core.git.program import Git
from morse_core.git.repository import Repository
from morse_core.service import credentials
from morse_core.work.preparing import SetupError
from morse_core.work.project import Project
from tests.fleet.preparing import clean, up
from tests.support import eventually, service_of

pytestmark = pytest.mark.anyio

FILES = {f"src/{number}.py": f"first = {number}\nsecond = {number}\n" for number in range(6)}
COUNTED = "echo run >> ../runs"


def files_in(shop, name):
    return set(shop.git("ls-files", "--others", by=name).split())


@pytest.mark.parametrize(
    "patterns",
    [".env\ncerts/\n*.txt\n!old.pem\n", "\ufeff.env\r\n\r\n# keys\r\ncerts\r\n*.txt"],
    ids=["clean", "from-windows"],
)
async def test_only_ignored_files_that_are_named_are_copied_in(shop, patterns):
    shop.commit({".gitignore": ".env\ncerts/\n*.log\n"})
    copies = {".env": "KEY=1", "web/.env": "KEY=2", "certs/dev/:[a].pem": "key"}
    shop.write(copies | {"a.log": "", "notes.txt": "", ".worktreeinclude": patterns})
    (shop.root / ".env").chmod(0o600)
    assert await up(shop, "api", "web") == [[], []]
    assert files_in(shop, "api") == files_in(shop, "web") == set(copies)
    assert {path: shop.read(path, "api") for path in copies} == copies
    assert (shop.tree("api") / ".env").stat().st_mode & 0o777 == 0o600


async def test_no_copy_goes_through_a_tracked_link_or_file(shop, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (shop.root / "linked").symlink_to(outside)
    (shop.root / "key").symlink_to(outside / "key")
    shop.commit({"plain": "tracked"})
    shop.write(dict.fromkeys(["linked", "key", "plain"]))
    shop.git("rm", "--quiet", "--cached", "key")
    shop.write({".gitignore": ".env\nkey\n", ".worktreeinclude": ".env\nkey\n"})
    shop.write(dict.fromkeys([".env", "linked/.env", "plain/.env", "key"], "secret"))
    await up(shop, "api")
    assert (list(outside.iterdir()), files_in(shop, "api")) == ([], {".env"})


async def test_the_note_on_env_comes_once_and_its_advice_works(shop):
    shop.write({".env": "KEY=1"})
    (note,) = [note for notes in await up(shop, "api", "web") for note in notes]
    assert ".env was not copied" in note
    assert await up(shop, "api", "web") == [[], []]
    shop.write({".worktreeinclude": ".env"})
    shop.write({".env": "KEY=own"}, "web")
    await up(shop, "api", "web")
    assert [shop.read(".env", name) for name in ("api", "web")] == ["KEY=1", "KEY=own"]


async def test_setups_run_side_by_side_and_show_their_lines(shop):
    lines = []
    meet = "until [ -e ../api/here ] && [ -e ../web/here ]; do sleep 0.02; done"
    setup = f": > here; {meet}; printf '\\033[31mdone\\033[0m\\n'"
    await up(shop, "api", "web", setup=setup, on_line=lines.append)
    assert sorted(lines) == [setup, setup, "done", "done"]


async def test_setup_runs_again_only_if_it_failed_or_has_changed(shop):
    failing = f"{COUNTED}; seq 100; exit 7"
    for setup, runs in ((COUNTED, 1), (COUNTED, 1), (failing, 2), (failing, 3), (COUNTED, 4)):
        if setup == failing:
            with pytest.raises(SetupError, match="exit 7") as failure:
                await up(shop, "api", setup=setup)
            assert failure.value.last_lines.endswith("99\n100")
        else:
            await up(shop, "api", setup=setup)
        assert shop.read("../runs", "api").count("run") == runs


async def test_an_interrupted_setup_ends_and_runs_again(shop):
    lines, setup = asyncio.Queue(), "[ -e ../quick ] || { sleep 60 & echo $!; wait; }; : > ready"
    job = asyncio.create_task(up(shop, "api", setup=setup, on_line=lines.put_nowait))
    await lines.get()
    child = psutil.Process(int(await lines.get()))
    job.cancel()
    await asyncio.wait([job])
    eventually(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert shop.read("ready", "api") is None
    shop.write({"../quick": ""}, "api")
    await up(shop, "api", setup=setup)
    assert shop.read("ready", "api") == ""


@pytest.mark.parametrize("via", ["server"])
async def test_setup_gets_no_token_database_or_git_location(shop):
    given = {"MORSE_DB": "postgresql://me:secret@localhost/db", "PGPASSWORD": "secret"}
    given |= {"GIT_DIR": str(shop.root / ".git"), "NPM_KEY": "mine"}
    shop.box = await shop.mailbox(shop.root, **given)
    await up(shop, "api", setup="env > ../seen; git branch --show-current > ../branch")
    seen = shop.read("../seen", "api")
    assert [word in seen for word in (shop.env["MORSE_TOKEN"], "secret", "mine")] == [0, 0, 1]
    assert shop.read("../branch", "api") == "morse/api\n"


async def test_an_unused_worktree_moves_to_the_persons_branch(shop):
    await up(shop, "api", "web")
    shop.squash(shop.commit({"tax.py": "1"}, "web"))
    shop.git("switch", "--quiet", "-c", "release")
    tip = shop.commit({"tax.py": "2"})
    assert shop.worktree("api").base()[0] == "main"
    assert await up(shop, "api", "web") == [[], []]
    for name in ("api", "web"):
        assert (shop.worktree(name).head(), shop.worktree(name).base()) == (tip, ("release", tip))


async def test_a_task_that_was_merged_by_hand_stays_landed_when_the_base_changes(shop):
    shop.git("branch", "release")
    task = await shop.finish(await shop.agent("api"), {"tax.py": "1"})
    shop.git("merge", "--quiet", task.commit)
    shop.git("switch", "--quiet", "release")
    assert await up(shop, "api") == [[]]
    assert (shop.read("tax.py", "api"), (await shop.task(task)).landed) == (None, True)


@pytest.mark.parametrize("is_ahead", [True, False])
async def test_any_other_worktree_stays_on_its_base_and_up_says_why(shop, is_ahead):
    await up(shop, "dirty", "ahead", "away")
    await shop.take(await shop.agent("busy"))
    shop.write({"draft.py": ""}, "dirty")
    shop.commit({"tax.py": ""}, "ahead")
    shop.git("switch", "--quiet", "-c", "spike", by="away")
    shop.git("switch", "--quiet", "-c", "release")
    if is_ahead:
        shop.commit({"new.py": ""})
    everyone, stays = (
        ("dirty", "ahead", "busy", "away"),
        "its worktree was not moved to release, as",
    )
    assert await up(shop, *everyone) == [
        [f"{stays} it has 1 uncommitted file"],
        [f"{stays} it has 1 commit that main lacks"],
        [f"{stays} it has a task in hand"],
        ["its worktree is on spike, and was left there"],
    ]
    assert {(shop.worktree(n).base()[0], shop.read("new.py", n)) for n in everyone} == {
        ("main", None)
    }


async def test_moving_a_worktree_overwrites_no_ignored_file(shop):
    await up(shop, "api")
    shop.write({".env": "own"}, "api")
    shop.commit({".gitignore": "", ".env": "tracked"})
    assert await up(shop, "api") == [["its worktree was not moved to main, as .env is in the way"]]
    assert shop.read(".env", "api") == "own"


async def test_a_worktree_that_0_2_made_carries_on(shop):
    shop.git("worktree", "add", "--quiet", "-b", "morse/api", str(shop.tree("api")))
    head = shop.commit({"tax.py": "1"}, "api")
    shop.write({"cart.py": "edited"}, "api")
    assert await up(shop, "api") == [[]]
    tree = shop.worktree("api")
    assert (tree.head(), tree.notes.base, shop.read("cart.py", "api")) == (head, "main", "edited")


@pytest.mark.parametrize("has_lock", [True, False], ids=["by-0.2", "by-0.3"])
async def test_a_checkout_that_was_killed_is_finished(shop, has_lock):
    shop.commit(FILES)
    shop.git("worktree", "add", "--no-checkout", "-b", "morse/api", str(shop.tree("api")))
    private = shop.worktree("api").private
    (private / "index.lock").touch()
    if has_lock:
        (private / "locked").write_text("initializing\n")
    shop.write({"cart.py": "edited", "src/0.py": FILES["src/0.py"], "src/1.py": "fir"}, "api")
    assert await up(shop, "api") == [["its worktree lacked files, which were checked out"]]
    assert shop.git("status", "--porcelain", by="api") == " M cart.py"
    assert "locked" not in shop.git("worktree", "list")


async def test_so_is_one_that_is_interrupted_twice(shop, monkeypatch):
    shop.commit(FILES)
    shop.git("worktree", "add", "--no-checkout", "-b", "morse/api", str(shop.tree("api")))
    shop.write({"src/0.py": FILES["src/0.py"]}, "api")
    attempt = Git.attempt

    def killed_at_the_files(git, *words, **options):
        if words[0] == "checkout-index":
            raise KeyboardInterrupt
        return attempt(git, *words, **options)

    with monkeypatch.context() as patched:
        patched.setattr(Git, "attempt", killed_at_the_files)
        with pytest.raises(KeyboardInterrupt):
            checkouts.ensure(shop.repository, "api")
    await up(shop, "api")
    assert shop.git("status", "--porcelain", by="api") == ""


@pytest.mark.parametrize("left", [[], [".git"], [".git", ".gitignore"]])
async def test_an_emptied_folder_is_filled_and_keeps_what_was_staged(shop, left):
    shop.commit(FILES | {".gitignore": ".env\n*.log\n"})
    await up(shop, "api", setup=COUNTED)
    shop.write({"cart.py": "staged", ".gitignore": ".env\n"}, "api")
    shop.git("add", "cart.py", by="api")
    for entry in shop.tree("api").iterdir():
        if entry.name not in left:
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    ((note,),) = await up(shop, "api", setup=COUNTED)
    assert ("lacked files" if left else "was missing") in note
    edited = [" M .gitignore"] if ".gitignore" in left else []
    assert shop.git("status", "--porcelain", by="api").split("\n") == [*edited, "M  cart.py"]
    assert shop.read("../runs", "api") == "run\nrun\n"


async def test_an_emptied_folder_gets_its_conflict_back(shop):
    await up(shop, "api")
    shop.commit({"cart.py": "TAX = 1\n"}, "api")
    shop.git("merge", shop.commit({"cart.py": "TAX = 2\n"}), by="api", check=False)
    shutil.rmtree(shop.tree("api"))
    await up(shop, "api")
    assert shop.read("cart.py", "api").startswith("<<<<<<<")


async def relocate(shop, how):
    old, shop.root = shop.root, shop.root.with_name("store")
    how(old, shop.root)
    shop.box = await shop.mailbox(shop.root)
    shop.repository = Repository.at(shop.root, shop.env)
    return old


@pytest.fixture
def by_path(shop):
    """Lets the room go by the repository's path, as it does unless one is named."""
    shop.env.pop("MORSE_ROOM", None)


@pytest.mark.usefixtures("by_path")
@pytest.mark.parametrize(
    ("how", "said"), [(os.rename, "has moved"), (shutil.copytree, "was copied")]
)
async def test_a_moved_repository_is_mended_and_its_old_room_is_named(shop, how, said):
    shop.box = await shop.mailbox(shop.root)
    await up(shop, "api", "web")
    await shop.box.acting_as().add_task("Earlier")
    shop.write({"draft.py": "kept"}, "api")
    old = await relocate(shop, how)
    assert await up(shop, "api") == [
        [
            f"the repository {said} from {old}, and its worktrees were mended. "
            "This is the new room store. Earlier mail and tasks: `morse --room shop`"
        ]
    ]
    for root in filter(os.path.exists, (old, shop.root)):
        for tree in (root / ".morse/worktrees" / name for name in ("api", "web")):
            assert shop.git("rev-parse", "--git-common-dir", cwd=tree) == str(root / ".git")
            assert f"{tree} " in shop.git("worktree", "list", cwd=root)
    assert (shop.read("draft.py", "api"), await up(shop, "api", "web")) == ("kept", [[], []])


@pytest.mark.usefixtures("by_path")
async def test_a_move_is_noticed_with_no_worktree_and_names_the_old_login(shop, monkeypatch):
    async def survey():
        notes = []
        async with service.connect(folder=shop.root, environ=shop.env) as room:
            await worktrees.Preparer(room, shop.root, None).survey(notes)
        return notes

    shop.env.pop("MORSE_DB", None)
    assert await survey() == []
    monkeypatch.chdir(shop.root)
    url = shop.room.serve().url
    credentials.save(service_of(shop.box).settings, credentials.Login(url, "morse_unused"))
    old = await relocate(shop, os.rename)
    assert await survey() == [
        f"the repository has moved from {old}. Its room was behind a server: `morse login {url}`"
    ]
    assert await survey() == []


@pytest.mark.parametrize(
    ("name", "branch", "remedy"),
    [
        ("api", "morse", "git branch -m morse NEW-NAME"),
        ("api", "morse/api/old", "git branch -m morse/api/old NEW-NAME"),
        ("api", "morse/api", "Switch to another branch there"),
        ("db.lock", "mine", "Choose a name"),
        ("a..b", "mine", "Choose a name"),
        (".landing", "mine", "Choose a name"),
    ],
)
async def test_what_git_would_refuse_is_told_with_its_remedy(shop, name, branch, remedy):
    checkouts.ensure_scratch(shop.repository, "HEAD")
    shop.git("switch", "--quiet", "-c", branch)
    with pytest.raises(InputError, match=remedy):
        await up(shop, name)


async def test_no_hook_runs(shop):
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        shop.write({f"hooks/{hook}": f"#!/bin/sh\n: > '{shop.root}/ran'; exit 1"})
        (shop.root / "hooks" / hook).chmod(0o755)
    shop.commit({})
    shop.git("config", "core.hooksPath", "hooks")
    assert await up(shop, "api") == [[]]
    assert (shop.read("cart.py", "api"), shop.read("ran")) == ("TAX = 0\n", None)


@pytest.mark.parametrize("path", ["worktrees", "worktrees/.gitignore", "worktrees/api"])
async def test_nothing_is_written_through_a_link(shop, tmp_path, path):
    (outside := tmp_path / "outside").mkdir()
    (link := shop.root / ".morse" / path).parent.mkdir(parents=True)
    link.symlink_to(outside / "file" if path.endswith("ignore") else outside)
    with pytest.raises(InputError, match="Remove the link"):
        await up(shop, "api")
    assert list(outside.iterdir()) == []


async def test_an_agent_whose_name_changes_case_keeps_its_folder(shop):
    await up(shop, "api")
    preparer = worktrees.Preparer(service_of(shop.box), shop.root, None)
    assert await preparer.prepare("API", [], print) == shop.tree("api")


async def test_clean_removes_only_what_holds_no_work(shop):
    kept = {
        "ahead": "it has 1 commit that main lacks",
        "away": "it is not on morse/away",
        "dirty": "it has 1 uncommitted file",
        "live": "it is running",
        "locked": "it is locked (`git worktree unlock` undoes that)",
        "nested": "clone/ has work that is in no other repository",
    }
    await up(shop, "idle", *kept)
    task = await shop.finish(await shop.agent("landed"), {"tax.py": "1", "cache/a/.env": "key"})
    (shop.tree("landed") / "cache/a").chmod(0o500)
    shop.squash(task.commit)
    shop.commit({"new.py": ""}, "ahead")
    shop.git("switch", "--quiet", "--detach", by="away")
    shop.write({"new.py": ""}, "dirty")
    shop.git("worktree", "lock", str(shop.tree("locked")))
    shop.git("init", "--quiet", "clone", by="nested")
    checkouts.ensure_scratch(shop.repository, "HEAD")
    project = Project(service_of(shop.box), shop.root)
    assert await worktrees.clean(project, ["IDLE"], lambda name: None) == (["idle"], {})
    assert await clean(shop, running=["live"]) == (["landed"], kept)
    assert {*os.listdir(shop.root / ".morse/worktrees")} == {".gitignore", *kept}
    branches = shop.git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/morse")
    assert (branches.split(), (await shop.task(task)).landed) == ([*kept], True)
    assert await up(shop, "landed") == [[]]


async def test_clean_clears_a_deleted_worktree_away_unless_git_holds_work_of_it(shop):
    await up(shop, "done", "ahead", "staged")
    shop.commit({"new.py": "1"}, by="ahead")
    shop.write({"new.py": "2"}, by="staged")
    shop.git("add", "new.py", by="staged")
    for name in ("done", "ahead", "staged"):
        shutil.rmtree(shop.tree(name))
    removed, kept = await clean(shop)
    assert (removed, [*kept]) == (["done"], ["ahead", "staged"])
    assert "morse/ahead has work that main lacks" in kept["ahead"]
    assert "morse/done" not in shop.git("branch") + shop.git("worktree", "list")
    await up(shop, "ahead", "staged")
    assert [shop.read("new.py", name) for name in ("ahead", "staged")] == ["1", "2"]
