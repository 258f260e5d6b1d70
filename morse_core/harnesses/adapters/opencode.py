"""OpenCode. It has no command hooks, so a plugin of morse's calls `morse hook` and wakes it.

The plugin's prompts reach the model in the user's role, so mail goes apart, as a tool's result.
"""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from morse_core.harnesses import documents
from morse_core.harnesses.adapters import shared_steps
from morse_core.harnesses.documents import Document
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import PROMPT_FILE, Hook, write
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS
from morse_core.harnesses.init.project_file import ProjectFile
from morse_core.harnesses.launching.launch import Launch
from morse_core.rules.notices import Notice
from morse_core.types.agents import Usage

_OPTIONS_WITH_VALUE = (
    *("-m", "--model", "--log-level", "--agent", "-s", "--session", "--prompt", "--port"),
    *("--hostname", "--mdns-domain", "--replay-limit", "--worktree"),
)
_OPTIONS_WITH_VALUES = ("--cors",)


class OpenCode(Harness):
    """The adapter for OpenCode and its forks, whose variables and files are named from `name`."""

    name, title, package = "opencode", "OpenCode", "opencode-ai"
    verified = (1, 19, 5)
    after_init = "Restart OpenCode if it is running."
    own_variables: tuple[str, ...] = ("OPENCODE", "OPENCODE_PID")
    tool_events = ("tool.execute.before", "tool.execute.after", "permission.asked", "recovered")
    file_tools = dict.fromkeys(("write", "edit", "multiedit"), "filePath")
    patch_tools: ClassVar = {"apply_patch": "patchText"}
    client_name = "opencode"
    tool_timeout = 60
    cancels_after_success = True
    shows_wakes = False
    """Whether a wake is an ordinary prompt on the screen, and not a synthetic one."""

    def prepare(self, launch: Launch) -> None:
        arguments = launch.arguments
        words = [
            arguments.words[index]
            for index in arguments.positions(_OPTIONS_WITH_VALUE, _OPTIONS_WITH_VALUES)
        ]
        is_one_shot = words[:1] == ["run"]
        launch.park("run mode ends with its turn" if is_one_shot else None)
        launch.park("--pure turns its plugins off" if arguments.has("--pure") else None)
        pure, inline = f"{self.name.upper()}_PURE", f"{self.name.upper()}_CONFIG_CONTENT"
        launch.park(f"{pure} turns its plugins off" if launch.is_switched_on(pure) else None)
        if launch.is_woken:
            launch.park(launch.outdated)

        plugin = launch.folder / "morse.js"
        launch.files[plugin] = _plugin(
            [*launch.morse, "hook", self.name],
            EDIT_TOOLS=self.edit_tools,
            SHOWS_WAKES=self.shows_wakes,
            MARKER=str(launch.marker),
            RESUMED=launch.resumed and {"id": launch.resumed, "opening": launch.opening},
        )
        ours: Document = {
            "instructions": [str(launch.folder / PROMPT_FILE)],
            "plugin": [plugin.as_uri()],
        }
        if not launch.shell:
            ours |= _server(launch.morse) | _approval({})
            ours["mcp"]["morse"]["timeout"] = LIFTED_TIMEOUT_SECONDS * 1000
        theirs = documents.parse(launch.settings.get(inline) or "", inline)
        if isinstance(theirs.get("permission"), str):
            theirs["permission"] = {"*": theirs["permission"]}
        launch.variables[inline] = json.dumps(documents.merged(theirs, ours))
        # Until its first turn there is no session to wake. A subcommand takes no first prompt.
        is_tui = not words or Path(words[0]).is_dir()
        if is_tui and not (is_one_shot or launch.resumed or arguments.has("--prompt")):
            launch.options += ["--prompt", launch.opening]

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        return ["--session", conversation]

    def project_files(self, morse: list[str]) -> list[ProjectFile]:

        plugin = _plugin([*morse, "hook", self.name, "--project"], EDIT_TOOLS=self.edit_tools)
        config = ProjectFile(partial(_project_config, self.name), _server(morse), _approval)
        return [config, ProjectFile(f".{self.name}/plugins/morse.js", plugin)]

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart":
                await shared_steps.brief(hook, write)
            case "chat.message":
                await hook.start_turn(write, quote=False)
            case "wake.saved":
                await hook.turns.confirm_wake()
            case "wake.lost":
                await hook.turns.set_idle(True)
            case "tool.execute.before":
                if refusal := await hook.before_tool(None):
                    write(json.dumps(refusal._asdict()))
                await hook.record_usage(await self.usage(hook))  # only a park reports any
            case "tool.execute.after":
                await hook.after_tool(write)
            case "permission.asked":
                await hook.report_permission(hook.payload.get("tool_name"))
            case "session.error":
                await hook.report_error(hook.payload.get("error"))
            case "recovered":
                await hook.turns.report(None)
            case "session.idle":
                await _tell(hook, await shared_steps.end_turn(hook, quote=True))

    async def usage(self, hook: Hook) -> Mapping[str, Usage]:
        return shared_steps.reported_usage(hook)

    async def watch(self, hook: Hook) -> int:
        await _tell(hook, await hook.next_wake(quote=True))
        return 0


