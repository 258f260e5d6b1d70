"""`make soak`: processes trade mail, race for tasks and use a server, and are killed.

Exits 1 on a fault.
"""

import argparse
import sys
import tempfile

from tests.soak import network, race, storm
from tests.support import Room

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", choices=["mail", "tasks", "server"])
DEFAULTS = {
    "servers": 16,
    "messages": 102_000,
    "tasks": 1000,
    "kills": 200,
    "task-kills": 100,
    "host-kills": 20,
    "seed": 1,
}
for option, default in DEFAULTS.items():
    parser.add_argument(f"--{option}", type=int, default=default)
given = parser.parse_args()

PARTS = {
    "mail": (
        storm.soak,
        storm.failures,
        {"servers": given.servers, "messages": given.messages, "kills": given.kills},
    ),
    "tasks": (
        race.race,
        race.failures,
        {"racers": given.servers, "tasks": given.tasks, "kills": given.task_kills},
    ),
    "server": (
        network.soak,
        network.failures,
        {
            "servers": given.servers,
            "messages": given.messages,
            "kills": given.kills,
            "host_kills": given.host_kills,
        },
    ),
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
