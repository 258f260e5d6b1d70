"""Codex's sandbox forbids git in a worktree, and its tasks carry their code all the same."""

import asyncio
import subprocess

from morse_core import Mailbox
from morse_core.git import checkouts
from morse_core.git.repository import Repository
from tests.harnesses.workspace import save
from tests.real_harnesses.test_fleet import fleet as fleet
from tests.real_harnesses.test_fleet import up

FLEET = """
check = "cat cart.py tax.py"

[agents.web]
harness = "codex"
worktree = true
args = ["--model=gpt-5.5", "--sandbox", "workspace-write", "--ask-for-approval", "on-request"]
"""


def commit(testbed, files):
    for path, text in files.items():
        save(testbed.project / path, text)
    git = ["git", "-c", "user.name=Person", "-c", "user.email=person@example.com"]
    for words in (["add", *files], ["commit", "--quiet", "--message", "By hand"]):
        subprocess.run([*git, *words], cwd=testbed.project, env=testbed.environment, check=True)


async def finish_as_api(testbed, task):
    tree, _ = checkouts.ensure(Repository.at(testbed.project, testbed.environment), "api")
    async with Mailbox(environ=testbed.environment, folder=tree.path) as box:
        api = await box.join("api")
        await api.take_task(task.id)
        save(tree.path / "cart.py", "rate = 20\n")
        save(tree.path / "tax.py", "import cart\n")
        await api.finish_task(task.id, note="The rate is in cart.py")


def test_codex_takes_a_dependent_task_mends_a_conflict_and_finishes_unasked(fleet):
    save(fleet.project / ".morse/fleet.toml", FLEET)
    commit(fleet, {"cart.py": "rate = 0\n"})
    first = fleet.in_room(lambda box: box.acting_as().add_task("Tax"))
    asyncio.run(finish_as_api(fleet, first))
    commit(fleet, {"cart.py": "rate = 5\n"})
    web, cart = fleet.agent("web", "codex"), fleet.project / ".morse/worktrees/web/cart.py"
    up(fleet, [web])

    # Nobody presses a key, so a permission prompt would hold up every later step.
    model, begun = web.model, len(web.model.steps)
    model.will_call("morse_task", action="take")
    model.will_call("exec_command", cmd="git add cart.py")
    patch = "*** Begin Patch\n*** Add File: cart.py\n+rate = 25\n*** End Patch\n"
    mending = model.will_hold("apply_patch", input=patch)
    second = fleet.in_room(lambda box: box.acting_as().add_task("Show", to="web", after=[first.id]))
    taken = model.step(begun + 1).text
    assert "conflicts[1]: cart.py" in taken
    assert "The rate is in cart.py" in taken
    assert "Read-only file system" in model.step(begun + 2).text
    assert cart.read_text().startswith("<<<<<<<")

    model.will_call("morse_task", action="done", id=second.id)
    mending.set()
    model.step(begun + 4)
    web.becomes("parked")
    assert web.state().problem is None
    fleet.morse("land", "--all")
    landed = [(fleet.project / path).read_text() for path in ("cart.py", "tax.py")]
    assert landed == ["rate = 25\n", "import cart\n"]
