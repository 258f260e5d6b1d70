"""Where a wake's time goes. Run as a script, this is `morse mcp` with a clock at each boundary."""

import atexit
import inspect
import itertools
import json
import os
import pkgutil
import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple


class Stage(NamedTuple):
    """It ends when, in one agent's server, a function is called or returns."""

    name: str
    share: str
    """Whose time it is."""
    agent: str
    event: str
    function: str
    which: int = 0
    """Of those during the wake. The expert's poll may come first."""


_WORK = "store.members.callers:run_as"
STAGES = (
    Stage("pipe_in", "pipes", "asker", "return", "mcp_server.stdio:_read_input"),
    Stage("parsing", "tools", "asker", "return", "mcp_server.transport:Transport.receive"),
    Stage("sdk_dispatch", "sdk", "asker", "call", "mcp_server.calls:Calls.result"),
    Stage("checks", "tools", "asker", "call", "service.direct.member:DirectMember.ask"),
    Stage("hop_to_thread", "store", "asker", "call", _WORK),
    Stage("filing_sql", "store", "asker", "return", _WORK),
    Stage("filing_commit", "store", "asker", "call", "store.engines.sqlite.doorbell:ring"),
    Stage("doorbell_and_hop", "store", "expert", "call", _WORK, -1),
    Stage("handover_sql", "store", "expert", "return", _WORK, -1),
    Stage("handover_commit_and_hop", "store", "expert", "return", "service.direct.parking:park"),
    Stage("shapes", "tools", "expert", "return", "mcp_server.calls:Calls.result"),
    Stage("sdk_result", "sdk", "expert", "call", "mcp_server.transport:Transport.send"),
    Stage("encoding", "tools", "expert", "call", "mcp_server.stdio:Stdio.write"),
)
_LAST = ("pipe_out", "pipes")


def stages(room) -> dict[str, float]:
    from benchmarks.scale import scaled
    from benchmarks.timing import short_rest, wake_ms

    room.command = [sys.executable, "-P", __file__]
    servers = room.join("asker", "expert")
    starts = []

    def rest() -> None:
        short_rest()
        starts.append(time.perf_counter())

    totals = [wake_ms(*servers, "expert", rest) for _ in range(scaled(60))]
    for server in servers:
        server.hang_up()
    marks = {name: json.loads((room.folder / name).read_text()) for name in ("asker", "expert")}
    rounds = [_spans(marks, at, at + ms / 1000) for at, ms in zip(starts, totals, strict=True)]
    figures, shares = {}, Counter()
    for (name, share, *_), spans in zip((*STAGES, _LAST), zip(*rounds, strict=True), strict=True):
        figures[f"stage_{name}_ms"] = statistics.median(spans)
        shares[f"share_of_{share}_ms"] += statistics.median(spans)
    return figures | shares | {"staged_wake_ms": statistics.median(totals)}


def _spans(marks: dict[str, list], start: float, end: float) -> list[float]:
    times = [start]
    for stage in STAGES:
        wanted = [stage.event, stage.function]
        during = [at for *mark, at in marks[stage.agent] if mark == wanted and start < at < end]
        # On a busy machine the mail can be read before the asker has reached its last mark.
        times.append(during[min(stage.which, len(during) - 1)] if during else times[-1])
    return [(later - earlier) * 1000 for earlier, later in itertools.pairwise([*times, end])]


def _serve_with_marks() -> None:
    from morse_tui.cli import main

    marks = []

    def mark(function: str) -> None:
        module, _, path = function.partition(":")
        holder, _, name = path.rpartition(".")
        owner = pkgutil.resolve_name(f"morse_core.{module}:{holder}")
        original = getattr(owner, name)

        def marked(*arguments, **options):
            marks.append(("call", function, time.perf_counter()))
            result = original(*arguments, **options)
            marks.append(("return", function, time.perf_counter()))
            return result

        async def marked_async(*arguments, **options):
            marks.append(("call", function, time.perf_counter()))
            result = await original(*arguments, **options)
            marks.append(("return", function, time.perf_counter()))
            return result

        setattr(owner, name, marked_async if inspect.iscoroutinefunction(original) else marked)

    for function in {stage.function for stage in STAGES}:
        mark(function)
    atexit.register(lambda: Path(os.environ["MORSE_AGENT"]).write_text(json.dumps(marks)))
    main()


if __name__ == "__main__":
    _serve_with_marks()
