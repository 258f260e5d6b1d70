"""Qwen Code. It follows an input file, and a line added there wakes it.

That line and a `Stop` hook's text arrive as the user's words, so neither quotes a peer's mail.
"""

import json
import sys
from pathlib import Path

from morse_core.errors import InputError
from morse_core.harnesses import documents
from morse_core.harnesses.adapters import shared_steps
from morse_core.harnesses.documents import Document, hook_group
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks.event import Hook
from morse_core.harnesses.info import LIFTED_TIMEOUT_SECONDS
from morse_core.harnesses.launching.launch import AGENT_COMMANDS, Launch
from morse_core.harnesses.programs import shell_line

_DEFAULTS = "QWEN_CODE_SYSTEM_DEFAULTS_PATH"
_INPUT_FILE = "input.jsonl"
_BETWEEN_TURNS = "between-turns"
_TURN_STARTED = "turn-started"
_TOOL_CALLS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
_OPTIONS_WITH_VALUE = (
    *("-m", "--model", "-i", "--prompt-interactive", "--system-prompt", "--output-style"),
    *("--approval-mode", "--auth-type", "--openai-api-key", "--openai-base-url", "--proxy"),
    *("--openai-logging-dir", "-r", "--resume", "--session-id", "--worktree", "--channel"),
    *("-o", "--output-format", "--input-format", "--input-file", "--json-file", "--json-fd"),
    *("--max-session-turns", "--max-wall-time", "--max-tool-calls", "--max-subagent-depth"),
)
_OPTIONS_WITH_VALUES = (
    *("--allowed-tools", "--allowed-mcp-server-names", "--core-tools", "--exclude-tools"),
    *("-e", "--extensions", "--include-directories", "--add-dir", "--fallback-model"),
    "--disabled-slash-commands",
)


class Qwen(Harness):
    name, title, package = "qwen", "Qwen Code", "@qwen-code/qwen-code"
    verified = (0, 24, 4)
    own_variables = ("QWEN_CODE",)
    project_variable = "QWEN_PROJECT_DIR"
    tool_events = (*_TOOL_CALLS, "PermissionRequest")
    file_tools = dict.fromkeys(("write_file", "edit"), "file_path") | {
        "notebook_edit": "notebook_path"
    }
    client_name = "qwen-cli-mcp-client-morse"
    tool_timeout = 600

    def prepare(self, launch: Launch) -> None:

        arguments = launch.arguments
        _refuse_unusable_modes(launch)
        appended = arguments.take("--append-system-prompt")[-1:]
        given = arguments.take("--mcp-config")[-1:]
        has_prompt = arguments.has("-i", "--prompt-interactive")
        is_given_work = arguments.has("-p", "--prompt") or arguments.positions(
            _OPTIONS_WITH_VALUE, _OPTIONS_WITH_VALUES
        )
        is_one_shot = bool(is_given_work) and not has_prompt
        defaults = _system_defaults(launch)
        _choose_idling(launch, defaults, is_one_shot=is_one_shot)

        ours: Document = {"hooks": _hooks(launch, self.edit_matcher)}
        servers = _servers(given[0]) if given else {}
        if launch.shell:
            ours["permissions"] = {"allow": [f"Bash(morse {each} *)" for each in AGENT_COMMANDS]}
        else:
            servers["morse"] = _server(launch.morse)
            # Otherwise the first prompt leaves before the servers have connected.
            launch.variables["QWEN_CODE_LEGACY_MCP_BLOCKING"] = "1"
            if arguments.has("--allowed-mcp-server-names"):
                launch.options.append("--allowed-mcp-server-names=morse")
        # In files, because the person's entries may hold secrets, which `ps` would show.
        launch.files[launch.folder / "mcp.json"] = json.dumps({"mcpServers": servers})
        launch.files[launch.folder / "defaults.json"] = json.dumps(documents.merged(defaults, ours))
        launch.files[launch.folder / _BETWEEN_TURNS] = ""
        launch.variables[_DEFAULTS] = str(launch.folder / "defaults.json")
        launch.options += ["--mcp-config", str(launch.folder / "mcp.json")]
        launch.options += ["--append-system-prompt", "\n\n".join([*appended, launch.prompt])]
        if launch.is_woken:
            launch.files[launch.folder / _INPUT_FILE] = ""
            launch.options += ["--input-file", str(launch.folder / _INPUT_FILE)]
        if not (is_one_shot or has_prompt):
            launch.options += ["--prompt-interactive", launch.opening]

    def resume_arguments(self, launch: Launch, conversation: str) -> list[str] | None:
        folder = Path(launch.settings.get("QWEN_RUNTIME_DIR") or _home(launch))
        saved = folder.glob(f"projects/*/chats/{conversation}.jsonl")
        return ["--resume", conversation] if any(saved) else None

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart":
                await shared_steps.brief(hook, hook.add_context)
            case "UserPromptSubmit":
                await _on_prompt(hook)
            case "PreToolUse":
                # No hook can end the turn.
                if refusal := await hook.before_tool(None):
                    hook.deny_tool(refusal)
            case "PostToolUse" | "PostToolUseFailure":
                await hook.after_tool(hook.add_context)
            case "PermissionRequest":
                await hook.report_permission(hook.payload.get("tool_name"))
            case "Stop":
                notice = await hook.end_turn(quote=False)
                await hook.tell(notice, hook.continue_turn)
                if notice is None:
                    _end_turn(hook)
            case "StopFailure" if hook.payload.get("error") == "rate_limit":
                await hook.end_on_rate_limit(*map(hook.payload.get, ("error", "error_details")))
                _end_turn(hook)
            case "StopFailure":
                await hook.report_error(*map(hook.payload.get, ("error", "error_details")))
            # Only this event follows Esc. It may arrive after the next prompt, hence the check.
            case "Notification" if str(hook.payload.get("timestamp")) > _turn_started(hook):
                await hook.turns.set_idle(True)
                _end_turn(hook)

    async def watch(self, hook: Hook) -> int:
        def submit(text: str) -> None:
            with _file(hook, _INPUT_FILE).open("a", encoding="utf-8") as file:
                file.write(json.dumps({"type": "submit", "text": text}) + "\n")

        await hook.tell(await hook.next_wake(quote=False), submit)
        return 0


