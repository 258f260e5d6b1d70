"""A million messages in a store of the first format, and the hooks that meet its upgrade."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.fill import format_1_store
from benchmarks.timing import Figures, long_command, process_ms
from tests.support import Room

_EVENT = b'{"hook_event_name":"UserPromptSubmit"}'


def measure(room: Room) -> Figures:
    """One hook comes first, and would have to do the upgrade. Others come while a command does."""
    format_1_store(room.store)
    before = _contents(room.store)
    hook = partial(
        process_ms, [*room.command, "hook", "claude"], room.environment("agent0"), _EVENT
    )
    first, during = hook(), []
    with ThreadPoolExecutor() as thread:
        upgrading = thread.submit(long_command, "upgrade", room, "counters")
        while not (during and upgrading.done()):
            time.sleep(1)
            during.append(hook())
    return upgrading.result() | {
        "hook_before_upgrade_ms": first,
        "hooks_during_upgrade": len(during),
        "hook_during_upgrade_worst_ms": max(during),
        "upgrade_changed_mail": _contents(room.store) != before,
    }


def _contents(store: Path) -> list[tuple]:
    """Read directly, since morse would upgrade it. A hook's agent joins, which is not mail."""
    queries = (
        "SELECT count(*), sum(id * length(body)) FROM messages WHERE kind != 'system'",
        "SELECT count(*), count(read_at), count(replied_at) FROM deliveries",
    )
    with closing(sqlite3.connect(store)) as db:
        return [db.execute(query).fetchone() for query in queries]
