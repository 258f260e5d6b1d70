"""How often the servers wait for the disk, counted by strace."""

import re
import shutil
import statistics
import time

from benchmarks.scale import scaled
from benchmarks.timing import ANSWER, QUESTION, Figures, NotMeasuredError
from tests.support import Room, Server

# Longer than a server waits before it makes a read final in a commit of its own.
_SETTLING_SECONDS = 0.4


def measure(room: Room) -> Figures:
    """An exchange is all that both do: parking, asking, answering, and making both reads final."""
    if not (strace := shutil.which("strace")):
        raise NotMeasuredError("strace is not installed.")
    log = room.folder / "syncs"
    options = ["--follow-forks", "--output-separately", "-ttt", "--trace=fsync,fdatasync"]
    room.command = [strace, *options, "--seccomp-bpf", f"--output={log}", *room.command]
    servers = room.join("asker", "expert")
    spans = [_exchange(room, *servers, number) for number in range(scaled(21))]
    for server in servers:
        server.hang_up()
    traced = "".join(file.read_text() for file in room.folder.glob(f"{log.name}.*"))
    syncs = [float(at) for at in re.findall(r"(?m)^([\d.]+) f(?:data)?sync\(", traced)]
    wakes, exchanges = (
        [sum(start < at < end for at in syncs) for start, end in each]
        for each in zip(*spans, strict=True)
    )
    # Medians, because now and then a commit is followed by a checkpoint.
    return {
        "syncs_in_a_wake": statistics.median(wakes),
        "syncs_in_an_exchange": statistics.median(exchanges),
    }


def _exchange(room: Room, asker: Server, expert: Server, number: int) -> list[tuple[float, float]]:
    """When the wake began and ended, and when the whole exchange did."""
    began = time.time()
    park = expert.start("wait")
    room.await_parked("expert")
    asked = time.time()
    asking = asker.start("ask", to="expert", body=QUESTION.format(number))
    (question,) = park.value()["messages"]
    woken = time.time()
    expert("reply", thread_id=question["thread_id"], body=ANSWER.format(number))
    assert asking.value()["outcome"] == "replied"
    asker("inbox")
    time.sleep(_SETTLING_SECONDS)
    return [(asked, woken), (began, time.time())]
