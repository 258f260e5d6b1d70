"""Builds a launch's home for Gemini CLI: merged settings and memory, and links to the rest."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from morse_core.errors import InputError
from morse_core.harnesses import documents
from morse_core.harnesses.documents import Document
from morse_core.harnesses.launching.launch import Launch

_SETTINGS = ".gemini/settings.json"
_MEMORY = ".gemini/GEMINI.md"
_TRUST_VARIABLE = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
# Linked before they exist, so that they are saved in the real home and can be revoked there.
_CREDENTIAL_FILES = (
    *("oauth_creds.json", "google_accounts.json", "gemini-credentials.json"),
    *("mcp-oauth-tokens.json", "trusted_hooks.json"),
)
_CONVERSATIONS = ("tmp", "history")
_CODE_OR_IMPORT = re.compile(r"(`+).*?\1|(?<!\S)@([./A-Za-z]\S*)", re.DOTALL)
_IMPORT_DEPTH = 5


def persons_settings(launch: Launch) -> Document:
    path = _real_home(launch) / _SETTINGS
    return documents.read(path) if path.exists() else {}


def overlay(launch: Launch, settings: Document) -> None:
    """Adds the home's files and links to the launch, and points Gemini CLI at the home."""
    real, home = _real_home(launch), launch.folder / "gemini"
    launch.files[home / _SETTINGS] = json.dumps(settings, indent=2)
    # The memory file is part of every request, where a hook's text would be lost to compression.
    launch.files[home / _MEMORY] = f"{_memory(real / _MEMORY)}\n\n{launch.prompt}".lstrip("\n")
    grants = (real / ".gemini" / name for name in _CREDENTIAL_FILES if (real / ".gemini").is_dir())
    for path in (*real.glob(".gemini/*"), *real.glob(".agents"), *real.glob(".env"), *grants):
        link = home / path.relative_to(real)
        has_conversations = link.name in _CONVERSATIONS and link.is_dir() and not link.is_symlink()
        if link not in launch.files and not has_conversations:
            launch.links[link] = path
    launch.variables["GEMINI_CLI_HOME"] = str(home)
    # It saves this file by renaming another over it, which would replace a link with a copy.
    if not launch.settings.get(_TRUST_VARIABLE):
        launch.variables[_TRUST_VARIABLE] = str(real / ".gemini/trustedFolders.json")


def has_saved(launch: Launch, conversation: str) -> bool:
    pattern = f".gemini/tmp/*/chats/session-*{conversation[:8]}.json*"
    return any(any(home.glob(pattern)) for home in (launch.folder / "gemini", _real_home(launch)))


def refuse_sandbox(launch: Launch, theirs: Document) -> None:
    """Refuses a launch in Gemini CLI's sandbox, which would also confine its servers and hooks."""
    layers = [theirs]
    with suppress(InputError):  # missing, or Gemini CLI will say so itself
        layers.append(documents.read(Path(_SETTINGS)))
    chosen: object = False
    for layer in layers:
        if isinstance(tools := layer.get("tools"), dict):
            chosen = tools.get("sandbox", chosen)
    if isinstance(chosen, dict):
        chosen = chosen.get("enabled")
    for word in ("-s", "--sandbox"):
        chosen = launch.arguments.switch(word, default=chosen)
    chosen = launch.settings.get("GEMINI_SANDBOX") or chosen
    if chosen and str(chosen).lower() not in ("0", "false") and not launch.settings.get("SANDBOX"):
        raise InputError(
            "Gemini CLI's sandbox would keep morse from its store, so the agent could get no "
            "mail. To join without the sandbox, set GEMINI_SANDBOX=false. To keep the agent "
            "confined, run `morse join` and its peers inside one container."
        )


def _real_home(launch: Launch) -> Path:
    return Path(launch.settings.get("GEMINI_CLI_HOME") or Path.home()).absolute()


def _memory(path: Path) -> str:
    if not path.exists():
        return ""
    root = next((up for up in path.parents if os.path.exists(up / ".git")), path.parent)
    return _with_imports(path, root.resolve(), ())


def _with_imports(path: Path, root: Path, importers: tuple[Path, ...]) -> str:
    """Returns a memory file's text with each `@file` replaced by that file's text.

    Gemini CLI refuses an `@file` whose link leaves the launch's home. An import that it would
    refuse in the real home too is left for it to report.
    """
    chain = (*importers, path.resolve())

    def expand(found: re.Match[str]) -> str:
        if found[2] and len(importers) < _IMPORT_DEPTH:
            with suppress(InputError, ValueError):
                target = Path(os.path.realpath(path.parent / found[2]))
                if target.is_relative_to(root) and target not in chain and os.path.isfile(target):
                    return _with_imports(target, root, chain)
        return found[0]

    return _CODE_OR_IMPORT.sub(expand, documents.read_text(path).removeprefix("\ufeff"))
