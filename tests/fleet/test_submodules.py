"""Submodules in the worktrees of `up` and `down --clean`."""

import shutil

import pytest

from morse_core.errors import InputError
from tests.fleet.preparing import clean, up

pytestmark = pytest.mark.anyio


def commit_in(shop, path, text, by=None):
    """Commits a file in a submodule, and returns the commit."""
    folder = shop.tree(by) / path
    (folder / "lib.py").write_text(text)
    shop.git("add", "--all", cwd=folder)
    shop.git("commit", "--quiet", "--message", text, cwd=folder)
    return shop.git("rev-parse", "HEAD", cwd=folder)


@pytest.fixture
def nested(shop):
    """`lib` holds `lib/deep`. Their origin is gone, and git refuses local paths, as by default."""
    shop.add_submodule()
    origin = shop.room.folder / "lib-origin"
    shop.git("submodule", "add", str(origin), "deep", cwd=shop.root / "lib")
    commit_in(shop, "lib", "outer")
    shop.commit({})
    shutil.rmtree(origin)
    shop.git("config", "--global", "--unset", "protocol.file.allow")
    return shop


async def test_they_come_from_the_persons_checkout_at_any_depth(nested):
    shop, configuration = nested, nested.read(".git/config")
    assert await up(shop, "api", "web") == [[], []]
    assert shop.read("lib/deep/lib.py", "api") == "VERSION = 1\n"
    assert shop.git("status", "--porcelain", by="api") == ""
    url = shop.git("config", "remote.origin.url", cwd=shop.tree("api") / "lib/deep")
    assert (url, shop.read(".git/config")) == (str(shop.room.folder / "lib-origin"), configuration)

    shutil.rmtree(shop.tree("web"))
    commit_in(shop, "lib/deep", "deeper")
    commit_in(shop, "lib", "newer")
    shop.commit({})
    await up(shop, "api", "web")
    for name in ("api", "web"):
        assert shop.read("lib/deep/lib.py", name) == "deeper"
        assert shop.git("status", "--porcelain", by=name) == ""
    assert await clean(shop) == (["api", "web"], {})


async def test_one_that_the_base_has_gained_is_checked_out(shop):
    await up(shop, "api")
    shop.add_submodule()
    await up(shop, "api")
    assert shop.read("lib/lib.py", "api") == "VERSION = 1\n"


async def test_one_that_the_person_lacks_is_cloned_or_else_reported(shop):
    shop.add_submodule()
    shop.git("submodule", "deinit", "--all")
    shutil.rmtree(shop.root / ".git/modules")
    origin, configuration = shop.room.folder / "lib-origin", shop.read(".git/config")
    origin.rename(away := origin.with_name("away"))
    with pytest.raises(InputError, match=r"submodule lib\..*git submodule update --init"):
        await up(shop, "api")
    away.rename(origin)
    await up(shop, "api")
    assert shop.read("lib/lib.py", "api") == "VERSION = 1\n"
    assert shop.read(".git/config") == configuration


async def test_one_that_is_never_to_be_updated_is_left_out(shop):
    shop.add_submodule()
    shop.git("config", "--file", ".gitmodules", "submodule.lib.update", "none")
    shop.commit({})
    shop.git("submodule", "deinit", "--all")
    shutil.rmtree(shop.root / ".git/modules")
    assert (await up(shop, "api"), shop.read("lib/lib.py", "api")) == ([[]], None)


async def test_an_agents_work_in_one_outlasts_up_and_clean(nested):
    shop = nested
    await up(shop, "edits", "moves", "stashes")
    shop.write({"lib/deep/lib.py": "edited"}, "edits")
    own = commit_in(shop, "lib", "committed", "moves")
    shop.write({"lib/deep/lib.py": "stashed"}, "stashes")
    shop.git("stash", cwd=shop.tree("stashes") / "lib/deep")
    await up(shop, "edits", "moves", setup="true")
    assert shop.git("rev-parse", "HEAD", cwd=shop.tree("moves") / "lib") == own
    assert (await clean(shop)).kept == {
        "edits": "it has uncommitted files in lib/deep",
        "moves": "it has 1 uncommitted file",
        "stashes": "lib/deep has work that is in no other repository",
    }


async def test_a_redirected_git_file_is_not_followed(shop):
    shop.add_submodule()
    await up(shop, "api")
    other = shop.room.folder / "lib-origin"
    shop.write({"lib/.git": f"gitdir: {other}/.git\n"}, "api")
    before = shop.git("rev-parse", "HEAD", cwd=other)
    newer = commit_in(shop, "lib", "newer")
    shop.commit({})
    await up(shop, "api")
    heads = [shop.git("rev-parse", "HEAD", cwd=one) for one in (other, shop.tree("api") / "lib")]
    assert heads == [before, newer]
