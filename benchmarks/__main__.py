"""`make bench`: every figure, then each target as met or missed. Linux only."""

import argparse
import math
import platform
import signal
import sqlite3
import sys
import tempfile
import time
import traceback

import psutil

from benchmarks import (
    backlog,
    crowd,
    dashboard,
    fleet,
    growth,
    heavy,
    landing,
    peer,
    postgres,
    review,
    scale,
    server,
    sizes,
    speed,
    stages,
    syncs,
    tasks,
    tool_calls,
    transcripts,
    upgrade,
    watching,
    writers,
)
from benchmarks.timing import Figures, NotMeasuredError
from tests.support import Room

_SECTION_SECONDS = 600

SECTIONS = {
    "wake": speed.waking,
    "stages": stages.stages,
    "syncs": syncs.measure,
    "peer": peer.measure,
    "fan-out": speed.fan_out,
    "writers": writers.measure,
    "idle": speed.idling,
    "crowd": crowd.crowd,
    "start": speed.starting,
    "tool-call": tool_calls.tool_calls,
    "edit": tool_calls.edits,
    "turn-end": transcripts.measure,
    "bytes": sizes.sizes,
    "growth": growth.growth,
    "upgrade": upgrade.measure,
    "backlog": backlog.measure,
    "tasks": tasks.measure,
    "heavy": heavy.measure,
    "landing": landing.measure,
    "up": fleet.measure,
    "server": server.clients,
    "large-read": server.large_read,
    "slow-link": server.slow_link,
    "server-crowd": server.crowd,
    "dashboard": dashboard.measure,
    "watching": watching.measure,
    "review": review.measure,
    "postgres": postgres.measure,
    "postgres-crowd": postgres.crowd,
    "postgres-growth": postgres.growing,
}

