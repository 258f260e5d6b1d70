"""Claude Code. A background hook wakes it by exiting 2 with the notice on standard error.

That text lands mid-task if a turn is running, so the hooks keep close track of when one is.
"""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from morse_core.config.settings import Settings
from morse_core.errors import MorseError
from morse_core.harnesses import documents
from morse_core.harnesses.adapters import claude_settings, claude_transcript, claude_turns
from morse_core.harnesses.adapters.claude_turns import ASKING_PERMISSION, BETWEEN_TURNS
from morse_core.harnesses.documents import Document, hook_group
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import Hook, write
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS, SERVER_VARIABLES
from morse_core.harnesses.init.project_file import (
    ProjectFile,
    project_hook,
    project_tool_hook,
)
from morse_core.harnesses.launching.launch import AGENT_COMMANDS, Launch
from morse_core.types.agents import Usage

_WAKE_STATUS = 2
_TURN_EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")
_TOOL_CALLS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
_PROBLEM_EVENTS = ("PermissionRequest", "StopFailure")
# After 120 s a call moves to the background, and its result would then arrive mid-task.
_FOREGROUND_SECONDS = 110
# The default would end the watcher after ten minutes. This is near the most a Node timer holds.
_WATCH_SECONDS = 23 * 24 * 3600
_HANDSHAKE_SECONDS = 0.5
_FIRST_PROMPT_SECONDS = 3
_SERVER_IS_LATE = "[morse] The tools are slow to start. Then morse_roster says who is here."
_LAUNCH_VARIABLES = (
    "MORSE_STARTED_BY",
    "MORSE_HARNESS",
    "MORSE_IDLE",
    "MORSE_TRANSPORT",
    "MORSE_LAUNCH",
)

_OPTIONS_WITH_VALUE = (
    *("--agent", "--agents", "--autocompact", "-d", "--debug", "--debug-file", "--effort"),
    *("--fallback-model", "--from-pr", "--model", "-n", "--name", "--permission-mode"),
    *("--plugin-dir", "--plugin-url", "-r", "--resume", "--session-id", "--setting-sources"),
    *("--system-prompt", "--system-prompt-file", "-w", "--worktree", "--remote-control"),
)
_OPTIONS_WITH_VALUES = (
    *("--add-dir", "--allowedTools", "--allowed-tools", "--betas", "--disallowedTools"),
    *("--disallowed-tools", "--file", "--mcp-config", "--tools"),
)


