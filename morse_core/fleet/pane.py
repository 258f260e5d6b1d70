"""Starts an agent in a new tmux pane, with the command, folder and environment in a private file.

The file keeps secrets out of `ps` and of tmux, and keeps tmux from expanding anything in a path.
"""

import json
import os
import sys

TERMINAL_VARIABLES = (
    *("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES"),
)
"""These variables describe the pane, so tmux's values are kept."""


def main(path: str) -> None:
    with open(path, "rb") as file:
        given = json.load(file)
    os.unlink(path)
    environment = {k: v for k, v in given["environment"].items() if k not in TERMINAL_VARIABLES}
    environment |= {name: os.environ[name] for name in TERMINAL_VARIABLES if name in os.environ}
    try:
        os.chdir(given["folder"])
        os.execve(given["command"][0], given["command"], environment | {"PWD": given["folder"]})
    except OSError as error:
        sys.exit(f"morse: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
