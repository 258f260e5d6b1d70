"""Where a wake's time goes. Run as a script, this is `morse mcp` with a clock at each boundary."""

import atexit
import itertools
import json
import os
import statistics
import sys
import time
from pathlib import Path

# Each stage ends at a mark in one process: its first or its last before the result is read.
# The early ring adds a first `ring` to the asker, and a fruitless first look to the expert.
STAGES = {
    "pipe_and_sdk_to_handler": ("asker", "handler", 0),
    "checks_and_hop_to_thread": ("asker", "work begins", 0),
    "filing_sql": ("asker", "work ends", 0),
    "filing_commit": ("asker", "ring", 1),
    "doorbell_and_hop_to_thread": ("expert", "work begins", -1),
    "handover_sql": ("expert", "work ends", -1),
    "handover_commit_and_hop_back": ("expert", "result", 0),
}


def stages(room) -> dict[str, float]:
    from benchmarks.timing import short_rest, wake_ms

    room.command = [sys.executable, "-P", __file__]
    servers = room.join("asker", "expert")
    starts = []

    def rest() -> None:
        short_rest()
        starts.append(time.perf_counter())

    totals = [wake_ms(*servers, "expert", rest) for _ in range(60)]
    for server in servers:
        server.hang_up()
    marks = {name: json.loads((room.folder / name).read_text()) for name in ("asker", "expert")}
    rounds = []
    for start, total in zip(starts, totals, strict=True):
        times, end = [start], start + total / 1000
        for who, mark, which in STAGES.values():
            during = [at for name, at in marks[who] if name == mark and start < at < end]
            times.append(during[min(which, len(during) - 1)])
        times.append(end)
        rounds.append([(b - a) * 1000 for a, b in itertools.pairwise(times)])
    names = [f"stage_{name}_ms" for name in (*STAGES, "sdk_and_pipe_to_client")]
    return dict(zip(names, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def _serve_with_marks() -> None:
    from morse_core.mcp_server import shapes, toolbox
    from morse_core.store import callers
    from morse_core.store.sqlite import doorbell
    from morse_tui.cli import main

    marks = []

    def mark(owner: object, name: str, before: str, after: str | None = None) -> None:
        original = getattr(owner, name)

        def marked(*arguments, **options):
            marks.append((before, time.perf_counter()))
            result = original(*arguments, **options)
            marks.append((after, time.perf_counter()))
            return result

        setattr(owner, name, marked)

    mark(toolbox.Toolbox, "call", "handler")
    mark(callers, "run_as", "work begins", "work ends")
    mark(doorbell, "ring", "ring")
    mark(shapes, "mail", "result")
    atexit.register(lambda: Path(os.environ["MORSE_AGENT"]).write_text(json.dumps(marks)))
    main()


if __name__ == "__main__":
    _serve_with_marks()
