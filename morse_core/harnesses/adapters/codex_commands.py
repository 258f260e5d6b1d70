"""Divides a launch's arguments between Codex's app server and its interface.

An interface that is attached to a server refuses some options and ignores others. Each of those
either becomes a setting of the server, or keeps the launch from using a server.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from morse_core.config import location
from morse_core.harnesses.adapters import codex_config
from morse_core.harnesses.adapters.codex_client import AppServerError
from morse_core.harnesses.documents import Document
from morse_core.harnesses.launching.arguments import Arguments
from morse_core.harnesses.launching.launch import Launch

_NOT_WITH_A_SERVER = ("--no-daemon", "--remote", "--cloud", "--worktree", "--oss")
_BYPASS = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_SANDBOX, _APPROVALS = "sandbox_mode", "approval_policy"
_PERMISSION_OPTIONS = {_SANDBOX: ("-s", "--sandbox"), _APPROVALS: ("-a", "--ask-for-approval")}


class Commands(NamedTuple):
    """The two commands, each without the socket's address."""

    server: list[str]
    interface: list[str]


def divide(launch: Launch, conversation: str | None, *, reopens: bool) -> Commands:
    """Returns the commands for a launch, or raises `AppServerError` if an argument would be lost.

    `reopens` is true for `resume` and `fork`, and `conversation` is the id that they were given.
    """
    words = Arguments([*launch.options, *launch.arguments.words])
    for option in _NOT_WITH_A_SERVER:
        if words.has(option):
            raise AppServerError(f"{option} does not work with it")
    if words.take("-p", "--profile"):
        raise AppServerError("--profile does not work with it")
    settings = words.take("-c", "--config")
    for switch, value in (("--enable", "true"), ("--disable", "false")):
        settings += [f"features.{name}={value}" for name in words.take(switch)]
    if words.has("--search"):
        settings.append('web_search="live"')
    # Without a folder, the interface skips its question of trust, and `--last` looks everywhere.
    folder = os.path.abspath([".", *words.take("-C", "--cd")][-1])
    added = [os.path.abspath(os.path.join(folder, path)) for path in words.take("--add-dir")]
    only_server = [_writable_roots(launch, settings, folder, added)] if added else []
    only_server += _inherited_trust(launch, settings, folder)
    kept_back = ["sandbox_workspace_write"]
    if reopens:
        permissions = _take_permissions(words, settings)
        if (permissions or added) and not _was_saved_with(launch, conversation, permissions, added):
            raise AppServerError("it cannot change the permissions of a saved conversation")
        only_server += [f"{key}={json.dumps(value)}" for key, value in permissions.items()]
        kept_back += [_SANDBOX, _APPROVALS]
    shared = [setting for setting in settings if not setting.strip().startswith(tuple(kept_back))]
    return Commands(
        server=[launch.program, *_as_options([*settings, *only_server]), "app-server"],
        interface=[launch.program, "--cd", folder, *_as_options(shared), *words.words],
    )


def _as_options(settings: list[str]) -> list[str]:
    return [word for setting in settings for word in ("-c", setting)]


def _writable_roots(launch: Launch, settings: list[str], folder: str, added: list[str]) -> str:
    """Returns the setting that adds folders to the person's own writable roots."""
    answer = codex_config.ask(launch, _as_options(settings), "config/read", {"cwd": folder})
    config = answer.get("config")
    if config is None or config.get("default_permissions"):
        raise AppServerError("--add-dir does not work with it under these settings")
    theirs = (config.get("sandbox_workspace_write") or {}).get("writable_roots") or []
    return f"sandbox_workspace_write.writable_roots={codex_config.inline_toml([*theirs, *added])}"


def _inherited_trust(launch: Launch, settings: list[str], folder: str) -> list[str]:
    """Returns the setting that trusts a worktree, if the person trusts its main checkout.

    A plain Codex does that by itself, but one that is attached to a server would ask again.
    """
    tree = location.checkout(Path(folder))
    if tree is None or tree.main in (None, tree.top):
        return []
    answer = codex_config.ask(launch, _as_options(settings), "config/read", {"cwd": folder})
    projects = answer.get("config", {}).get("projects") or {}
    of_main = projects.get(str(tree.main), {})
    if of_main.get("trust_level") != "trusted" or str(tree.top) in projects:
        return []
    return [f"projects={codex_config.inline_toml({str(tree.top): {'trust_level': 'trusted'}})}"]


def _take_permissions(words: Arguments, settings: list[str]) -> dict[str, str]:
    """Removes the options that choose a sandbox or approvals, and returns what was chosen."""
    pairs = (setting.partition("=")[::2] for setting in settings)
    given = {key.strip(): value.strip(" \"'") for key, value in pairs}
    chosen = {key: given[key] for key in (_SANDBOX, _APPROVALS) if key in given}
    for key, options in _PERMISSION_OPTIONS.items():
        if values := words.take(*options):
            chosen[key] = values[-1]
    if words.has(*_BYPASS):
        words.words = [word for word in words.words if word not in _BYPASS]
        chosen |= {_SANDBOX: "danger-full-access", _APPROVALS: "never"}
    return chosen


def _was_saved_with(
    launch: Launch, conversation: str | None, permissions: dict[str, str], added: list[str]
) -> bool:
    """Returns whether a conversation already has these permissions, which a server restores."""
    transcript = codex_config.transcript(launch, conversation) if conversation else None
    with suppress(OSError, ValueError, LookupError, TypeError):
        if transcript and (saved := _last_settings(transcript)):
            has = {_SANDBOX: _sandbox_mode(saved), _APPROVALS: saved[_APPROVALS]}
            roots = map(os.path.realpath, saved["runtime_workspace_roots"])
            return permissions.items() <= has.items() and {*map(os.path.realpath, added)} <= {
                *roots
            }
    return False


def _last_settings(transcript: Path) -> Document | None:
    last = None
    with transcript.open("rb") as lines:
        for line in lines:
            if b'"type":"thread_settings_applied"' in line:
                last = line
    return json.loads(last)["payload"]["thread_settings"] if last else None


def _sandbox_mode(saved: Document) -> str:
    profile = saved["permission_profile"]
    if profile["type"] == "disabled":
        return "danger-full-access"
    can_write = any(entry["access"] == "write" for entry in profile["file_system"]["entries"])
    return "workspace-write" if can_write else "read-only"
