import asyncio

import pytest

from morse_core.git import history
from tests.support.git_wrapper import wrap_git


@pytest.fixture
async def api(shop):
    return await shop.agent("api")


@pytest.fixture
async def web(shop):
    return await shop.agent("web")


@pytest.fixture
def predicting(shop):
    if shop.repository.git.version < history.PREDICTING_VERSION:
        pytest.skip("This git cannot predict conflicts.")


@pytest.fixture
def morse(shop):
    """Runs a command in a checkout, while a server in this process goes on answering."""

    def run(*words, by=None, stdin=b"", **env):
        options = shop.command(by, **env)
        return asyncio.to_thread(shop.room.run, *map(str, words), stdin=stdin, **options)

    return run


@pytest.fixture
def path_with_git(shop):
    """Returns a PATH whose `git` runs some lines of shell, and then the real git."""
    return lambda lines: wrap_git(shop.room.folder, shop.env["PATH"], lines)
