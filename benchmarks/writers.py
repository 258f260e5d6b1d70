"""Small sends, while twelve other servers each file the largest bodies as fast as they can."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.scale import scaled
from benchmarks.timing import QUESTION, Figures
from morse_core.limits import BODY_BYTES
from tests.support import Room, Server, ToolError

_WRITERS = 12
_BODIES_EACH = 20


def measure(room: Room) -> Figures:
    small, *writers = room.join("small", *(f"writer{n}" for n in range(scaled(_WRITERS))))
    dice = random.Random(1)
    text = " ".join(f"word{dice.randrange(20_000)}" for _ in range(BODY_BYTES // 6))

    def write(writer: Server) -> list[tuple[float, bool]]:
        bodies = (f"{number} {text}"[:BODY_BYTES] for number in range(scaled(_BODIES_EACH)))
        return [_send(writer, body) for body in bodies]

    with ThreadPoolExecutor(len(writers)) as threads:
        writing, sends = [threads.submit(write, writer) for writer in writers], []
        while not all(one.done() for one in writing):
            sends.append(_send(small, QUESTION.format(len(sends))))
            time.sleep(0.1)
    times = [elapsed for elapsed, _ in sends]
    return {
        "small_sends": len(sends),
        "small_sends_failed": sum(failed for _, failed in sends),
        "small_send_median_ms": statistics.median(times),
        "small_send_worst_ms": max(times),
        "large_sends_failed": sum(failed for one in writing for _, failed in one.result()),
    }


def _send(server: Server, body: str) -> tuple[float, bool]:
    """How long it took, and whether it failed."""
    began, failed = time.perf_counter(), False
    try:
        server("send", to="operator", body=body)
    except ToolError:
        failed = True
    return (time.perf_counter() - began) * 1000, failed
