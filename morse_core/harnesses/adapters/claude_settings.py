"""Reads Claude Code's settings, to learn whether it will run morse's hooks."""

import sys
from contextlib import suppress
from pathlib import Path

from morse_core import lazy
from morse_core.errors import InputError
from morse_core.harnesses import documents
from morse_core.harnesses.documents import Document
from morse_core.harnesses.launching.launch import Launch

_MANAGED_FOLDER = (
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code"
)
_MANAGED_PROFILE = Path("/Library/Managed Preferences/com.anthropic.claudecode.plist")


def why_no_hooks(launch: Launch, given: Document, home: Path) -> str | None:
    """Returns why Claude Code would not run morse's hooks, or `None` if it would.

    `given` is the value of `--settings`, and `home` is Claude Code's own folder.
    """
    managed = _managed(launch, home)
    plugins_only = _strongest_value(managed, "strictPluginOnlyCustomization")
    if (
        _strongest_value(managed, "disableAllHooks")
        or _strongest_value(managed, "allowManagedHooksOnly")
        or plugins_only is True
        or (isinstance(plugins_only, list) and "hooks" in plugins_only)
    ):
        return "its managed settings allow none of morse's hooks"
    project = Path(".claude")
    own = _read(project / "settings.local.json", project / "settings.json", home / "settings.json")
    is_off = (
        launch.arguments.has("--bare", "--safe-mode")
        or launch.is_switched_on("CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE")
        or _strongest_value([*managed, given, *own], "disableAllHooks")
    )
    return "its hooks are turned off" if is_off else None


def _managed(launch: Launch, home: Path) -> list[Document]:
    """Returns the settings that an organization manages, the strongest first."""
    layers = _read(home / "remote-settings.json")
    with suppress(OSError, ValueError):
        layers.append(lazy.plistlib.loads(_MANAGED_PROFILE.read_bytes()))
    folder = Path(launch.settings.get("CLAUDE_CODE_MANAGED_SETTINGS_PATH") or _MANAGED_FOLDER)
    additions = sorted(folder.glob("managed-settings.d/[!.]*.json"), reverse=True)
    return layers + _read(*additions, folder / "managed-settings.json")


def _read(*paths: Path) -> list[Document]:
    layers = []
    for path in paths:
        with suppress(InputError):  # missing, or Claude Code will say so itself
            layers.append(documents.read(path))
    return layers


def _strongest_value(layers: list[Document], key: str) -> object:
    return next((layer[key] for layer in layers if key in layer), None)
