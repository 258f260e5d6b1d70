"""What the hook at a turn's end costs with a small transcript, and with one of 100 MB."""

import json
import uuid
from collections.abc import Callable

from benchmarks.scale import scaled
from benchmarks.timing import Figures, medians, process_ms
from tests.support import MORSE, Room

_LARGE_BYTES = 100_000_000


def _turn() -> str:
    """Returns the lines of a tool's result and a reply, as Claude Code writes them."""
    usage = {"input_tokens": 10, "output_tokens": 1, "cache_read_input_tokens": 3000}
    reply = {"id": uuid.uuid4().hex, "model": "scripted", "content": "y" * 1000, "usage": usage}
    result = {"type": "user", "message": {"content": "x" * 3000}}
    return f"{json.dumps(result)}\n{json.dumps({'type': 'assistant', 'message': reply})}\n"


def measure(room: Room) -> Figures:
    """Each hook has one new turn to read. The first reads of the large file are timed apart."""
    turns = {"small": 5, "large": scaled(_LARGE_BYTES // len(_turn()))}

    def turn_end(name: str) -> Callable[[], float]:
        room.run("register", agent=name)
        path = room.folder / f"{name}.jsonl"
        path.write_text("".join(_turn() for _ in range(turns[name])))
        event = {"hook_event_name": "Stop", "cwd": str(room.folder), "transcript_path": str(path)}
        given = json.dumps(event).encode()

        def trial() -> float:
            with path.open("a") as transcript:
                transcript.write(_turn())
            turns[name] += 1
            return process_ms([*MORSE, "hook", "claude"], room.environment(name), given)

        return trial

    def counted() -> dict[str, int]:
        agents = [agent for agent in room.json("roster")["agents"] if agent["name"] in turns]
        return {agent["name"]: agent["usage"]["output"] for agent in agents}

    small, large = turn_end("small"), turn_end("large")
    small()
    first_reads = [large()]
    while counted() != turns:
        assert len(first_reads) < 50, "the hook does not catch up with the transcript"
        first_reads.append(large())
    trials = {"turn_end_small_transcript_ms": small, "turn_end_large_transcript_ms": large}
    figures = medians(21, trials)
    assert counted() == turns
    return figures | {
        "turn_end_first_read_hooks": len(first_reads),
        "turn_end_first_read_worst_ms": max(first_reads),
    }
