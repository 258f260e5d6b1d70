"""Plays a harness's program: says a version, answers Codex's queries, or reports how it was run."""

import json
import os
import sys
import tomllib
from pathlib import Path

arguments = sys.argv[1:]
if arguments == ["--version"]:
    print(os.environ.get("STAND_IN_VERSION", "99.0.0"))
elif arguments[-1:] == ["app-server"]:
    given = [word for word in arguments if word.startswith("hooks=")]
    events = tomllib.loads(given[0])["hooks"] if "--disable=hooks" not in arguments else {}
    events.pop("state", None)
    hooks = [
        {"key": f"{event}:{n}", "currentHash": f"sha256:{n}", "source": "sessionFlags", **hook}
        for event, groups in events.items()
        for n, group in enumerate(groups)
        for hook in group["hooks"]
    ]
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            config = {"sandbox_workspace_write": {"writable_roots": ["/configured"]}}
            config["projects"] = json.loads(os.environ.get("STAND_IN_PROJECTS", "null"))
            result = {"data": [{"hooks": hooks}], "config": config}
            print(json.dumps({"id": request["id"], "result": result}), flush=True)
elif arguments[:1] == ["queue"]:
    if "STAND_IN_REFUSES" in os.environ:
        sys.exit("no such thread")
    Path("queued.new").write_text(json.dumps(arguments))
    Path("queued.new").rename("queued.json")
else:
    print(json.dumps({"arguments": arguments, "env": dict(os.environ), "pid": os.getpid()}))
    if "STAND_IN_STAYS" in os.environ:
        sys.stdout.flush()
        sys.stdin.read()
    sys.exit(7)
