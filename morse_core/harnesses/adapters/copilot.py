"""Copilot CLI. A plugin holds morse's hooks, and an extension in that plugin wakes it.

Text from the extension or a `Stop` hook arrives as the user's words, so neither quotes mail.
"""

import json
from pathlib import Path

from morse_core.harnesses.adapters import shared_steps
from morse_core.harnesses.documents import Document, hook_group
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import Hook, write
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS
from morse_core.harnesses.launching.launch import Launch

_TOOL_CALLS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")


class Copilot(Harness):
    name, title, package = "copilot", "Copilot CLI", "@github/copilot"
    verified = (1, 0, 102)
    own_variables = ("COPILOT_CLI", "COPILOT_AGENT_SESSION_ID")
    tool_events = (*_TOOL_CALLS, "Notification")
    # Hooks are given Claude Code's names. `Edit` is also `apply_patch`, whose input is plain text.
    file_tools = dict.fromkeys(("Write", "Edit"), "path")
    client_name = "copilot-cli"
    tool_timeout = 180

    def prepare(self, launch: Launch) -> None:
        arguments, plugin = launch.arguments, launch.folder / "copilot"
        is_one_shot = arguments.has("-p", "--prompt")
        launch.park("print mode ends with its turn" if is_one_shot else None)
        if launch.is_woken:
            launch.park(launch.outdated)

        launch.files[plugin / "plugin.json"] = json.dumps({"name": "morse"})
        launch.files[plugin / "hooks.json"] = json.dumps(_hooks(launch, self.edit_matcher))
        launch.files[plugin / ".github/instructions/morse.instructions.md"] = launch.prompt
        _add_to_list(launch, "COPILOT_CUSTOM_INSTRUCTIONS_DIRS", str(plugin))
        launch.files[plugin / "extensions/morse/extension.mjs"] = _extension(launch)
        # No shell command is approved: Copilot's rule would cover `morse reset` with the rest.
        if not launch.shell:
            config = json.dumps({"mcpServers": {"morse": _server(launch.morse)}})
            launch.options += ["--allow-tool=morse", "--additional-mcp-config", config]
        launch.options += ["--plugin-dir", str(plugin)]
        # `--experimental` would do this too, but is saved in the person's settings.
        _add_to_list(launch, "COPILOT_CLI_ENABLED_FEATURE_FLAGS", "EXTENSIONS")
        if not is_one_shot and not arguments.has("-i", "--interactive"):
            launch.options += ["--interactive", launch.opening]

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        home = Path(launch.settings.get("COPILOT_HOME") or Path.home() / ".copilot")
        is_saved = (home / "session-state" / conversation / "events.jsonl").is_file()
        return [f"--resume={conversation}"] if is_saved else None

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart":
                await shared_steps.brief(hook, _add_context)
            case "UserPromptSubmit":
                await hook.start_turn(_add_context, quote=False)
            case "PreToolUse":
                if refusal := await hook.before_tool(None):
                    hook.deny_tool(refusal)
            case "PostToolUse" | "PostToolUseFailure":
                await hook.after_tool(_add_context)
            case "Stop":
                await hook.tell(await hook.end_turn(quote=False), hook.continue_turn)
            case "Notification":
                await hook.report_permission(hook.payload.get("message"))
            case "permission.completed":
                await hook.turns.report(None)
            case "session.error":
                await shared_steps.report_failure(hook)
            case "session.idle":  # Esc and an error end a turn with no Stop
                await hook.turns.set_idle(True)
            case "user.message":
                await hook.turns.set_idle(False)

    async def watch(self, hook: Hook) -> int:
        await hook.tell(await hook.next_wake(quote=False), write)
        return 0


def _add_to_list(launch: Launch, variable: str, item: str) -> None:
    launch.variables[variable] = ",".join(filter(None, [launch.settings.get(variable), item]))


def _server(morse: list[str]) -> Document:
    return {
        "command": morse[0],
        "args": [*morse[1:], "mcp"],
        "tools": ["*"],
        "timeout": LIFTED_TIMEOUT_SECONDS * 1000,
    }


def _hooks(launch: Launch, edit_matcher: str) -> Document:
    """Returns the plugin's hooks, under Claude Code's event names so that they get its keys."""
    tool_call = hook_group(launch.tool_hook_command())
    hooks = {
        **dict.fromkeys(
            ("SessionStart", "UserPromptSubmit", "Stop"), hook_group(launch.hook_command())
        ),
        **dict.fromkeys(_TOOL_CALLS, tool_call),
        "PreToolUse": hook_group(launch.edit_hook_command(), matcher=edit_matcher) + tool_call,
        "Notification": hook_group(launch.hook_command(), matcher="permission_prompt"),
    }
    return {"version": 1, "hooks": hooks}


def _extension(launch: Launch) -> str:
    source = Path(__file__).with_name("copilot_extension.mjs").read_text(encoding="utf-8")
    command = json.dumps([*launch.morse, "hook", "copilot"])
    source = source.replace("MARKER = null", f"MARKER = {json.dumps(str(launch.marker))}", 1)
    return source.replace('["morse", "hook", "copilot"]', command, 1)


def _add_context(text: str) -> None:
    write(json.dumps({"additionalContext": text}))


HARNESS = Copilot()
