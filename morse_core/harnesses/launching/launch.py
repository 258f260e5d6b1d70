"""One launch: what `morse join` was asked for, and what the adapter adds to it."""

import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.harnesses import programs, prompt
from morse_core.harnesses.hooks import ownership
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS, HarnessInfo, dotted
from morse_core.harnesses.launching.arguments import Arguments

if TYPE_CHECKING:  # a hook loads this module, and the readers of role files are slow to import
    from morse_core.harnesses.roles.files import Role

AGENT_COMMANDS = (
    *("register", "roster", "send", "ask", "reply", "wait", "inbox"),
    *("receipts", "status", "thread", "history", "mute", "task", "files"),
)
"""What `--transport cli` approves. The person's commands, such as `reset`, are not among them."""

_LONGEST_PARK_SECONDS = LIFTED_TIMEOUT_SECONDS - 60
_SHELL_PARK_SECONDS = 100  # shell tools give a command two minutes


def check_platform() -> None:
    """Refuses Windows, which has no exec that keeps arguments whole and no `sh` for the hooks."""
    if sys.platform == "win32":
        raise InputError(
            "`morse join` does not work on Windows itself. Install morse and the harness in WSL "
            "(`wsl --install`), and run it there."
        )


class Launch:
    """The command, variables and files that start one agent.

    Filling it in writes nothing, so `--dry-run` shows just what a real run does.
    """

    def __init__(
        self,
        *,
        harness: HarnessInfo,
        program: str,
        settings: Settings,
        room: str,
        store: Path,
        marker: Path,
        name: str,
        role: "Role | None",
        arguments: Arguments,
        morse: list[str],
        shell: bool,
        on_terminal: bool,
    ) -> None:
        self.harness, self.program, self.name, self.role = harness, program, name, role
        self.settings = settings
        self.room, self.store = room, store
        self.marker = marker
        """A file that exists whenever a tool call's hooks have something to do."""
        self.shell, self.on_terminal = shell, on_terminal
        self.morse = morse
        """The command that runs morse."""
        self.arguments = arguments
        """The person's arguments, except those that were merged into `options`."""
        self.options: list[str] = []
        self.wrapper: list[str] = []
        """A command that runs in the harness's place, and is given the harness's own command."""
        self.notes: list[str] = []
        """What else to tell the person about this launch."""
        self.variables: dict[str, str] = {}
        self.files: dict[Path, str] = {}
        self.links: dict[Path, Path] = {}
        self.parks_because: str | None = None
        self.resumed: str | None = None
        """The id of the conversation that the launch reopens."""
        self.afresh_because: str | None = None
        """Why its earlier conversation is not reopened, although that was asked for."""
        self.first_prompt: str | None = None
        """The work that a new conversation begins with."""

    @cached_property
    def folder(self) -> Path:
        return ownership.agent_folder(self.settings, self.store, self.room, self.name)

    @property
    def opening(self) -> str:
        """The first turn's prompt. It begins with morse's own words, so it never lifts a stop."""
        then = f" Then:\n\n{self.first_prompt}" if self.first_prompt else ""
        return prompt.OPENING + then

    @cached_property
    def outdated(self) -> str | None:
        """Why the installed version may lack features of the verified one, or `None`."""
        version, title = programs.version(self.program, self.settings), self.harness.title
        if version is None:
            return f"{title} did not say its version"
        if version < self.harness.verified:
            return f"{title} {dotted(version)} is older than {dotted(self.harness.verified)}"
        return None

    @property
    def is_woken(self) -> bool:
        return self.parks_because is None

    @property
    def command(self) -> list[str]:
        return [*self.wrapper, self.program, *self.options, *self.arguments.words]

    @property
    def prompt(self) -> str:
        return prompt.text(
            self.name,
            self.room,
            operator=self.settings.operator,
            role=self.role,
            woken=self.is_woken,
            shell=self.shell,
        )

    @property
    def idling(self) -> dict[str, str]:
        """The variables that say how to idle. A park lasts until `$MORSE_WAIT_MAX` ends it."""
        variables = {"MORSE_IDLE": "wake" if self.is_woken else "park"}
        if not self.is_woken and not self.settings.get("MORSE_WAIT_SECONDS"):
            seconds = _SHELL_PARK_SECONDS if self.shell else _LONGEST_PARK_SECONDS
            variables["MORSE_WAIT_SECONDS"] = f"{self.settings.park_seconds(seconds):g}"
        return variables

    def park(self, because: str | None) -> None:
        """Makes the agent idle by parking, unless `because` is `None`. The first reason is kept."""
        self.parks_because = self.parks_because or because

    def is_switched_on(self, *variables: str) -> bool:
        values = ((self.settings.get(variable) or "").lower() for variable in variables)
        return any(value in ("1", "true", "yes", "on") for value in values)

    def hook_command(self, *flags: str) -> str:
        return programs.shell_line(*self.morse, "hook", self.harness.name, *flags)

    def tool_hook_command(self, *other_markers: Path) -> str:
        """Returns a hook command that runs morse only if a marker file exists.

        The shell's test spares nearly every tool call the cost of starting Python.
        """
        paths = (programs.shell_line(str(path)) for path in (self.marker, *other_markers))
        return f"{' && '.join(f'[ ! -e {path} ]' for path in paths)} || {self.hook_command()}"

    def edit_hook_command(self, *other_markers: Path) -> str:
        """Returns the hook command for editing tools, which runs morse if no marker file exists.

        With `tool_hook_command`, that makes each edit ask morse once. List this hook first: where
        hooks run in turn, the other may remove a marker. `exec` makes the hook a child of the
        harness, which is quicker to recognise.
        """
        paths = (programs.shell_line(str(path)) for path in (self.marker, *other_markers))
        return " || ".join([*(f"[ -e {path} ]" for path in paths), f"exec {self.hook_command()}"])
