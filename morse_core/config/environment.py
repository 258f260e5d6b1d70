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
_NEEDED_BY_PYTHON = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "SYSTEMROOT")
_NEEDED_BY_TMUX = (
    *("PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH"),
    *("TERM", "TERMINFO", "TERMINFO_DIRS", "TMUX_TMPDIR"),
)


def for_morse(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for a morse that acts for an agent, such as its `morse join`.

    It has the token, which `join` trades for the agent's own. It has no database URL, whose
    password would open every room.
    """
    secrets = _DATABASE if is_url(environ.get("MORSE_DB", "")) else ()
    return {
        k: v for k, v in environ.items() if k not in secrets and k not in GIT_LOCATION_VARIABLES
    }


def for_program(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for any other program, such as git: with no token either."""
    return {name: value for name, value in for_morse(environ).items() if name not in _CREDENTIALS}


def for_scratch_store(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the environment for a morse that must not reach the person's room: no `MORSE_*`."""
    return {k: v for k, v in for_program(environ).items() if not k.startswith("MORSE_")}


def for_tmux_server(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns only what tmux needs, since its server shows its own environment to every pane."""
    return {name: environ[name] for name in _NEEDED_BY_TMUX if name in environ}


def for_demo(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns only what Python needs to start, so that no setting leads the demo to a real room."""
    return {name: environ[name] for name in _NEEDED_BY_PYTHON if name in environ}


def for_notify_command(environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the whole environment, for `$MORSE_NOTIFY`.

    The person set that command beside the token, and it may run morse as the person.
    """
    return dict(environ)
