"""Codex. Its app server wakes it with its mail, or failing that `codex queue` with a nudge.

A hook's text arrives in the developer's role or the user's, so no hook quotes a peer's mail.
Esc pauses the queue until the person's next turn, so without a server the agent then stays `busy`.
"""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar

from morse_core.harnesses.adapters import (
    codex_client,
    codex_commands,
    codex_config,
    codex_transcript,
)
from morse_core.harnesses.adapters.codex_client import SOCKET_VARIABLE, AppServerError
from morse_core.harnesses.adapters.codex_watcher import Watcher
from morse_core.harnesses.documents import Document, hook_group
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS, SERVER_VARIABLES
from morse_core.harnesses.init.project_file import (
    ProjectFile,
    project_hook,
    project_tool_hook,
)
from morse_core.harnesses.launching.launch import Launch
from morse_core.types.agents import Usage

_TURN_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "SubagentStop")
_TOOL_CALLS = ("PreToolUse", "PostToolUse")
_SUPERVISOR = f"{__package__}.codex_supervisor"
_OPTIONS_WITH_VALUE = (
    *("--enable", "--disable", "--remote", "--remote-auth-token-env", "--env", "-m", "--model"),
    *("--local-provider", "-p", "--profile", "-s", "--sandbox", "-C", "--cd", "--add-dir"),
    *("-a", "--ask-for-approval", "--output-schema", "--color", "-o", "--output-last-message"),
)
_OPTIONS_WITH_VALUES = ("-i", "--image")
# `SessionEnd` and `Interrupt` hooks get 1 s by default, too little for Python on a busy machine.
_LAST_HOOK_SECONDS = 3


class Codex(Harness):
    name, title, package = "codex", "Codex", "@openai/codex"
    verified = (0, 177, 3)
    after_init = "Trust the folder and morse's hooks when Codex asks."
    own_variables = ("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_CI")
    tool_events = (*_TOOL_CALLS, "PermissionRequest", "SubagentStop")
    patch_tools: ClassVar = {"apply_patch": "command"}
    client_name = "codex-mcp-client"
    tool_timeout = 300

    def prepare(self, launch: Launch) -> None:
        overrides = codex_config.Overrides(launch.arguments.take("-c", "--config"))
        positions = launch.arguments.positions(_OPTIONS_WITH_VALUE, _OPTIONS_WITH_VALUES)
        subcommand = launch.arguments.words[positions[0]] if positions else None
        is_one_shot = subcommand in ("exec", "e", "review")
        launch.park("exec mode ends with its turn" if is_one_shot else None)
        launch.park(launch.outdated)
        has_hooks = _add_hooks(launch, overrides, self.edit_matcher)
        launch.park(None if has_hooks else "Codex did not accept morse's hooks")

        launch.variables["MORSE_PROGRAM"] = launch.program
        _allow_morse(launch, overrides)
        if not has_hooks:
            overrides.add_instructions(launch)
        launch.options += overrides.options()
        # Until its first turn, Codex runs no hook and has no thread to wake.
        if not is_one_shot and _lacks_prompt(launch, subcommand, len(positions)):
            launch.arguments.add_prompt(launch.opening)
        launch.variables[SOCKET_VARIABLE] = ""  # an agent that started this one may have a server
        if launch.is_woken:
            _use_app_server(launch, [launch.arguments.words[index] for index in positions])
        # Under a shared background server, the hooks would not inherit this launch's variables.
        if not (is_one_shot or launch.outdated or launch.arguments.has("--no-daemon", "--remote")):
            launch.options.append("--no-daemon")

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        return ["resume", conversation] if codex_config.transcript(launch, conversation) else None

    def project_files(self, morse: list[str]) -> list[ProjectFile]:
        server = _server(morse) | {"env_vars": list(SERVER_VARIABLES)}
        hooks = _hooks(project_hook(morse, self.name), project_tool_hook(morse, self.name))
        # Without the grace, a first prompt is sent before the tools load. Making the server
        # `required` would instead keep Codex from whoever opens the project and has no morse.
        config = {"mcp_optional_startup_grace_ms": 15_000, "mcp_servers": {"morse": server}}
        return [
            ProjectFile(".codex/config.toml", config),
            ProjectFile(".codex/hooks.json", {"hooks": hooks}),
        ]

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart":
                await hook.start_session(quote=False)
            case "UserPromptSubmit":
                await hook.start_turn(hook.add_context, quote=False)
                hook.start_watcher()  # in case the turn fails, and no Stop event comes
            case "PreToolUse":
                # No hook can end the turn, and asking to would void the refusal.
                if refusal := await hook.before_tool(hook.add_context):
                    hook.deny_tool(refusal)
                    if refusal.ends_turn and not hook.is_subagent:
                        await _interrupt(hook)
            case "PostToolUse":
                await hook.after_tool(hook.add_context)
            case "PermissionRequest":
                await hook.report_permission(hook.payload.get("tool_name"))
            case "Interrupt":  # also how a permission prompt is declined
                await hook.turns.confirm_wake()
                await hook.turns.report(None)
                if hook.settings.get(SOCKET_VARIABLE):
                    await hook.turns.set_idle(True)
                await hook.record_usage(await self.usage(hook))
            case "SubagentStop":
                used = (await codex_transcript.read(hook, "agent_transcript_path")).usage
                own = used._replace(context=None, window=None)
                await hook.record_usage({hook.payload["agent_id"]: own})
            case "Stop":
                await hook.turns.report(None)  # a rate limit that Codex retried is over
                hook.start_watcher()
                await hook.tell(await hook.end_turn(quote=False), hook.continue_turn)
            case "SessionEnd":  # its thread can no longer be woken
                await hook.turns.set_idle(False)

    async def usage(self, hook: Hook) -> Mapping[str, Usage]:
        return {str(hook.payload.get("session_id")): (await codex_transcript.read(hook)).usage}

    async def watch(self, hook: Hook) -> int:
        await Watcher(hook).run()
        return 0


