"""Files that two agents want, and paths as the repository sees them."""

import subprocess

import pytest

from morse_core import NotFoundError
from morse_core.git import locating
from morse_core.harnesses.hooks import edits
from morse_core.rules import files
from tests.support import service_of

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]


@pytest.fixture
def edit(box, api, web):
    def before_edit(name, *paths, worktree="/shop"):
        return service_of(box).turns(name).before_edit(worktree, "main", paths)

    return before_edit


async def stalls(box):
    return [stall.text for stall in (await box.overview()).stalls]


async def test_a_held_file_is_refused_once_and_then_is_a_collision(box, api, edit, clock):
    task = await api.add_task("a secret title", paths=["./src/../src/cart/", "*.sql", "!seed.sql"])
    assert await edit("web", "src/cart/early.py") is None
    await api.take_task(task.id)
    assert [await edit("api", "src/cart/a.py"), await edit("web", "db/seed.sql")] == [None, None]
    refusal = await edit("web", "README.md", "src/cart/tax.py", "db/a.sql", worktree="/other")
    assert f"src/cart/tax.py is held by api's task {task.id}" in refusal
    assert ("secret" in refusal, await stalls(box), await box.files("README.md")) == (
        False,
        [],
        [("README.md", [], [])],
    )
    for _ in range(2):
        assert await edit("web", "src/cart/tax.py", "db/a.sql", worktree="/other") is None
    assert await stalls(box) == ["api and web collided on db/a.sql and 1 other file"]
    assert (await box.counters()).notices == 0
    await api.finish_task(task.id)
    assert await edit("web", "src/cart/new.py") is None
    clock.advance(3600)
    assert (await stalls(box), await box.files()) == ([], [])


async def test_a_recent_edit_counts_while_its_maker_is_at_work_there(box, api, edit, clock):
    await edit("api", "a", "b", "c", "d")
    clock.advance(599)
    assert "api edited a here 10 min ago" in await edit("web", "a")
    await api.set_status("done")
    assert await edit("web", "b") is None
    await api.set_status("working")
    clock.advance(1)
    assert await edit("web", "c") is None
    await edit("api", "d"), await api.leave()
    assert await edit("web", "d") is None


async def test_another_worktree_disturbs_nobody_and_shows_as_an_overlap(box, edit):
    await edit("api", "src/cart.py", "src/own.py")
    assert await edit("web", "src/cart.py", worktree="/shop-web") is None
    overview = await box.overview()
    assert ([use.path for use in overview.overlaps], overview.needs) == (["src/cart.py"], [])
    assert [(a.branch, a.worktree) for a in overview.agents] == [
        ("main", "/shop"),
        ("main", "/shop-web"),
    ]
    assert [use.path for use in await box.files("src")] == ["src/cart.py", "src/own.py"]


async def test_what_is_noted_is_bounded(box, edit, clock, monkeypatch):
    monkeypatch.setattr(files, "EDITS_KEPT", 5)
    for number in range(9):
        clock.advance(1)
        await edit("api", f"file{number}")
    assert [use.path for use in await box.files()] == [f"file{n}" for n in range(4, 9)]


def test_a_path_is_the_same_whatever_the_worktree_link_or_spelling(tmp_path, monkeypatch):
    shop, linked = tmp_path / "shop", tmp_path / "shop-web"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for name in ("shop", "other"):
        subprocess.run([*git, "init", "-qb", "main", tmp_path / name], check=True)
    for words in (
        ["commit", "-qm", "a", "--allow-empty"],
        ["worktree", "add", "-qb", "web", linked],
    ):
        subprocess.run([*git, *words], cwd=shop, check=True)
    (shop / "src").mkdir()
    (tmp_path / "link").symlink_to(shop / "src")
    monkeypatch.chdir(shop / "src")
    for spelling in ("a.py", "./a.py", "../src/new/../a.py", f"{tmp_path}/link/a.py"):
        assert locating.place_of(spelling) == (str(shop), "main", "src/a.py")
    assert locating.place_of(f"{linked}/src/a.py") == (str(linked), "web", "src/a.py")
    for outside in ("../../other/a.py", "/etc/hosts", "nul\0"):
        assert locating.place_of(outside) is None
    patterns = [locating.as_pattern(p) for p in (f"{linked}/src/**", "/src/a.py", "*.py")]
    assert patterns == ["/src/**", "/src/a.py", "*.py"]


@pytest.mark.parametrize(
    ("claim", "path"),
    [
        ("app/[sku]/page.tsx", "app/[sku]/page.tsx"),
        ("app/[[...help-desk]]/page.tsx", "app/[[...help-desk]]/page.tsx"),
        ("[sku]/page.tsx", "[sku]/page.tsx"),
        ("Caf\u00e9/Api.py", "cafe\u0301/api.py"),
    ],
)
async def test_a_claim_that_is_a_files_own_path_holds_it(box, api, edit, claim, path):
    task = await api.take_task((await api.add_task("job", paths=claim)).id)
    assert f"is held by api's task {task.id}" in await edit("web", path)
    assert await box.files(path) == [(path, [("api", task.id)], [])]


async def test_a_recent_edit_counts_in_any_spelling(edit):
    await edit("api", "Caf\u00e9.py")
    assert "api edited cafe\u0301.py here" in await edit("web", "cafe\u0301.py")


async def test_a_claim_on_a_link_holds_the_link_and_its_target(shop):
    api, _ = [await shop.agent(name, worktree=False) for name in ("api", "web")]
    shop.write({"AGENTS.md": "", "lib/a.py": "", "../outside.txt": ""})
    for link, target in {"NOTES.md": "AGENTS.md", "src": "lib", "out": "../outside.txt"}.items():
        (shop.root / link).symlink_to(target)
    task = await api.add_task("job", paths=["NOTES.md", "src/*.py", "out"])
    assert task.paths == ("NOTES.md", "src/*.py", "out", "/AGENTS.md", "/lib/*.py")
    await api.take_task(task.id)
    turns = service_of(shop.boxes["web"]).turns("web")
    for path in ("AGENTS.md", "NOTES.md", "lib/b.py", "src/a.py", "out"):
        refusal = await edits.refusal(turns, "web", [path], project=shop.root, folder=shop.root)
        assert f"{path} is held by api's task" in refusal


async def test_a_recipients_pattern_does_not_backtrack(box, api):
    await box.join("a" * 64)
    with pytest.raises(NotFoundError, match="has a name like"):
        await api.send("*a" * 31 + "*b", "hello")
