"""What the measurements share: the exchange that is timed, and fair comparison."""

import itertools
import random
import statistics
import subprocess
import time
from collections.abc import Callable

from benchmarks.scale import scaled
from tests.support import Room, Server

QUESTION = "Does the orders export page by cursor or by offset, and what ends the last page? #{}"
ANSWER = "By cursor. The last page has a null next_cursor, and an empty range is a plain 200. #{}"

Figures = dict[str, float]


class NotMeasuredError(Exception):
    """This machine lacks something that a section needs."""


def milliseconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return (time.perf_counter() - began) * 1000


def medians(rounds: int, trials: dict[str, Callable[[], float]]) -> Figures:
    """Takes the trials in turn, so that a slow spell of the machine weighs on all alike."""
    samples = [[trial() for trial in trials.values()] for _ in range(scaled(rounds))]
    return dict(zip(trials, map(statistics.median, zip(*samples, strict=True)), strict=True))


def process_ms(command: list[str], env: dict[str, str], stdin: bytes = b"") -> float:
    return milliseconds(
        lambda: subprocess.run(command, env=env, input=stdin, capture_output=True, check=True)
    )


def long_command(name: str, room: Room, *words: str) -> Figures:
    """How long it takes, and how often it shows its progress with no terminal."""
    began = time.perf_counter()
    command = room.start(*words, popen={"stdout": subprocess.DEVNULL})
    lines = [(time.perf_counter(), line) for line in command.stderr]
    assert command.wait() == 0, lines[-2:]
    moments = [began, *(at for at, _ in lines), time.perf_counter()]
    return {
        f"{name}_seconds": moments[-1] - began,
        f"{name}_progress_lines": len(lines),
        f"{name}_longest_silence_seconds": max(b - a for a, b in itertools.pairwise(moments)),
    }


def short_rest() -> None:
    """Long enough for every process to fall asleep and the caches to cool, as in real use."""
    time.sleep(random.uniform(0.05, 0.25))


def wake_ms(
    asker: Server, expert: Server, name: str, rest: Callable[[], None] = short_rest
) -> float:
    """From writing an ask to one server, to reading the other's park result."""
    park = expert.start("wait")
    rest()
    began = time.perf_counter()
    asking = asker.start("ask", to=name, body=QUESTION.format(began))
    (question,) = park.value()["messages"]
    expert("reply", thread_id=question["thread_id"], body=ANSWER.format(began))
    assert asking.value()["outcome"] == "replied"
    asker("inbox")
    return (park.answered_at - began) * 1000
