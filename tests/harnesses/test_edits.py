import json
import re
import subprocess

import pytest

from morse_core.harnesses import adapters
from morse_core.harnesses.hooks import edits, error_log
from tests.harnesses.test_steering import (
    BEFORE,
    SUBAGENT,
    backend,
    cut_in,
    in_room,
    launched_hooks,
    stop,
)
from tests.harnesses.workspace import save

PATCH = """*** Begin Patch
*** Add File: new page.py
+*** Delete File: only-content.py
*** Update File: old.py
*** Move to: cart/tax.py
@@
 *** Add File: only-context.py
*** Delete File: gone.py
*** End Patch
"""
CALLS = {
    "claude": {"tool_name": "NotebookEdit", "tool_input": {"notebook_path": "cart/tax.py"}},
    "codex": {"tool_name": "apply_patch", "tool_input": {"command": PATCH}},
    "gemini": {"tool_name": "replace", "tool_input": {"file_path": "./docs/../cart/tax.py"}},
    "opencode": {"tool_name": "apply_patch", "tool_input": {"patchText": PATCH}},
}
HELD = "cart/tax.py is held by api's task"


async def hold_the_cart(mailbox):
    api = mailbox.acting_as("api")
    task = await api.add_task("Write the cart", paths="cart/**")
    return await api.take_task(task.id)


@pytest.fixture
def held(workspace):
    in_room(workspace, hold_the_cart)
    in_room(workspace, lambda box: box.acting_as("backend").register())
    return workspace


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_patch_names_each_file_that_it_adds_changes_moves_or_deletes(ending):
    call = {"tool_name": "apply_patch", "tool_input": {"command": PATCH.replace("\n", ending)}}
    named = edits.paths(adapters.find("codex"), call)
    assert named == ["new page.py", "old.py", "cart/tax.py", "gone.py"]


@pytest.mark.parametrize(
    ("tool", "given"),
    [("Read", {"file_path": "a"}), ("Edit", {"file_path": 3}), ("Edit", "a"), ("Edit", {})],
)
def test_a_call_that_is_no_edit_names_no_file(tool, given):
    assert edits.paths(adapters.find("claude"), {"tool_name": tool, "tool_input": given}) == []


@pytest.mark.parametrize("harness", CALLS)
def test_an_edit_of_a_held_file_is_refused_once_and_the_turn_goes_on(held, harness):
    first, second = (
        held.hook(harness, BEFORE[harness], payload=CALLS[harness], MORSE_IDLE="wake")
        for _ in range(2)
    )
    assert (HELD in first, second) == (True, "")
    said = json.loads(first)
    assert "continue" not in said
    assert "deny" in first or said["ends_turn"] is False


def test_a_stop_comes_first_and_a_subagents_edit_is_its_parents(held):
    stop(held)
    said = held.hook("claude", "PreToolUse", payload=CALLS["claude"])
    assert ("wrong branch" in said, HELD in said) == (True, False)
    in_room(held, lambda box: box.acting_as().resume("backend"))
    assert HELD in held.hook("claude", "PreToolUse", payload=CALLS["claude"] | SUBAGENT)
    assert held.hook("claude", "PreToolUse", payload=CALLS["claude"]) == ""


def test_a_refusal_loses_no_urgent_mail(held):
    cut_in(held)
    assert HELD in str(json.loads(held.hook("claude", "PreToolUse", payload=CALLS["claude"])))
    assert "skip it" in held.hook("claude", "PreToolUse")


def test_a_broken_store_lets_the_edit_through(workspace):
    save(workspace.home / ".morse/mailbox.db", "not a database" * 100)
    assert workspace.hook("claude", "PreToolUse", payload=CALLS["claude"]) == ""
    assert error_log.recent(workspace.settings)


def test_a_turns_start_records_the_branch(held):
    save(held.project / ".git/HEAD", "ref: refs/heads/checkout\n")
    held.hook("claude", "UserPromptSubmit")
    assert (backend(held).worktree, backend(held).branch) == (str(held.project), "checkout")


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_under_join_an_edit_starts_python_once_and_another_call_not_at_all(held, harness):
    event = BEFORE[harness]
    groups = launched_hooks(harness, held.plan("--harness", harness))[event]

    def starts(tool):
        runs = [
            subprocess.run(
                group["hooks"][0]["command"],
                shell=True,
                env=held.env | {"PYTHONPROFILEIMPORTTIME": "1"},
                capture_output=True,
                check=True,
            )
            for group in groups
            if re.search(group.get("matcher", ""), tool)
        ]
        return sum(bool(run.stderr) for run in runs)

    tool = CALLS[harness]["tool_name"]
    assert (starts(tool), starts("TodoWrite"), starts(f"mcp__notes__{tool}")) == (1, 0, 0)
    stop(held)
    assert starts(tool) == 1
