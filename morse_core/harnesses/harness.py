"""The interface that each module in `adapters` implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from morse_core.errors import InputError
from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.info import HarnessInfo
from morse_core.harnesses.init.project_file import ProjectFile
from morse_core.harnesses.launching.launch import Launch
from morse_core.types.agents import Usage


class Harness(HarnessInfo, ABC):
    @property
    def edit_tools(self) -> list[str]:
        return [*self.file_tools, *self.patch_tools]

    @property
    def edit_matcher(self) -> str:
        """A regular expression for the names of the editing tools, and no others."""
        return f"^({'|'.join(self.edit_tools)})$"

    @abstractmethod
    def prepare(self, launch: Launch) -> None:
        """Decides how the agent idles, and fills in the launch's arguments, variables and files.

        An adapter that gives a first prompt gives `launch.opening`. It must do so if the launch
        has a `first_prompt`, or resumes a conversation in which no wake can start a turn.
        """

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        """Returns the arguments that reopen a conversation. They go before the person's.

        Returns `None` if the harness cannot resume or has not saved this conversation. The agent
        then starts afresh.
        """
        return None

    def project_files(self, morse: list[str]) -> list[ProjectFile]:
        """Returns what `morse init` adds to a project, given the command that runs morse.

        If the list is empty, `init` refuses the harness, and only `morse join` starts it.
        """
        return []

    @abstractmethod
    async def on_event(self, hook: Hook) -> None:
        """Answers one hook event, promptly."""

    async def usage(self, hook: Hook) -> Mapping[str, Usage]:
        """Returns the running totals of each conversation and subagent, by an id of the harness's.

        It is asked after a hook has ended a turn. Only a conversation has a `context`.
        """
        return {}

    async def watch(self, hook: Hook) -> int:
        """Waits for mail and wakes the idle harness. Returns the hook's exit status."""
        raise InputError(f"{self.title} cannot be woken. Drop --watch from its hook.")
