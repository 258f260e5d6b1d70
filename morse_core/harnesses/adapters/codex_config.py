"""Builds Codex's `-c` overrides, merged with the person's and trusting only morse's hooks.

Codex's own flag for trusting hooks would trust every hook, a cloned repository's too.
"""

import glob
import json
import subprocess
import threading
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import Any

from morse_core import lazy
from morse_core.config import environment
from morse_core.errors import InputError
from morse_core.harnesses import documents
from morse_core.harnesses.adapters.codex_client import HELLO
from morse_core.harnesses.documents import Document
from morse_core.harnesses.launching.arguments import Arguments
from morse_core.harnesses.launching.launch import Launch

_PATIENCE_SECONDS = 20
_INSTRUCTIONS = "developer_instructions"


class Overrides:
    def __init__(self, given: list[str]) -> None:
        self._ours: Document = {}
        self._theirs: list[str] = []
        self._merged: Document = {}
        """The person's values for the keys at which a second `-c` would replace the first."""
        for override in given:
            key, _, value = override.partition("=")
            path = key.strip().split(".")
            if path[0] in ("hooks", _INSTRUCTIONS):
                nested = reduce(lambda inner, name: {name: inner}, reversed(path), _parse(value))
                self._merged = documents.merged(self._merged, nested)
            else:
                self._theirs.append(override)

    def set(self, key: str, value: object) -> None:
        self._ours[key] = value

    def options(self) -> list[str]:
        """Returns the `-c` options. The person's come last, so they can adjust morse's server."""
        ours = [f"{key}={inline_toml(value)}" for key, value in (self._ours | self._merged).items()]
        return [word for override in (*ours, *self._theirs) for word in ("-c", override)]

    def add_trusted_hooks(self, launch: Launch, hooks: Document, commands: tuple[str, ...]) -> bool:
        """Adds the hooks as trusted and returns true, or adds none if Codex would not run all."""
        without = self._merged
        self._merged = documents.merged(without, {"hooks": hooks})
        listed = _listed_hooks(launch, self.options())
        state = {
            hook["key"]: {"trusted_hash": hook["currentHash"]}
            for hook in listed
            if hook.get("command") in commands and hook.get("source") == "sessionFlags"
        }
        accepted = len(state) >= sum(map(len, hooks.values()))
        trusted = documents.merged(self._merged, {"hooks": {"state": state}})
        self._merged = trusted if accepted else without
        return accepted

    def add_instructions(self, launch: Launch) -> None:
        """Gives the agent's instructions as a setting, for when no hook can give them.

        The setting would replace the person's own instructions, so those are copied in first.
        """
        config = _home(launch) / "config.toml"
        theirs = self._merged.get(_INSTRUCTIONS)
        if theirs is None:
            with suppress(InputError, lazy.tomllib.TOMLDecodeError):  # Codex will say so itself
                theirs = lazy.tomllib.loads(documents.read_text(config)).get(_INSTRUCTIONS)
        self._merged[_INSTRUCTIONS] = f"{theirs or ''}\n\n{launch.prompt}".strip()


def transcript(launch: Launch, conversation: str) -> Path | None:
    """Returns the file in which Codex has saved a conversation, if it has."""
    return next(_home(launch).glob(f"sessions/**/*{glob.escape(conversation)}*"), None)


def _home(launch: Launch) -> Path:
    return Path(launch.settings.get("CODEX_HOME") or Path.home() / ".codex")


def _parse(value: str) -> Any:
    """Parses an override's value as Codex does: as TOML if possible, and otherwise as a string."""
    try:
        return lazy.tomllib.loads(f"value = {value}")["value"]
    except lazy.tomllib.TOMLDecodeError:
        return value


def inline_toml(value: object) -> str:
    if isinstance(value, dict):
        entries = (
            f"{lazy.tomlkit.key(key).as_string()}={inline_toml(v)}" for key, v in value.items()
        )
        return f"{{{','.join(entries)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(inline_toml, value))}]"
    return str(lazy.tomlkit.item(value).as_string())


def _listed_hooks(launch: Launch, options: list[str]) -> list[Document]:
    """Asks Codex for its hooks, each with the key and hash under which it looks up trust."""
    for switch in ("--enable", "--disable"):
        options += [f"{switch}={name}" for name in Arguments(launch.arguments.words).take(switch)]
    answer = ask(launch, options, "hooks/list", {"cwds": [str(Path.cwd())]})
    try:
        return [hook for folder in answer["data"] for hook in folder["hooks"]]
    except (KeyError, TypeError):
        return []


def ask(launch: Launch, options: list[str], method: str, params: Document) -> Document:
    """Returns a short-lived app server's result for one request, which is empty on any failure."""
    requests: list[Document] = [
        {"id": 1, "method": "initialize", "params": HELLO},
        {"method": "initialized"},
        {"id": 2, "method": method, "params": params},
    ]
    try:
        answer = _last_response([launch.program, *options, "app-server"], requests, launch)
        return dict(answer["result"])
    except (OSError, ValueError, KeyError, TypeError):
        return {}


def _last_response(command: list[str], requests: list[Document], launch: Launch) -> Any:
    """Sends JSON-RPC requests to a new process, and returns its response to the last one."""
    with subprocess.Popen(
        command,
        env=environment.for_program(launch.settings.environ),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as server:
        assert server.stdin is not None
        assert server.stdout is not None
        timeout = threading.Timer(_PATIENCE_SECONDS, server.terminate)
        timeout.start()
        try:
            server.stdin.write("".join(f"{json.dumps(each)}\n" for each in requests).encode())
            server.stdin.flush()
            answers = map(json.loads, server.stdout)
            return next((a for a in answers if "id" in a and a["id"] == requests[-1]["id"]), {})
        finally:
            timeout.cancel()
            server.terminate()
