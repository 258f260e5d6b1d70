"""`make soak`: real servers and a dashboard trade mail while being killed. Exits 1 on a fault."""

import argparse
import sys
import tempfile

from tests.soak.storm import failures, soak
from tests.support import Room

parser = argparse.ArgumentParser(description=__doc__)
for option, default in {"servers": 16, "messages": 102_000, "kills": 200, "seed": 1}.items():
    parser.add_argument(f"--{option}", type=int, default=default)
options = vars(parser.parse_args())

with tempfile.TemporaryDirectory() as folder, Room(folder) as room:
    figures = soak(room, **options)
for name, value in figures.items():
    print(f"{name:28}{value}")
if wrong := failures(figures):
    sys.exit(f"FAILED: {wrong}")
print("No promise was broken.")
