"""With reftable, `.git/HEAD` does not name the branch. `TEST_GIT_FOLDER` names a newer git."""

import pytest

from morse_core.git import locating
from morse_core.types.agents import Profile
from tests.fleet.preparing import up

pytestmark = pytest.mark.anyio


async def test_the_roster_and_an_edit_have_the_branch(shop, monkeypatch):
    if shop.repository.git.version < (2, 46):
        pytest.skip("this git cannot migrate to reftable")
    if not (shop.root / ".git/reftable").exists():
        shop.git("refs", "migrate", "--ref-format=reftable")
    monkeypatch.setenv("PATH", shop.env["PATH"])
    assert await up(shop, "api") == [[]]
    for name, by in (("api", "api"), ("lead", None)):
        assert shop.room.run("register", name, **shop.command(by)).returncode == 0
    branches = {agent.name: agent.branch for agent in await shop.box.roster()}
    assert (branches["api"], branches["lead"]) == ("morse/api", "main")
    assert locating.place_of("cart.py", project=shop.root, folder=shop.root).branch == "main"
    shop.git("switch", "--quiet", "--detach")
    assert locating.with_worktree(Profile(), shop.root).branch == ""
