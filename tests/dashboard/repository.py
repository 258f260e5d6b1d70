"""A real repository with a worktree for each agent, for the review screen's tests and benchmark."""

import os
import subprocess
from contextlib import AsyncExitStack

from morse_core import Member, service
from morse_core.config.location import FLEET_FILE
from morse_core.config.settings import Settings
from morse_core.git import checkouts, worktrees
from morse_core.git.repository import Repository
from morse_core.types.agents import Profile
from morse_core.work import commands, findings
from morse_core.work.project import Project
from morse_tui.demo.shop import GIT_ENVIRON


def write(folder, files):
    """Writes text or bytes by path. `None` deletes the file."""
    for name, content in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            file.unlink()
        else:
            file.write_bytes(os.fsencode(content))


class Shop(AsyncExitStack):
    def __init__(self, room, files):
        super().__init__()
        self.root, self.env = room.folder / "shop", room.env | GIT_ENVIRON
        self._members = {}
        write(self.root, files)
        self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")

    def git(self, *words):
        done = subprocess.run(["git", *words], cwd=self.root, env=self.env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode().strip()

    def connect(self, **env):
        return service.connect(environ=self.env | env)

    def set_check(self, check, *, approved=True):
        write(self.root, {FLEET_FILE: f"check = '''{check}'''\n"})
        if approved:
            commands.approve(self.root, commands.read(self.root), Settings(self.env))

    def worktree(self, name):
        return worktrees.path_of(self.root, name)

    async def agent(self, name):
        if name not in self._members:
            checkouts.ensure(Repository.at(self.root, self.env), name)
            room = await self.enter_async_context(self.connect())
            project = Project(room, self.worktree(name))
            joined = await room.join(name, Profile())
            self._members[name] = Member(joined, room.settings, project=project), project
        return self._members[name][0]

    async def edit(self, name, files):
        """Writes in an agent's worktree, and ends its turn."""
        await self.agent(name)
        write(self.worktree(name), files)
        await findings.record_own(self._members[name][1], name)

    async def finish(self, name, title, files, note=None):
        agent = await self.agent(name)
        task = await agent.add_task(title, to=name)
        await agent.take_task(task.id)
        write(self.worktree(name), files)
        return (await agent.finish_task(task.id, note=note)).task
