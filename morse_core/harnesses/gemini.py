"""Gemini CLI. Nothing wakes it, so it parks.

No flag adds a server or a hook. A launch therefore gets a home of its own, which links to
everything in the person's but the settings, of which it holds a merged copy.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from morse_core.harnesses import documents
from morse_core.harnesses.documents import Document, hook_group
from morse_core.harnesses.harness import LIFTED_TIMEOUT_SECONDS, Harness
from morse_core.harnesses.hook import Hook

if TYPE_CHECKING:
    from morse_core.harnesses.launch import Launch
    from morse_core.harnesses.wiring import Wire

# AfterAgent is left out: it can continue a turn, but the screen then says that the request failed.
_SEAMS = ("SessionStart", "BeforeAgent")
_PROMPTS = ("-p", "--prompt", "-i", "--prompt-interactive")
_VALUED = (
    *("-m", "--model", "-w", "--worktree", "--approval-mode", "-r", "--resume", "--session-file"),
    *("--session-id", "-o", "--output-format", "--policy", "--admin-policy", "--allowed-tools"),
    *("--allowed-mcp-server-names", "-e", "--extensions", "--include-directories"),
)
_SETTINGS = ".gemini/settings.json"
_MEMORY = ".gemini/GEMINI.md"


class Gemini(Harness):
    name, title, package = "gemini", "Gemini CLI", "@google/gemini-cli"
    verified = (0, 72, 0)
    can_wake = False
    after_wiring = "Trust the folder when Gemini CLI asks."

    def prepare(self, launch: "Launch") -> None:
        from morse_core.harnesses import programs, prompt
        from morse_core.harnesses.launch import AGENT_COMMANDS

        ours: Document = {"hooks": {"BeforeAgent": hook_group(launch.hook_command())}}
        if launch.shell:
            ours["tools"] = {"allowed": [f"run_shell_command(morse {c})" for c in AGENT_COMMANDS]}
        else:
            server = _server(programs.MORSE) | {"timeout": LIFTED_TIMEOUT_SECONDS * 1000}
            ours["mcpServers"] = {"morse": server}
        _overlay_home(launch, ours)
        arguments = launch.arguments
        if arguments.has("--allowed-mcp-server-names"):
            launch.options.append("--allowed-mcp-server-names=morse")
        if launch.on_terminal and not (arguments.has(*_PROMPTS) or arguments.positions(_VALUED)):
            launch.options += ["--prompt-interactive", prompt.OPENING]

    def wires(self, morse: list[str]) -> "list[Wire]":
        from morse_core.harnesses.wiring import Wire, project_hook

        hooks = {event: hook_group(project_hook(morse, self)) for event in _SEAMS}
        return [Wire(_SETTINGS, {"mcpServers": {"morse": _server(morse)}, "hooks": hooks})]

    async def on_event(self, hook: Hook) -> None:
        match hook.event:
            case "SessionStart":
                await hook.start_session()
            case "BeforeAgent":  # Esc drops a park without telling the server
                await hook.turns.tell(await hook.turns.start(abandon_parks=True), hook.add_context)
            case "AfterAgent":  # its reason is sent as a new prompt
                await hook.turns.tell(await hook.turns.end(quote=False), hook.continue_turn)


def _server(morse: list[str]) -> Document:
    return {"command": morse[0], "args": [*morse[1:], "mcp"], "trust": True}


def _overlay_home(launch: "Launch", ours: Document) -> None:
    real = Path(launch.settings.get("GEMINI_CLI_HOME") or Path.home()).absolute()
    overlay = launch.folder / "gemini"
    theirs = documents.read(real / _SETTINGS) if (real / _SETTINGS).exists() else {}
    if isinstance(theirs.get("mcp"), dict) and theirs["mcp"].get("allowed"):
        ours["mcp"] = {"allowed": ["morse"]}
    launch.files[overlay / _SETTINGS] = json.dumps(documents.merged(theirs, ours), indent=2)
    # The memory file is part of every request, where a hook's text would be lost to compression.
    memory = documents.read_text(real / _MEMORY) if (real / _MEMORY).exists() else ""
    launch.files[overlay / _MEMORY] = f"{memory}\n\n{launch.prompt}".lstrip("\ufeff\n")
    for path in (*real.glob(".gemini/*"), *real.glob(".agents"), *real.glob(".env")):
        link = overlay / path.relative_to(real)
        if link not in launch.files:
            launch.links[link] = path
    launch.variables["GEMINI_CLI_HOME"] = str(overlay)


HARNESS = Gemini()