def _refuse_unusable_modes(launch: Launch) -> None:
    arguments = launch.arguments
    if arguments.has("--bare", "--safe-mode"):
        raise InputError("With --bare or --safe-mode, Qwen Code runs no hooks. Leave it out.")
    if arguments.has("-s", "--sandbox") or launch.is_switched_on("QWEN_SANDBOX"):
        raise InputError(
            "Qwen Code's sandbox would shut morse off from its store. Start it without one."
        )


def _choose_idling(launch: Launch, defaults: Document, *, is_one_shot: bool) -> None:
    """Makes the agent park if anything would keep it from being woken."""
    arguments = launch.arguments
    launch.park("print mode ends with its turn" if is_one_shot else None)
    launch.park("--input-file is in use" if arguments.has("--input-file") else None)
    launch.park("its hooks are turned off" if _has_no_hooks(launch, defaults) else None)
    if launch.is_woken:
        launch.park(launch.outdated)


def _server(morse: list[str]) -> Document:
    return {
        "command": morse[0],
        "args": [*morse[1:], "mcp"],
        "trust": True,
        "alwaysLoadTools": True,
        "timeout": LIFTED_TIMEOUT_SECONDS * 1000,
    }


def _servers(given: str) -> Document:
    is_inline = given.lstrip().startswith("{")
    config = documents.parse(given, "--mcp-config") if is_inline else documents.read(Path(given))
    servers = config.get("mcpServers")
    return servers if isinstance(servers, dict) else config


def _hooks(launch: Launch, edit_matcher: str) -> Document:

    turn_hook, between_turns = launch.hook_command(), launch.folder / _BETWEEN_TURNS
    tool_call = hook_group(launch.tool_hook_command())
    during_turn = f"[ -e {shell_line(str(between_turns))} ] || {turn_hook}"
    return {
        **{event: hook_group(turn_hook) for event in ("SessionStart", "Stop", "StopFailure")},
        # This also fires for each tool result.
        "UserPromptSubmit": hook_group(launch.tool_hook_command(between_turns)),
        **dict.fromkeys(_TOOL_CALLS, tool_call),
        "PreToolUse": hook_group(launch.edit_hook_command(), matcher=edit_matcher) + tool_call,
        "PermissionRequest": hook_group(turn_hook),
        "Notification": hook_group(during_turn, matcher="idle_prompt"),
    }


def _home(launch: Launch) -> Path:
    return Path(launch.settings.get("QWEN_HOME") or Path.home() / ".qwen")


def _system_defaults(launch: Launch) -> Document:
    """Returns the machine's default settings, which morse's file replaces and so must include."""
    is_mac = sys.platform == "darwin"
    folder = Path("/Library/Application Support/QwenCode" if is_mac else "/etc/qwen-code")
    if system := launch.settings.get("QWEN_CODE_SYSTEM_SETTINGS_PATH"):
        folder = Path(system).parent
    path = Path(launch.settings.get(_DEFAULTS) or folder / "system-defaults.json")
    return documents.read(path) if path.is_file() else {}


def _has_no_hooks(launch: Launch, settings: Document) -> bool:
    for path in (_home(launch) / "settings.json", Path(".qwen/settings.json")):
        settings = settings | (documents.read(path) if path.is_file() else {})
    return bool(settings.get("disableAllHooks"))


async def _on_prompt(hook: Hook) -> None:
    """Handles `UserPromptSubmit`, which Qwen Code sends for prompts and for tool results."""
    between_turns = _file(hook, _BETWEEN_TURNS)
    was_idle = between_turns.exists()
    between_turns.unlink(missing_ok=True)
    _file(hook, _TURN_STARTED).write_text(str(hook.payload.get("timestamp")), encoding="utf-8")
    if hook.payload.get("submitted_prompt") or (was_idle and hook.payload.get("prompt")):
        await hook.start_turn(hook.add_context)
    elif was_idle:  # a tool result, in a turn that began with no hook, such as a scheduled one
        await hook.turns.set_idle(False)


def _turn_started(hook: Hook) -> str:
    path = _file(hook, _TURN_STARTED)
    return path.read_text(encoding="utf-8") if path.exists() else ""


def _end_turn(hook: Hook) -> None:
    _file(hook, _BETWEEN_TURNS).touch(mode=0o600)
    hook.start_watcher()


def _file(hook: Hook, name: str) -> Path:
    if hook.launch_folder is None:
        raise InputError("These hooks are for a Qwen Code that `morse join` started.")
    return hook.launch_folder / name


HARNESS = Qwen()