async def _tell(hook: Hook, notice: Notice | None) -> None:
    """Gives the plugin a notice as a `prompt`, and any `mail` as a call that reads the inbox."""
    if notice is None:
        return
    shell = hook.settings.uses_shell
    answer: Document = {"prompt": notice.text(shell=shell)}
    if notice.quoted:
        nudge = notice._replace(quoted=(), offered=(), left_unread=0)
        quotes = notice._replace(unanswered=(), tasks=(), reason=None)
        tool, given = ("bash", {"command": "morse inbox"}) if shell else ("morse_morse_inbox", {})
        mail = {"tool": tool, "input": given, "output": quotes.text(shell=shell)}
        answer = {"prompt": nudge.text(shell=shell), "mail": mail}
    await hook.tell(notice, lambda _: write(json.dumps(answer)))


def _project_config(program: str, project: Path) -> str:
    """Returns the settings file to which `morse init` should add morse.

    That is the file that already has morse, or else the project's own. If rewriting the project's
    own would lose its comments, a separate file is used.
    """
    plain, commented, aside = f"{program}.json", f"{program}.jsonc", f".{program}/{program}.json"
    paths = (name for name in (plain, commented, aside) if (project / name).is_file())
    texts = {name: documents.read_text(project / name) for name in paths}
    for name, text in texts.items():
        servers = documents.parse(text, project / name).get("mcp")
        if isinstance(servers, dict) and "morse" in servers:
            return name
    if plain in texts or commented not in texts:
        return plain
    try:
        json.loads(texts[commented].removeprefix("\ufeff").strip() or "{}")
    except ValueError:
        return aside  # OpenCode merges it with the project's own
    return commented


def _server(morse: list[str]) -> Document:
    return {"mcp": {"morse": {"type": "local", "command": [*morse, "mcp"]}}}


def _approval(theirs: Mapping[str, Any]) -> Document:
    """Returns the setting that allows morse's tools, unless one word is the policy for all."""
    return {} if isinstance(theirs.get("permission"), str) else {"permission": {"morse_*": "allow"}}


def _plugin(command: list[str], **constants: object) -> str:
    """Returns the plugin's source, with the hook command and these constants filled in."""
    source = Path(__file__).with_name("opencode_plugin.js").read_text(encoding="utf-8")
    for name, value in constants.items():
        source = source.replace(f"const {name} = null", f"const {name} = {json.dumps(value)}", 1)
    return source.replace('["morse", "hook", "opencode"]', json.dumps(command), 1)


HARNESS = OpenCode()
