"""A real repository, with the worktrees that morse makes and a mailbox in each of them.

pytestmark = [pytest.mark.anyio, pytest.mark.both_ways]

async def test_something(shop):  # the fixture is in tests/conftest.py
    api = await shop.agent("api")
    task = await shop.finish(api, {"tax.py": "RATE = 20\\n"})
    await shop.person.land([task.id])
"""

import os
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

from morse_core import Mailbox
from morse_core.git import checkouts, submodules, worktrees
from morse_core.git.repository import Repository
from tests.support.serving import serving

GIT_FOLDER = os.environ.get("TEST_GIT_FOLDER")
"""The folder of another git to test with. `TEST_GIT_REFS=reftable` chooses how it keeps refs."""
_CONFIGURATION = """
[user]
name = Person
email = person@example.com
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""


class Shop:
    """The repository is `root`, on `main`, and has `cart.py` and a `.gitignore` that names `.env`.

    `box` and `person` are the operator's, in `root`. Where a method takes `by`, that is an agent or
    its name and means its worktree; without it, the main checkout is meant.
    """

    def __init__(self, room, clock, server, stack):
        self.room, self.server, self._clock, self._stack = room, server, clock, stack
        self.root, self.boxes = room.folder.resolve() / "shop", {}
        self.env = room.env | {
            "PATH": os.pathsep.join(filter(None, [GIT_FOLDER, room.env["PATH"]])),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_DEFAULT_REF_FORMAT": os.environ.get("TEST_GIT_REFS", "files"),
        }

    async def open(self):
        (self.room.folder / ".gitconfig").write_text(_CONFIGURATION)
        self.root.mkdir()
        self.git("init", "--quiet", "--template=")
        self.commit({"cart.py": "TAX = 0\n", ".gitignore": ".env\n"})
        self.repository = Repository.at(self.root, self.env)
        if self.server:
            token = await self.server.token(person=True, all_rooms=True)
            self.env |= {"MORSE_URL": self.server.url, "MORSE_TOKEN": token}
            self.env["MORSE_HOME"] += "-client"
            self.env.pop("MORSE_DB", None)
        self.box = await self.mailbox(self.root)
        self.person = self.box.acting_as()

    async def mailbox(self, folder, agent=None, **env):
        """Opens the person's mailbox, or an agent's. Behind a server each has its own token."""
        if agent:
            env["MORSE_AGENT"] = agent
            if self.server:
                env["MORSE_TOKEN"] = await self.server.token(agent)
        mailbox = Mailbox(environ=self.env | env, clock=self._clock, folder=folder)
        return await self._stack.enter_async_context(mailbox)

    async def agent(self, name, *, worktree=True, **env):
        """Joins an agent in a new worktree or else in the main checkout, and returns its member."""
        if worktree:
            submodules.check_out(checkouts.ensure(self.repository, name)[0])
        self.boxes[name] = await self.mailbox(self.tree(name if worktree else None), name, **env)
        return await self.boxes[name].join(name)

    async def add(self, agent, *, after=(), title="job"):
        """Adds a task for the agent, as the person. `after` holds tasks."""
        return await self.person.add_task(title, to=agent.name, after=[one.id for one in after])

    async def take(self, agent, **options):
        """Adds a task for the agent, and returns it as the agent's `take` does."""
        return await agent.take_task((await self.add(agent, **options)).id)

    async def finish(self, agent, files, **options):
        """Has the agent take a new task, write the files and finish. Returns the done task."""
        task = await self.take(agent, **options)
        self.write(files, by=agent)
        return (await agent.finish_task(task.id, note=f"by {agent.name}")).task

    async def task(self, task):
        """Returns a task as the person sees it now."""
        return next(one for one in await self.box.tasks(finished=True) if one.id == task.id)

    async def stalls(self, kind):
        return [stall for stall in (await self.box.overview()).stalls if stall.kind == kind]

    def tree(self, by=None):
        return worktrees.path_of(self.root, getattr(by, "name", by)) if by else self.root

    def worktree(self, by):
        return worktrees.find(self.repository, getattr(by, "name", by))

    def git(self, *words, by=None, cwd=None, check=True):
        """Runs plain git, as a person or an agent would, and returns what it printed."""
        done = subprocess.run(
            ["git", *words], cwd=cwd or self.tree(by), env=self.env, capture_output=True
        )
        assert not (check and done.returncode), done.stderr or done.stdout
        return os.fsdecode(done.stdout).rstrip("\n")

    def write(self, files, by=None):
        """Writes each path's text or bytes. `None` deletes the file."""
        for path, content in files.items():
            file = self.tree(by) / path
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(os.fsencode(content))

    def read(self, path, by=None):
        """Returns a file's text, or `None` if there is no such file."""
        file = self.tree(by) / path
        return file.read_text() if file.exists() else None

    def commit(self, files, by=None, message="by hand"):
        """Writes the files, commits everything with plain git, and returns the commit."""
        self.write(files, by)
        self.git("add", "--all", by=by)
        self.git("commit", "--quiet", "--allow-empty", "--message", message, by=by)
        return self.git("rev-parse", "HEAD", by=by)

    def squash(self, commit):
        """Squashes a commit onto the main checkout's branch by hand, and returns the new commit."""
        self.git("merge", "--quiet", "--squash", commit)
        return self.commit({}, message="squashed")

    def add_submodule(self, path="lib"):
        """Commits a submodule with one file, `lib.py`. Call it before any agent joins."""
        origin = self.room.folder / f"{path}-origin"
        origin.mkdir()
        (origin / "lib.py").write_text("VERSION = 1\n")
        for words in (("init", "--template="), ("add", "."), ("commit", "--message", "first")):
            self.git(*words, cwd=origin)
        self.git("submodule", "add", str(origin), path)
        self.commit({})

    def command(self, by=None, **env):
        """Returns the options with which `room.run` and `room.start` run in a checkout.

        Behind a server, run the command in a thread: the server shares the test's event loop.
        """
        gone = dict.fromkeys(self.room.env.keys() - self.env.keys())
        return {"cwd": self.tree(by), "agent": getattr(by, "name", by)} | gone | self.env | env


@asynccontextmanager
async def opened(room, clock, via="local"):
    async with AsyncExitStack() as stack:
        server = via != "local" and await stack.enter_async_context(serving(room.env, clock))
        shop = Shop(room, clock, server or None, stack)
        await shop.open()
        yield shop
