"""Writers take the lock in the order in which they began to wait."""

import subprocess
import sys
import time

import pytest

from morse_core.store.engines.sqlite import queue
from tests.support import eventually

WAITER = """
import sys
from morse_core.store.engines.sqlite.queue import WriterQueue

with WriterQueue(sys.argv[1]).place(float(sys.argv[2])):
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def waiter(tmp_path, monkeypatch):
    """This process's queue, and another process that has waited in it since `began`."""
    began, store = time.monotonic() - 1, tmp_path / "db"
    monkeypatch.setattr(queue, "LOCK_PATIENCE_SECONDS", 600)
    command, pipe = [sys.executable, "-c", WAITER, store, str(began)], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        process.stdout.readline()
        writers = queue.WriterQueue(store)
        yield writers, process, began
        writers.close()


def test_only_a_later_writer_gives_way_and_only_to_the_living(waiter, monkeypatch):
    writers, process, began = waiter
    monkeypatch.setattr(queue, "_GIVE_WAY_SECONDS", 600)
    assert (writers.is_turn(began - 1), writers.is_turn(began + 1)) == (True, False)
    process.kill(), process.wait()
    assert writers.is_turn(began + 1)


def test_a_waiter_that_never_takes_its_turn_blocks_nobody(waiter):
    writers, _, began = waiter
    assert not writers.is_turn(began + 1)
    assert eventually(lambda: writers.is_turn(began + 1))
