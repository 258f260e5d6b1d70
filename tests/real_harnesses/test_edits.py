"""An edit of a file that another agent's task holds."""

import pytest

from tests.harnesses.test_edits import hold_the_cart
from tests.real_harnesses.homes import FIRST_FOUR
from tests.real_harnesses.test_steering import start

ALLOW_EDITS = {
    "codex": ["--model=gpt-5.5"],  # a model that it does not know is offered no apply_patch
    "claude": ["--permission-mode=acceptEdits"],
    "gemini": ["--approval-mode=auto_edit"],
}


def writing(harness, path):
    patch = f"*** Begin Patch\n*** Add File: cart/{path.name}\n+rate = 1\n*** End Patch\n"
    return {
        "claude": ("Write", {"file_path": str(path), "content": "rate = 1\n"}),
        "codex": ("apply_patch", {"input": patch}),
        "gemini": ("write_file", {"file_path": f"cart/{path.name}", "content": "rate = 1\n"}),
        "opencode": ("write", {"filePath": str(path), "content": "rate = 1\n"}),
    }[harness]


@pytest.mark.parametrize("wiring", ["join", "init"])
@pytest.mark.parametrize("harness", FIRST_FOUR)
def test_the_first_edit_of_a_held_file_is_refused_and_the_second_is_made(testbed, harness, wiring):
    task = testbed.in_room(hold_the_cart)
    agent, path = testbed.agent("backend", harness), testbed.project / "cart/tax.py"
    tool, arguments = writing(harness, path)
    first_try, second_try = (agent.model.will_hold(tool, **arguments) for _ in range(2))
    start(agent, wiring, *ALLOW_EDITS.get(harness, []))
    agent.becomes("busy")  # a first prompt may leave before the server has joined the room
    first_try.set()

    def has_collided():
        return "collision" in [stall["kind"] for stall in testbed.status()["stalls"]]

    assert f"cart/tax.py is held by api's task {task.id}" in agent.model.step(1).text
    assert (path.exists(), has_collided()) == (False, False)
    second_try.set()
    agent.model.step(2)
    assert (path.read_text(), has_collided()) == ("rate = 1\n", True)
    assert agent.state().worktree == str(testbed.project)