class Claude(Harness):
    name, title, package = "claude", "Claude Code", "@anthropic-ai/claude-code"
    verified = (2, 1, 358)
    after_init = "Trust the folder when Claude Code asks."
    own_variables = ("CLAUDECODE",)
    project_variable = "CLAUDE_PROJECT_DIR"
    tool_events = (*_TOOL_CALLS, "PermissionRequest")
    file_tools = dict.fromkeys(("Write", "Edit", "MultiEdit"), "file_path") | {
        "NotebookEdit": "notebook_path"
    }
    client_name = "claude-code"
    default_park = 270
    tool_timeout = 1800

    def prepare(self, launch: Launch) -> None:
        arguments = launch.arguments
        given = arguments.take("--settings")[-1:]
        theirs = _settings(given[0]) if given else {}
        appended = arguments.take("--append-system-prompt")[-1:]
        for path in arguments.take("--append-system-prompt-file")[-1:]:
            appended.append(documents.read_text(Path(path)).removeprefix("\ufeff"))
        is_one_shot = arguments.has("-p", "--print") or not launch.on_terminal
        _choose_idling(launch, theirs, is_one_shot=is_one_shot)
        # A woken agent that is resumed needs no prompt: if it has work, a wake starts its turn.
        opens = launch.first_prompt or not (is_one_shot or launch.is_woken)
        if opens and not arguments.positions(_OPTIONS_WITH_VALUE, _OPTIONS_WITH_VALUES):
            arguments.add_prompt(launch.opening)
        ours: Document = {"hooks": _hooks(launch, self.edit_matcher)}
        _allow_morse(launch, ours)
        settings = json.dumps(documents.merged(theirs, ours))
        if given and not _is_inline(given[0]):  # a file may hold secrets, which `ps` would show
            launch.files[launch.folder / "settings.json"] = settings
            settings = str(launch.folder / "settings.json")
        # These take one value each, so they go last, where they cannot swallow a first prompt.
        launch.options += ["--append-system-prompt", "\n\n".join([*appended, launch.prompt])]
        launch.options += ["--settings", settings]

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        """Resumes only if there is a transcript, which is first saved at the first prompt."""
        saved = _home(launch.settings).glob(f"projects/*/{conversation}.jsonl")
        return ["--resume", conversation] if any(saved) else None

    def project_files(self, morse: list[str]) -> list[ProjectFile]:
        turn_hook, tool_call = project_hook(morse, self.name), project_tool_hook(morse, self.name)
        settings = {
            "enabledMcpjsonServers": ["morse"],
            "permissions": {"allow": ["mcp__morse"]},
            "hooks": _foreground_hooks(turn_hook, tool_call),
        }
        servers = {"mcpServers": {"morse": _server(morse)}}
        return [ProjectFile(".mcp.json", servers), ProjectFile(".claude/settings.json", settings)]

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart":
                await _start_session(hook)
            case "UserPromptSubmit":
                claude_turns.record(hook, between_turns=False)
                await hook.start_turn(hook.add_context)
            case "PreToolUse":
                await _before_tool(hook)
            case "PostToolUse" | "PostToolUseFailure":
                await hook.after_tool(hook.add_context)
            case "PermissionRequest":
                await hook.report_permission(hook.payload.get("tool_name"))
                claude_turns.set_file(hook, ASKING_PERMISSION, exists=True)
            case "Stop":
                await claude_turns.end_retries(hook)
                notice = await hook.end_turn()
                claude_turns.record(hook, between_turns=notice is None)
                await hook.tell(notice, hook.add_context)
            case "StopFailure":
                await _end_on_error(hook)
            case "SessionEnd":
                await hook.record_usage(await self.usage(hook))
            case "Notification" if hook.payload.get("notification_type") == "idle_prompt":
                await claude_turns.become_idle(hook)

    async def usage(self, hook: Hook) -> Mapping[str, Usage]:
        return (await claude_transcript.read(hook)).usage

    async def watch(self, hook: Hook) -> int:
        if hook.event == "SessionStart" and hook.payload.get("source") != "compact":
            await _idle_unless_prompted(hook)
        following = [
            asyncio.create_task(claude_turns.follow_status(hook, _home(hook.settings))),
            asyncio.create_task(claude_turns.follow_transcript(hook)),
        ]
        notice = await hook.next_wake(quote=True)
        for task in following:
            task.cancel()
        await hook.tell(notice, lambda text: write(text, descriptor=2))
        return _WAKE_STATUS if notice else 0


def _choose_idling(launch: Launch, theirs: Document, *, is_one_shot: bool) -> None:
    """Decides whether the agent is woken or parks, and sets the variables that go with that."""
    launch.park("print mode ends with its turn" if is_one_shot else None)
    is_background = launch.arguments.has("--bg", "--background")
    launch.park("it runs in the background" if is_background else None)
    launch.park(claude_settings.why_no_hooks(launch, theirs, _home(launch.settings)))
    if launch.is_woken:
        launch.park(launch.outdated)

    if launch.is_woken:
        longest = launch.settings.park_seconds(_FOREGROUND_SECONDS)
        launch.variables["MORSE_WAIT_MAX"] = f"{longest:g}"
    else:
        launch.variables["CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS"] = "0"


def _allow_morse(launch: Launch, ours: Document) -> None:
    """Gives the agent morse's tools or commands, with no permission prompts."""
    if launch.shell:
        # This does not turn the Bash sandbox on. Servers and hooks run outside it.
        ours["sandbox"] = {"filesystem": {"allowWrite": [str(launch.store.parent)]}}
        launch.options += ["--allowedTools", *(f"Bash(morse {c}:*)" for c in AGENT_COMMANDS)]
    else:
        server = _server(launch.morse, *_LAUNCH_VARIABLES)
        server["timeout"] = LIFTED_TIMEOUT_SECONDS * 1000
        launch.options += ["--mcp-config", json.dumps({"mcpServers": {"morse": server}})]
        launch.options += ["--allowedTools", "mcp__morse"]


def _server(morse: list[str], *variables: str) -> Document:
    """Returns the MCP server's entry.

    It names each variable, as under `CLAUDE_CODE_MCP_ALLOWLIST_ENV` a server gets no others.
    """
    env = {name: f"${{{name}:-}}" for name in (*SERVER_VARIABLES, *variables)}
    return {"command": morse[0], "args": [*morse[1:], "mcp"], "env": env, "alwaysLoad": True}


