"""What `morse join` adds to a tool call that no stop or urgent mail concerns."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks.timing import Figures, medians, process_ms
from morse_core.harnesses import adapters
from morse_core.harnesses.info import dotted
from tests.support import Room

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
                ["sh", "-c", hooks[event][0]["hooks"][0]["command"]],
                env,
                json.dumps({"hook_event_name": event, "tool_name": "Bash"}).encode(),
            )
            for event in _EVENTS
        )

    room.spawn("caller").greet()("register")
    return medians(101, {"tool_call_hooks_ms": both_hooks})
