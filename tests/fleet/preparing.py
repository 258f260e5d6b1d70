"""The parts of `up` and `down --clean` that need no tmux, for a `shop`."""

import asyncio

from morse_core.fleet import worktrees
from morse_core.work.project import Project
from tests.support import service_of


async def up(shop, *names, setup=None, on_line=print):
    """Prepares the agents' worktrees, and returns the notes on each."""
    preparer = worktrees.Preparer(service_of(shop.box), shop.root, setup)
    notes = {name: [] for name in names}
    await asyncio.gather(*(preparer.prepare(name, notes[name], on_line) for name in names))
    return [*notes.values()]


async def clean(shop, running=()):
    project = Project(service_of(shop.box), shop.root)
    return await worktrees.clean(project, None, dict.fromkeys(running, "it is running").get)
