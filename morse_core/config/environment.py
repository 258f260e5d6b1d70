"""Builds the environment of every program that morse starts, so that none inherits too much."""

from collections.abc import Mapping

from morse_core.config.settings import is_url

GIT_LOCATION_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in (
        *("DIR", "WORK_TREE", "IMPLICIT_WORK_TREE", "COMMON_DIR", "INDEX_FILE", "PREFIX"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "GRAFT_FILE", "SHALLOW_FILE"),
        *("NO_REPLACE_OBJECTS", "REPLACE_REF_BASE", "INTERNAL_SUPER_PREFIX", "NAMESPACE"),
        *("CONFIG", "CONFIG_PARAMETERS"),
    )
)
"""Git gives these to its aliases and hooks, and they would outrank a child's own folder."""

_CREDENTIALS = ("MORSE_TOKEN", "MORSE_TOKEN_FILE", "MORSE_LAUNCH")
_DATABASE = ("MORSE_DB", "PGPASSWORD", "PGPASSFILE")


def for_morse(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for an agent's `morse join`, which trades the token for its own.

    It has no database URL, whose password would open every room.
    """
    secrets = _DATABASE if is_url(environ.get("MORSE_DB", "")) else ()
    return {
        k: v for k, v in environ.items() if k not in secrets and k not in GIT_LOCATION_VARIABLES
    }


def for_program(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for any other program, such as git: with no token either."""
    return {name: value for name, value in for_morse(environ).items() if name not in _CREDENTIALS}
