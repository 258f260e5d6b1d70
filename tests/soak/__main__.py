"""`make soak`: processes trade mail, race for tasks and use a server, and are killed.

Exits 1 on a fault.
"""

import argparse
import sys
import tempfile

from tests.soak import network, race, storm
from tests.support import Room

SIZES = {
    "servers": (16, "agents, each with a `morse mcp`"),
    "messages": (102_000, "messages to file"),
    "burst": (24, "the most messages that an agent sends in a row"),
    "kills": (200, "SIGKILLs of agents"),
    "stops": (200, "stops, each with its resume"),
    "tasks": (1000, "tasks in the race"),
    "task-kills": (100, "SIGKILLs in the race"),
    "host-kills": (20, "SIGKILLs of `morse serve`"),
    "seed": (1, "of the random choices"),
}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=["mail", "tasks", "server"], help="run one part")
for option, (default, meaning) in SIZES.items():
    parser.add_argument(f"--{option}", type=int, default=default, help=f"{meaning} ({default})")
parser.add_argument(
    "--pause-file", metavar="PATH", help="while it exists, all parts but `tasks` stand still"
)
given = parser.parse_args()

MAIL = {
    name: getattr(given, name)
    for name in ("servers", "messages", "burst", "kills", "stops", "pause_file")
}
PARTS = {
    "mail": (storm.soak, storm.failures, MAIL),
    "tasks": (
        race.race,
        race.failures,
        {"racers": given.servers, "tasks": given.tasks, "kills": given.task_kills},
    ),
    "server": (network.soak, network.failures, MAIL | {"host_kills": given.host_kills}),
}
wrong = {}
for part in [given.only] if given.only else PARTS:
    run, failures, sizes = PARTS[part]
    with tempfile.TemporaryDirectory() as folder, Room(folder) as room:
        figures = run(room, **sizes, seed=given.seed)
    print(part)
    for name, value in figures.items():
        print(f"  {name:28}{value}", flush=True)
    wrong |= {f"{part}: {name}": value for name, value in failures(figures).items()}
if wrong:
    sys.exit(f"FAILED: {wrong}")
print("No promise was broken.")
