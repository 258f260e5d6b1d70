"""Pi. An extension of morse's registers the server, calls `morse hook` and wakes it.

What the extension adds reaches the model in the user's role, so it never quotes a peer's mail.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from morse_core.errors import InputError
from morse_core.harnesses.adapters import shared_steps
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import Hook, write
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS
from morse_core.harnesses.init.project_file import ProjectFile
from morse_core.harnesses.launching.arguments import Arguments
from morse_core.harnesses.launching.launch import Launch
from morse_core.types.agents import Usage

_OPTIONS_WITH_VALUE = (
    *("--mode", "--provider", "--model", "--models", "--api-key", "--thinking", "-n", "--name"),
    *("--system-prompt", "--append-system-prompt", "--session", "--session-id", "--session-dir"),
    *("--fork", "-t", "--tools", "-xt", "--exclude-tools", "-e", "--extension", "--skill"),
    *("--prompt-template", "--theme", "--use-theme", "--tui-mode", "--agent-dir", "--export"),
)
_SESSION_CHOICES = (
    *("-c", "--continue", "-r", "--resume"),
    *("--session", "--session-id", "--fork", "--no-session"),
)


class Pi(Harness):
    name, title, package = "pi", "Pi", "@earendil-works/pi-coding-agent"
    verified = (1, 10, 0)
    after_init = "Pi loads the extension once you trust the project."
    own_variables = ("PI_CODING_AGENT",)
    tool_events = ("tool_call", "tool_result", "ui_prompt_start", "ui_prompt_end")
    file_tools = dict.fromkeys(("write", "edit"), "path")
    client_name = "pi"
    tool_timeout = 60

    def prepare(self, launch: Launch) -> None:
        arguments = launch.arguments
        is_one_shot = arguments.has("-p", "--print", "--mode") or not launch.on_terminal
        launch.park("print mode ends with its turn" if is_one_shot else None)
        if launch.is_woken:
            launch.park(launch.outdated)
        if not launch.shell:
            _keep_the_tools(arguments)

        extension = launch.folder / "morse.js"
        launch.files[extension] = self._extension(
            launch.morse, marker=launch.marker, serves=not launch.shell
        )
        launch.options += ["--extension", str(extension)]
        if not is_one_shot and not arguments.positions(_OPTIONS_WITH_VALUE):
            arguments.add_prompt(launch.opening)

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        return None if launch.arguments.has(*_SESSION_CHOICES) else ["--session-id", conversation]

    def project_files(self, morse: list[str]) -> list[ProjectFile]:

        return [ProjectFile(".pi/extensions/morse.js", self._extension(morse, "--project"))]

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "session_start":
                write(await hook.prompt())
            case "SessionStart":
                await shared_steps.brief(hook, write)
            case "before_agent_start":
                await hook.start_turn(write, quote=False)
            case "tool_call":
                if refusal := await hook.before_tool(None):
                    write(json.dumps(refusal._asdict()))
            case "tool_result":
                await hook.after_tool(write)
            case "ui_prompt_start":
                await hook.report_permission(hook.payload.get("title"))
            case "ui_prompt_end":
                await hook.turns.report(None)
            case "agent_settled":
                await hook.tell(await shared_steps.end_turn(hook, quote=False), write)

    async def usage(self, hook: Hook) -> Mapping[str, Usage]:
        return shared_steps.reported_usage(hook)

    async def watch(self, hook: Hook) -> int:
        await hook.tell(await hook.next_wake(quote=False), write)
        return 0

    def _extension(
        self, morse: list[str], *flags: str, marker: Path | None = None, serves: bool = True
    ) -> str:
        server = {"command": morse[0], "args": [*morse[1:], "mcp"], "exposure": "direct"}
        settings = {
            "hook": [*morse, "hook", self.name, *flags],
            "server": server | {"timeout": LIFTED_TIMEOUT_SECONDS} if serves else None,
            "marker": marker and str(marker),
            "editTools": self.edit_tools,
        }
        source = Path(__file__).with_name("pi_extension.js").read_text(encoding="utf-8")
        return source.replace("SETTINGS = {}", f"SETTINGS = {json.dumps(settings)}", 1)


def _keep_the_tools(arguments: Arguments) -> None:
    """Adds morse's tools to the person's allowlist, and refuses options that turn MCP off."""
    lacks_mcp = arguments.has("-ne", "--no-extensions") and "builtin:mcp" not in arguments.words
    if lacks_mcp or arguments.has("--no-mcp"):
        raise InputError(
            "--no-mcp and --no-extensions turn off Pi's MCP support, which morse's tools need. "
            "Drop the option, or join with --transport cli."
        )
    words = arguments.words
    for index in range(1, len(words)):
        # A list of +name and -name only adjusts the default list, which has morse's tools.
        if words[index - 1] in ("-t", "--tools") and not words[index].startswith(("+", "-")):
            words[index] += ",*__morse__*"  # a pattern starting mcp__ would drop other servers


HARNESS = Pi()