# A figure, the most that it may be, and the figure that this is a multiple of.
TARGETS = [
    ("syncs_in_a_wake", 1, None),
    ("syncs_in_an_exchange", 2, None),
    ("wake_ms", 4.5, "floor_ms"),
    ("wake_beside_hcom_ms", 0.7, "hcom_wake_ms"),
    ("long_park_wake_ms", 6, "long_park_floor_ms"),
    ("send_ms", 3, "send_floor_ms"),
    ("small_sends_failed", 0, None),
    ("broadcast_32_ms", 32, "wake_ms"),
    ("woken_by_direct", 1, None),
    ("parked_cpu_percent", 0.05, None),
    ("parked_memory_mb", 80, None),
    ("crowd_cpu_percent", 2, None),
    ("crowd_wake_ms", 1.5, "pair_wake_ms"),
    ("slowest_exit_ms", 2000, None),
    ("server_start_ms", 1.25, "import_mcp_ms"),
    ("command_send_ms", 1.95, "import_typer_aiosqlite_ms"),
    ("command_send_json_ms", 1.95, "import_typer_aiosqlite_ms"),
    ("hook_ms", 1.25, "import_aiosqlite_ms"),
    ("edit_hook_ms", 1.25, "edit_import_aiosqlite_ms"),
    ("edit_hook_with_claim_ms", 1.25, "edit_import_aiosqlite_ms"),
    ("edit_hook_held_ms", 1.25, "edit_import_aiosqlite_ms"),
    ("turn_end_large_transcript_ms", 1.25, "turn_end_small_transcript_ms"),
    ("turn_end_first_read_worst_ms", 3000, None),
    ("tool_call_hooks_ms", 10, None),
    ("tool_definition_bytes", 4200, None),
    ("prompt_bytes", 2100, None),
    ("envelope_bytes", 1200, None),
    ("empty_wait_bytes", 16, None),
    *((f"{name}_large_ms", 1.5, f"{name}_new_ms") for name in growth.OPERATIONS),
    *((f"{name}_long_ms", 1.5, f"{name}_short_ms") for name in backlog.OPERATIONS),
    *((f"{name}_large_ms", 1.5, f"{name}_new_ms") for name in tasks.OPERATIONS),
    *((f"{name}_cpu_seconds_large", 15, f"{name}_cpu_seconds_small") for name in heavy.TIMED),
    ("stranded_rows_large", 1, None),
    ("not_retired_large", 0, None),
    ("done_less_start_ms", 1.5, "done_by_hand_ms"),
    ("land_less_start_ms", 1.5, "land_by_hand_ms"),
    ("up_ms", 1.25, "up_by_hand_ms"),
    ("muted_long_cpu_percent", 1.5, "muted_short_cpu_percent"),
    ("slowest_search_ms", 100, None),
    ("upgrade_changed_mail", 0, None),
    ("upgrade_longest_silence_seconds", 10, None),
    ("hook_before_upgrade_ms", 3000, None),
    ("hook_during_upgrade_worst_ms", 3000, None),
    ("remote_mcp_mb", 35, None),
    ("remote_mcp_start_ms", 0.3, "import_sdk_ms"),
    ("remote_wake_ms", 1.5, "local_wake_ms"),
    ("remote_send_ms", 1.25, "local_send_ms"),
    ("remote_hook_ms", 1.25, "local_hook_ms"),
    ("beside_large_read_worst_ms", 250, None),
    ("slow_link_extra_round_trips", 10, None),
    ("slow_link_key_p95_ms", 100, None),
    ("served_crowd_cpu_percent", 5, None),
    ("served_mb_each", 0.3, None),
    ("served_crowd_wake_ms", 1.5, "served_pair_wake_ms"),
    ("served_broadcast_ms", 250, "served_pair_wake_ms"),
    ("commit_to_screen_p50_ms", 50, None),
    ("first_paint_full_ms", 1.3, "first_paint_empty_ms"),
    ("memory_after_90s_of_load_mb", 120, None),
    ("key_under_load_p95_ms", 100, None),
    ("idle_cpu_percent", 0.5, None),
    ("rooms_idle_cpu_percent_small", 0.5, None),
    ("board_busy_cpu_percent_small", 10, None),
    ("review_open_beyond_git_ms", 300, None),
    ("review_key_worst_ms", 100, None),
    ("review_idle_git_starts", 0, None),
    ("review_idle_cpu_percent", 0.5, None),
    ("pg_wake_round_trips", 20, None),
    ("pg_two_server_wake_ms", 2.5, "pg_local_wake_ms"),
    ("pg_crowd_broadcast_ms", 3, "pg_sqlite_broadcast_ms"),
    ("pg_sqlite_messages_a_second", 2, "pg_messages_a_second_in_one_room"),
    ("pg_send_beside_a_lock_ms", 1.5, "pg_send_ms"),
    ("pg_crowd_parks_failed", 0, None),
    ("pg_crowd_connections", 20, None),
    ("pg_connections_after_a_broadcast", 20, None),
    ("pg_crowd_statements_a_second", 1.5, "pg_pair_statements_a_second"),
    ("pg_migrate_longest_silence_seconds", 10, None),
    ("pg_exports_differ", 0, None),
    ("pg_counters_differ", 0, None),
    *((f"pg_{name}_large_ms", 1.5, f"pg_{name}_new_ms") for name in growth.OPERATIONS),
    ("pg_slowest_search_ms", 100, None),
]


def _give_up(*_: object) -> None:
    raise RuntimeError(f"It had not ended after {_SECTION_SECONDS} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; default all")
    parser.add_argument("--quick", action="store_true", help="tiny sizes; the times mean little")
    given = parser.parse_args()
    chosen, scale.is_quick = given.sections or list(SECTIONS), given.quick
    if unknown := set(chosen) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    print(
        f"{psutil.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}"
    )
    figures: Figures = {}
    left_out = {}
    signal.signal(signal.SIGALRM, _give_up)
    for name in chosen:
        began = time.monotonic()
        signal.alarm(_SECTION_SECONDS)
        try:
            with tempfile.TemporaryDirectory() as folder, Room(folder) as room:
                measured = SECTIONS[name](room)
        except Exception as error:  # noqa: BLE001 - the other sections are still worth having
            measured, left_out[name] = {}, error
            if not isinstance(error, NotMeasuredError):
                traceback.print_exc()
        print(f"\n{name} ({time.monotonic() - began:.0f} s)", flush=True)
        for figure, value in measured.items():
            print(f"  {figure:44}{value:12.3f}", flush=True)
        figures |= measured
    print()
    for figure, most, base in TARGETS:
        if figure in figures and (base is None or base in figures):
            against, unit = figures.get(base, 1), f" × {base}" if base else ""
            verdict = "met   " if figures[figure] <= most * against else "MISSED"
            value = figures[figure] / against if against else math.nan
            print(f"{verdict} {figure} = {value:.3f}{unit} (at most {most})")
    for name, error in left_out.items():
        print(f"{name}: not measured. {str(error) or type(error).__name__}")
    sys.exit(not all(isinstance(error, NotMeasuredError) for error in left_out.values()))


main()
