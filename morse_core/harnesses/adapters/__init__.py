"""One module for each harness, named for its program and defining `HARNESS`.

Adding the module is all that registers a harness. A name with an underscore marks a helper.
"""

import os
from collections.abc import Mapping
from importlib import import_module

from morse_core.errors import InputError
from morse_core.harnesses.harness import Harness
from morse_core.text import one_line

# The folder is listed, not imported, because a hook runs on every turn and needs only one adapter.
_FILES = map(os.path.splitext, os.listdir(os.path.dirname(__file__)))
NAMES = tuple(sorted(stem for stem, suffix in _FILES if suffix == ".py" and stem.isalnum()))
DEFAULT = "claude"


def find(name: str) -> Harness:
    key = name.strip().lower()
    if key not in NAMES:
        raise InputError(f"'{one_line(name, 40)}' is not a harness. Use: {', '.join(NAMES)}.")
    harness: Harness = import_module(f"{__name__}.{key}").HARNESS
    return harness


def is_inside_harness(environ: Mapping[str, str]) -> bool:
    """Whether a command with this environment was run by an agent's harness, and not a person."""
    variables = ("MORSE_HARNESS", *(v for name in NAMES for v in find(name).own_variables))
    return any(environ.get(variable, "").strip() for variable in variables)
