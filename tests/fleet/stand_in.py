"""Plays Claude Code in a window: runs the morse server and one hook, and records how it was run."""

import atexit
import json
import os
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

arguments = sys.argv[1:]
if arguments == ["--version"]:
    print("99.0.0")
    sys.exit()
if "--crash" in arguments:
    sys.exit("the licence has expired")
if "--resume" in arguments and "STAND_IN_FORGETS" in os.environ:
    sys.exit("No conversation found")
if "--stubborn" in arguments:  # it outlives its terminal, and has a child in another session
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    atexit.register(time.sleep, 120)
    subprocess.Popen(
        [sys.executable, "-Sc", "import time; time.sleep(120)"], start_new_session=True
    )
if "--ask" in arguments:
    input("─" * 120 + "\nTrust this folder? ")


def value(option):
    return arguments[arguments.index(option) + 1] if option in arguments else None


name, home = os.environ["MORSE_AGENT"], Path.home()
conversation = value("--resume") or str(uuid.uuid4())
prompt = value("--")
if prompt:  # as in Claude Code, there is no transcript until the first prompt
    (home / ".claude/projects/shop").mkdir(parents=True, exist_ok=True)
    (home / f".claude/projects/shop/{conversation}.jsonl").touch()
entry = json.loads(value("--mcp-config"))["mcpServers"]["morse"]
morse = [entry["command"], *entry["args"][:-1]]
event = {"hook_event_name": "UserPromptSubmit", "session_id": conversation, "prompt": prompt}
subprocess.run(
    [*morse, "hook", "claude"], input=json.dumps(event).encode(), stdout=subprocess.DEVNULL
)
run = {"arguments": arguments, "env": dict(os.environ), "folder": os.getcwd(), "pid": os.getpid()}
with (home / f"{name}.runs").open("a") as runs:
    print(json.dumps(run | {"conversation": conversation, "prompt": prompt}), file=runs)
if "--silent" not in arguments:
    print(f"\x1b[31m{name} is ready\x1b[0m", flush=True)

server = subprocess.Popen([*morse, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
client = {"name": "claude-code", "version": "1"}
hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
for message in (
    {"id": 1, "method": "initialize", "params": hello},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
):
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
server.stdin.flush()
sys.stdin.read()
