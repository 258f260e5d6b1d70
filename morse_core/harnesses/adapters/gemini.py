"""Gemini CLI. Nothing wakes it, so it parks.

No flag adds a server or a hook. So a launch gets a home folder of its own, with a merged copy of
the person's settings and links to everything else in the person's home.
"""

import json
import time
from collections.abc import Mapping
from typing import Any

from morse_core.harnesses import documents, programs
from morse_core.harnesses.adapters import gemini_home, gemini_usage, shared_steps
from morse_core.harnesses.documents import Document, hook_group
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import Hook, write
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS
from morse_core.harnesses.init.project_file import (
    ProjectFile,
    project_hook,
    project_tool_hook,
)
from morse_core.harnesses.launching.launch import AGENT_COMMANDS, Launch

_TURN_EVENTS = ("SessionStart", "BeforeAgent", "AfterAgent", "Notification")
_TOOL_CALLS = ("BeforeTool", "AfterTool")
_PROMPTS = ("-p", "--prompt", "-i", "--prompt-interactive")
_OPTIONS_WITH_VALUE = (
    *("-m", "--model", "-w", "--worktree", "--approval-mode", "-r", "--resume", "--session-file"),
    *("--session-id", "-o", "--output-format", "--policy", "--admin-policy", "--allowed-tools"),
    *("--allowed-mcp-server-names", "-e", "--extensions", "--include-directories"),
)
_SETTINGS = ".gemini/settings.json"
_PARKING = "parking"
_WAIT_TOOL = "morse_wait"


class Gemini(Harness):
    name, title, package = "gemini", "Gemini CLI", "@google/gemini-cli"
    verified = (0, 72, 0)
    can_wake = False
    after_init = "Trust the folder when Gemini CLI asks."
    own_variables = ("GEMINI_CLI",)
    project_variable = "GEMINI_PROJECT_DIR"
    tool_events = (*_TOOL_CALLS, "Notification")
    file_tools = dict.fromkeys(("write_file", "replace"), "file_path")
    client_name = "gemini-cli-mcp-client"
    tool_timeout = 600

    def prepare(self, launch: Launch) -> None:

        theirs = gemini_home.persons_settings(launch)
        gemini_home.refuse_sandbox(launch, theirs)
        ours: Document = {"hooks": _hooks(launch, self.edit_matcher)} | _allowlist_entry(theirs)
        if launch.shell:
            ours["tools"] = {"allowed": [f"run_shell_command(morse {c})" for c in AGENT_COMMANDS]}
        else:
            ours["mcpServers"] = {"morse": _server(launch.morse)}
        gemini_home.overlay(launch, documents.merged(theirs, ours))
        arguments = launch.arguments
        if arguments.has("--allowed-mcp-server-names"):
            launch.options.append("--allowed-mcp-server-names=morse")
        if launch.on_terminal and not (
            arguments.has(*_PROMPTS) or arguments.positions(_OPTIONS_WITH_VALUE)
        ):
            launch.options += ["--prompt-interactive", launch.opening]

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:

        return ["--resume", conversation] if gemini_home.has_saved(launch, conversation) else None

    def project_files(self, morse: list[str]) -> list[ProjectFile]:

        hooks = {event: hook_group(project_hook(morse, self.name)) for event in _TURN_EVENTS}
        hooks |= {event: hook_group(project_tool_hook(morse, self.name)) for event in _TOOL_CALLS}
        return [
            ProjectFile(
                _SETTINGS,
                {"mcpServers": {"morse": _server(morse)}, "hooks": hooks},
                _allowlist_entry,
            )
        ]

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart" if hook.launch_folder:  # its memory file teaches the protocol
                (hook.launch_folder / _PARKING).unlink(missing_ok=True)
                await shared_steps.brief(hook, hook.add_context)
            case "SessionStart":
                await hook.start_session()
            case "BeforeAgent":
                await _recover_from_esc(hook)
                await hook.start_turn(hook.add_context)
            case "BeforeTool":  # it always parks, so its turn must go on
                if refusal := await hook.before_tool(None):
                    write(json.dumps({"decision": "deny", "reason": refusal.reason}))
                if str(hook.payload.get("tool_name")).endswith(_WAIT_TOOL):
                    await _record_usage(hook)
            case "AfterTool":
                await hook.after_tool(hook.add_context)
            case "Notification" if hook.payload.get("notification_type") == "ToolPermission":
                await hook.report_permission(hook.payload.get("message"))
            case "SessionEnd":
                await _recover_from_esc(hook)
            # A notice could continue the turn, but the screen would say that the request failed.
            case "AfterAgent":
                await hook.turns.set_idle(True)
                await _record_usage(hook)


async def _record_usage(hook: Hook) -> None:
    """Records the tokens used so far. An agent that parks may never end its turn."""
    await hook.record_usage(await gemini_usage.totals(hook))


def _server(morse: list[str]) -> Document:
    """Returns the MCP server's entry.

    A project's entry replaces a launch's, so both lift the timeout.
    """
    timeout = LIFTED_TIMEOUT_SECONDS * 1000
    return {"command": morse[0], "args": [*morse[1:], "mcp"], "trust": True, "timeout": timeout}


def _allowlist_entry(theirs: Mapping[str, Any]) -> Document:
    """Returns the setting that adds morse to the person's list of allowed servers, if any.

    Morse never starts such a list, which would shut out every other server.
    """
    allowed = theirs["mcp"].get("allowed") if isinstance(theirs.get("mcp"), dict) else None
    return {"mcp": {"allowed": ["morse"]}} if allowed and allowed != ["morse"] else {}


def _hooks(launch: Launch, edit_matcher: str) -> Document:

    mark = programs.shell_line(str(launch.folder / _PARKING))
    turn_hook = {"name": "morse", "command": launch.hook_command()}
    tool_call = hook_group({"name": "morse-tool", "command": launch.tool_hook_command()})
    edit_or_wait = hook_group(
        {"name": "morse-edit", "command": launch.edit_hook_command()},
        matcher=f"{edit_matcher}|{_WAIT_TOOL}$",
    )
    begins = {"name": "morse-park", "command": f": > {mark}"}
    ends = {"name": "morse-unpark", "command": f"rm -f {mark}"}
    parking = "morse_(wait|ask)$"
    return {
        "SessionStart": hook_group(turn_hook),
        "BeforeAgent": hook_group(turn_hook),
        "AfterAgent": hook_group(turn_hook),
        "BeforeTool": hook_group(begins, matcher=parking) + edit_or_wait + tool_call,
        "AfterTool": hook_group(ends, matcher=parking) + tool_call,
        "Notification": hook_group(turn_hook),
        "SessionEnd": hook_group(turn_hook),
    }


async def _recover_from_esc(hook: Hook) -> None:
    """Ends any park that Esc abandoned, which Gemini CLI does not cancel.

    The age of the leftover marker file tells when the abandoned call began.
    """
    mark = hook.launch_folder and hook.launch_folder / _PARKING
    age = time.time() - mark.stat().st_mtime if mark and mark.exists() else None
    await hook.turns.abandon_parks(age)
    if mark:
        mark.unlink(missing_ok=True)


HARNESS = Gemini()