def _foreground_hooks(turn_hook: str, tool_call: str) -> Document:
    return {
        **{event: hook_group(turn_hook) for event in (*_TURN_EVENTS, *_PROBLEM_EVENTS)},
        "SessionEnd": hook_group(turn_hook),  # only then does the transcript have the cost
        **{event: hook_group(tool_call) for event in _TOOL_CALLS},
        # A minute into idleness, this corrects the state if another event was missed.
        "Notification": hook_group(turn_hook, matcher="idle_prompt"),
    }


def _hooks(launch: Launch, edit_matcher: str) -> Document:
    turn_hook = launch.hook_command()
    hooks = _foreground_hooks(turn_hook, launch.tool_hook_command())
    markers = [launch.folder / BETWEEN_TURNS] if launch.is_woken else []
    edit = hook_group(launch.edit_hook_command(*markers), matcher=edit_matcher)
    hooks["PreToolUse"] = edit + hook_group(launch.tool_hook_command(*markers))
    if not launch.is_woken:
        return hooks
    watcher = {
        "command": launch.hook_command("--watch"),
        "asyncRewake": True,
        "timeout": _WATCH_SECONDS,
        "rewakeMessage": "morse woke you.",
        "rewakeSummary": "morse: new mail",
    }
    return hooks | {
        **{event: hook_group(turn_hook, watcher) for event in _TURN_EVENTS},
        "Notification": hook_group(turn_hook, watcher, matcher="idle_prompt"),
    }


def _is_inline(given: str) -> bool:
    return given.lstrip().startswith("{")


def _settings(given: str) -> Document:
    if _is_inline(given):
        return documents.parse(given, "The value of --settings")
    return documents.read(Path(given))


def _home(settings: Settings) -> Path:
    return Path(settings.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


async def _start_session(hook: Hook) -> None:
    if not hook.launch_folder:
        await hook.start_session()
        return
    # Its system prompt has the instructions, and promises a briefing that needs the server.
    preface = _SERVER_IS_LATE
    try:
        if hook.payload.get("source") != "compact":
            claude_turns.record(hook, between_turns=True)
            await _wait_for_server(hook)
        preface = ""
    finally:
        await hook.start_session(preface)


async def _end_on_error(hook: Hook) -> None:
    claude_turns.record(hook, between_turns=True)
    await claude_turns.end_retries(hook)
    error, message = hook.payload.get("error"), hook.payload.get("last_assistant_message")
    if error == "rate_limit":
        await hook.end_on_rate_limit(message or error)
        return
    # The error goes first, since mail may start the next turn as soon as the agent is idle.
    await hook.report_error(error, message)
    await hook.turns.set_idle(True)


async def _before_tool(hook: Hook) -> None:
    if claude_turns.has_file(hook, BETWEEN_TURNS) and not hook.is_subagent:
        claude_turns.record(hook, between_turns=False)  # another Stop hook has kept the turn going
        await hook.turns.set_idle(False)
    refusal = await hook.before_tool(hook.add_context)
    if refusal and refusal.ends_turn:
        hook.deny_tool(refusal, **{"continue": False, "stopReason": refusal.reason})
        if not hook.is_subagent:  # no Stop event follows
            await claude_turns.become_idle(hook)
    elif refusal:
        hook.deny_tool(refusal)


async def _wait_for_server(hook: Hook) -> None:
    """Waits until the agent's MCP server has joined the room.

    Claude Code sends the first prompt once this hook ends, even if the tools are missing.
    """
    if hook.settings.uses_shell or hook.payload.get("source") == "clear":
        return
    if not await hook.wait_for_server():
        raise MorseError("The morse server did not start. In Claude Code, /mcp says why.")
    await asyncio.sleep(_HANDSHAKE_SECONDS)


async def _idle_unless_prompted(hook: Hook) -> None:
    """Marks the agent idle if no prompt comes soon after the session starts.

    No event says that a session has begun with nothing to do.
    """
    with suppress(MorseError):  # the foreground SessionStart hook reports it
        await _wait_for_server(hook)
    await asyncio.sleep(_FIRST_PROMPT_SECONDS)
    if claude_turns.has_file(hook, BETWEEN_TURNS):
        await hook.turns.set_idle(True)


HARNESS = Claude()