def _use_app_server(launch: Launch, positional: list[str]) -> None:
    """Has the launch run an app server beside the interface, or else says why it cannot."""
    subcommand, conversation, *_ = [*positional, None, None]
    try:
        commands = codex_commands.divide(
            launch,
            None if launch.arguments.has("--last") else conversation,
            reopens=subcommand in ("resume", "fork"),
        )
    except AppServerError as error:
        launch.notes.append(codex_client.fallback_note(error))
    else:
        path = launch.folder / "app-server.json"
        launch.files[path] = json.dumps(commands)
        launch.wrapper = [sys.executable, "-P", "-m", _SUPERVISOR, str(path)]


async def _interrupt(hook: Hook) -> None:
    """Ends the turn through the app server. Without one, the refusal tells the model to end it."""
    if socket := hook.settings.get(SOCKET_VARIABLE):
        turn = {"threadId": hook.payload["session_id"], "turnId": hook.payload["turn_id"]}
        with suppress(AppServerError):
            async with codex_client.connect(socket) as client:
                await client.call("turn/interrupt", turn)


def _add_hooks(launch: Launch, overrides: codex_config.Overrides, edit_matcher: str) -> bool:
    """Adds morse's hooks to the overrides, and returns whether Codex will run them."""
    command = launch.hook_command()
    tool_call, edit = launch.tool_hook_command(), launch.edit_hook_command()
    hooks = _hooks(command, tool_call)
    hooks["PreToolUse"] = hook_group(edit, matcher=edit_matcher) + hooks["PreToolUse"]
    for event in ("SessionEnd", "Interrupt"):
        hooks[event] = hook_group({"command": command, "timeout": _LAST_HOOK_SECONDS})
    if launch.outdated:  # an event that it does not know would cost it all of the hooks
        del hooks["Interrupt"], hooks["SubagentStop"]
    # Past a default of 2,500 tokens, a role's guidance would be cut.
    hooks["SessionStart"] = hook_group({"command": command, "additionalContextLimit": 0})
    return overrides.add_trusted_hooks(launch, hooks, (command, tool_call, edit))


def _allow_morse(launch: Launch, overrides: codex_config.Overrides) -> None:
    """Gives the agent morse's tools, or lets its commands reach morse and the store."""
    if launch.shell:
        launch.options += ["--add-dir", str(launch.store.parent)]
        # Commands run in a login shell, whose profile may drop morse from the PATH.
        path = launch.variables.get("PATH") or launch.settings.get("PATH")
        overrides.set("shell_environment_policy.set.PATH", path or os.defpath)
    else:
        overrides.set("mcp_servers.morse", _launched_server(launch))


def _hooks(turn_hook: str, tool_call: str) -> Document:
    return {
        **{event: hook_group(turn_hook) for event in (*_TURN_EVENTS, "PermissionRequest")},
        **{event: hook_group(tool_call) for event in _TOOL_CALLS},
        "Interrupt": hook_group({"command": tool_call, "timeout": _LAST_HOOK_SECONDS}),
    }


def _server(morse: list[str]) -> Document:
    return {
        "command": morse[0],
        "args": [*morse[1:], "mcp"],
        "startup_timeout_sec": 30,
        "default_tools_approval_mode": "approve",
        # Otherwise most models call the tools through a script that yields after 30 s.
        "omit_tools_from": ["deferred", "code_mode"],
    }


def _launched_server(launch: Launch) -> Document:
    passed = (name for name in SERVER_VARIABLES if "TOKEN" not in name)  # this is a command line
    inherited = {name: value for name in passed if (value := launch.settings.get(name))}
    script = os.path.join(os.path.dirname(__file__), "codex_mcp.py")
    wrapper = [sys.executable, "-I", "-S", script] if sys.platform == "linux" else []
    server = _server([*wrapper, *launch.morse]) | {
        "env": inherited | launch.variables | launch.idling,
        "required": True,
        "tool_timeout_sec": LIFTED_TIMEOUT_SECONDS,
    }
    if launch.outdated:  # a field that it does not know is fatal
        del server["omit_tools_from"]
    return server


def _lacks_prompt(launch: Launch, subcommand: str | None, words: int) -> bool:
    """Returns whether the person gave no first prompt, given how many words belong to no option."""
    if subcommand not in ("resume", "fork"):
        return words == 0
    return words == (1 if launch.arguments.has("--last") else 2)


HARNESS = Codex()
