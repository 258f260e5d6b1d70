"""The facts about a harness.

They are apart from `Harness` so that `Launch` and `Hook`, which it imports, can use them too.
"""

from collections.abc import Mapping
from typing import ClassVar

from morse_core.config.settings import DEFAULT_PARK_SECONDS

LIFTED_TIMEOUT_SECONDS = 86_400
"""The tool timeout that morse configures, so that the harness does not cut a park short."""

SERVER_VARIABLES = (
    *("MORSE_AGENT", "MORSE_ROOM", "MORSE_HOME", "MORSE_DB", "MORSE_OPERATOR", "MORSE_FORMAT"),
    *("MORSE_ROLE", "MORSE_DESCRIPTION", "MORSE_SKILLS", "MORSE_WAIT_SECONDS", "MORSE_WAIT_MAX"),
    *("MORSE_URL", "MORSE_TOKEN", "MORSE_TOKEN_FILE", "MORSE_CA_FILE"),
)
"""The variables that `morse mcp` reads. Some harnesses pass on only those that are listed."""

Version = tuple[int, ...]


class HarnessInfo:
    name: str
    """Also the name of its program, and of its module in `adapters`."""
    title: str
    package: str
    verified: Version
    """The version that `make test-harnesses` runs. An older one is not trusted to wake."""
    can_wake = True
    after_init: str
    """What a person still has to do after `morse init`."""
    own_variables: tuple[str, ...]
    """The harness sets one of these variables for each command. A person's shell has none."""
    project_variable: str | None = None
    """The variable that gives a hook the project's folder. By default the event's `cwd` does."""
    tool_events: tuple[str, ...]
    """The hook events that concern one tool call. Only these are answered for a subagent."""
    file_tools: ClassVar[Mapping[str, str]] = {}
    """Each tool that edits one file, with the field of its input that holds the path."""
    patch_tools: ClassVar[Mapping[str, str]] = {}
    """Each tool that takes a `*** Begin Patch` text, with the field that holds it."""

    client_name: str
    """The name that the harness gives an MCP server when it connects."""
    default_park: float = DEFAULT_PARK_SECONDS
    tool_timeout: float
    """The seconds after which it gives up on a tool call, unless `morse join` has configured it."""
    cancels_after_success = False
    """Whether the harness sends a cancellation even for a call that has returned."""

    @property
    def install_command(self) -> str:
        return f"npm install -g {self.package}"


def dotted(version: Version) -> str:
    return ".".join(map(str, version))
