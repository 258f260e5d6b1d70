"""`make soak`: processes trade mail, race for tasks, use a server and land work, and are killed.

Exits 1 on a fault.
"""

import argparse
import sys
import tempfile

from tests.soak import landing, network, postgres, race, storm
from tests.support import Room

SIZES = {
    "servers": (16, "agents, each with a `morse mcp`"),
    "messages": (102_000, "messages to file"),
    "burst": (24, "the most messages that an agent sends in a row"),
    "kills": (200, "SIGKILLs of agents"),
    "stops": (200, "stops, each with its resume"),
    "tasks": (1000, "tasks in the race"),
    "task-kills": (100, "SIGKILLs in the race"),
    "landed-tasks": (200, "tasks to land"),
    "land-kills": (50, "SIGKILLs of `morse land`"),
    "host-kills": (20, "SIGKILLs of `morse serve`"),
    "crashes": (5, "crashes of PostgreSQL, before its one failover"),
    "seed": (1, "of the random choices"),
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--only",
    choices=["mail", "tasks", "server", "landing", "postgres"],
    help="run one part; `postgres` needs nginx and PostgreSQL, and runs only if it is named",
)
for option, (default, meaning) in SIZES.items():
    parser.add_argument(f"--{option}", type=int, default=default, help=f"{meaning} ({default})")
parser.add_argument(
    "--pause-file", metavar="PATH", help="while it exists, the parts that trade mail stand still"
)
given = parser.parse_args()

MAIL = {
    name: getattr(given, name)
    for name in ("servers", "messages", "burst", "kills", "stops", "pause_file")
}


def in_a_room(run, **options):
    def run_in(folder, **sizes):
        with Room(folder, **options) as room:
            return run(room, **sizes)

    return run_in


HOSTED = MAIL | {"host_kills": given.host_kills}
PARTS = {
    "mail": (in_a_room(storm.soak), storm.failures, MAIL),
    "tasks": (
        in_a_room(race.race),
        race.failures,
        {"racers": given.servers, "tasks": given.tasks, "kills": given.task_kills},
    ),
    "server": (in_a_room(network.soak), network.failures, HOSTED),
    "landing": (
        in_a_room(landing.soak, fresh=False),
        landing.failures,
        {"tasks": given.landed_tasks, "kills": given.land_kills},
    ),
    "postgres": (postgres.soak, postgres.failures, HOSTED | {"crashes": given.crashes}),
}
wrong = {}
for part in [given.only] if given.only else ["mail", "tasks", "server", "landing"]:
    run, failures, sizes = PARTS[part]
    with tempfile.TemporaryDirectory() as folder:
        figures = run(folder, **sizes, seed=given.seed)
    print(part)
    for name, value in figures.items():
        print(f"  {name:28}{value}", flush=True)
    wrong |= {f"{part}: {name}": value for name, value in failures(figures).items()}
if wrong:
    sys.exit(f"FAILED: {wrong}")
print("No promise was broken.")
