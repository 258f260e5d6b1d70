"""What morse adds to a tool call that no stop or urgent mail concerns, and to an edit."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.timing import Figures, medians, process_ms
from morse_core.harnesses import adapters
from morse_core.harnesses.info import dotted
from tests.support import MORSE, Room

_EVENTS = ("PreToolUse", "PostToolUse")


def tool_calls(room: Room) -> Figures:
    """Both hooks of one call, shells included, as `morse join` configures them for Claude Code."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "claude")  # `join` only asks it for its version
        program.write_text(f"#!/bin/sh\necho {dotted(adapters.find('claude').verified)}\n")
        program.chmod(0o755)
        plan = room.run("join", "caller", "--dry-run", "--json", PATH=folder)
    command = json.loads(plan.stdout)["command"]
    hooks = json.loads(command[command.index("--settings") + 1])["hooks"]
    env = room.env | {"MORSE_AGENT": "caller", "PATH": os.defpath}

    def both_hooks() -> float:
        return sum(
            process_ms(
                ["sh", "-c", hooks[event][-1]["hooks"][0]["command"]],
                env,
                json.dumps({"hook_event_name": event, "tool_name": "Bash"}).encode(),
            )
            for event in _EVENTS
        )

    room.spawn("caller").greet()("register")
    return medians(101, {"tool_call_hooks_ms": both_hooks})


def edits(room: Room) -> Figures:
    """The hook before an edit: with no peer's patterns, with some that miss, and with a match."""
    project = room.folder / "shop"
    (project / ".git").mkdir(parents=True)
    (project / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (owner,) = room.join("owner")
    task = owner("task", action="add", title="cart", paths=["src/cart/**", "*.sql"])["task"]
    owner("task", action="take", id=task["id"])
    room.run("register", agent="editor")

    def edit(agent: str, path: str) -> Callable[[], float]:
        event = {"hook_event_name": "PreToolUse", "cwd": str(project), "tool_name": "Edit"}
        given = json.dumps(event | {"tool_input": {"file_path": path}}).encode()
        return lambda: process_ms([*MORSE, "hook", "claude"], room.environment(agent), given)

    bare = [sys.executable, "-P", "-c", "import aiosqlite"]
    trials = {
        "edit_import_aiosqlite_ms": lambda: process_ms(bare, room.env),
        "edit_hook_ms": edit(
            "owner", "src/cart/total.py"
        ),  # an agent's own patterns are not matched
        "edit_hook_with_claim_ms": edit("editor", "src/page.py"),
        "edit_hook_held_ms": edit("editor", "src/cart/tax.py"),
    }
    return medians(21, trials)
