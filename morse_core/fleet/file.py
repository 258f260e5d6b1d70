"""Reads `.morse/fleet.toml`. The whole file is checked before anything starts."""

import difflib
import hashlib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from morse_core import names
from morse_core.config import location
from morse_core.config.settings import Settings
from morse_core.errors import InputError, NotFoundError
from morse_core.harnesses import adapters, documents
from morse_core.harnesses.roles import finder
from morse_core.text import one_line
from morse_core.types.agents import Profile
from morse_core.work.commands import Commands

PATH = location.FLEET_FILE
MAX_AGENTS = 16

_MOST_COPIES = 100
# A prompt travels as one argument, and Linux refuses one of 128 KiB.
_TEXT_BYTES = 100_000
_TOP_KEYS = {"agents": dict, "max_agents": int, "setup": str, "check": str}
_AGENT_KEYS = {
    **dict.fromkeys(("role", "harness", "prompt"), str),
    "worktree": bool,
    "args": list,
    "count": int,
}
_KINDS = {
    str: "text in quotes",
    bool: "true or false",
    int: "a whole number",
    list: 'a list, such as ["--model", "NAME"]',
    dict: "a table, such as [agents.lead]",
}
_OPTION_AND_VALUE = re.compile(r"\s*--?[A-Za-z][\w-]*\s+\S")
_REMEDIES = {
    r"^\s*(```|~~~)": "That is a Markdown fence. Delete the line.",
    "[\u2018\u2019\u201c-\u201e]": 'It has curly quotes. Write straight ones: ".',
    r"[^\S \t]|[\u200b\ufeff]": "It has a no-break or invisible space. Type a plain one.",
    r"=\s*(True|False|TRUE|FALSE)\b": "Write true and false in lower case.",
}
"""What to say of a line that is not TOML, by a pattern in it. Such lines are usually pasted."""


class Entry(NamedTuple):
    """One agent to start."""

    name: str
    table: str
    """The NAME of its `[agents.NAME]` table. The copies that `count` makes share a table."""
    role: str | None = None
    harness: str | None = None
    prompt: str | None = None
    worktree: bool = False
    args: tuple[str, ...] = ()


class ChosenHarness(NamedTuple):
    name: str
    chosen_in: Path | None = None
    """The role file that names the harness, unless the fleet file does or it is the default."""


@dataclass(frozen=True)
class Fleet:
    root: Path
    entries: list[Entry]
    max_agents: int
    digest: str
    commands: Commands
    settings: Settings

    @cached_property
    def harnesses(self) -> dict[str, ChosenHarness]:
        """Each agent's harness, by its name. Roles are read once, so what is approved is run."""
        return {entry.name: _harness_of(entry, self.settings) for entry in self.entries}

    @property
    def warnings(self) -> list[str]:
        """What in the file is allowed, but is probably a mistake."""
        joined = {
            (entry.table, word): json.dumps(word.split(maxsplit=1), ensure_ascii=False)[1:-1]
            for entry in self.entries
            for word in entry.args
            if _OPTION_AND_VALUE.match(word)
        }
        return [
            f'In [agents.{table}], "{one_line(word, 70)}" reaches the harness as one argument. '
            f"For an option and its value, write {one_line(parts, 80)}."
            for (table, word), parts in joined.items()
        ]

    @property
    def path(self) -> Path:
        return self.root / PATH

    def named(self, name: str) -> list[Entry]:
        """Returns the agent with this name, or else every copy from the table with this name."""
        key = names.key(name)
        own = [entry for entry in self.entries if names.key(entry.name) == key]
        return own or [entry for entry in self.entries if names.key(entry.table) == key]

    def select(self, wanted: Sequence[str]) -> list[Entry]:
        """Returns the entries for the wanted names in the file's order, or all if none is named."""
        for name in wanted:
            if not self.named(name):
                known = [entry.name for entry in self.entries]
                raise NotFoundError(f"{self.path} has no agent {unknown(name, known)}")
        chosen = {entry for name in wanted for entry in self.named(name)}
        return [entry for entry in self.entries if entry in chosen or not wanted]


def find_root() -> Path:
    """Returns the folder whose fleet file applies here, usually the repository's root."""
    return location.fleet_root(finder.project_root())


def read(root: Path, settings: Settings) -> Fleet | None:
    path = root / PATH
    return parse(documents.read_text(path), root, settings) if path.exists() else None


def parse(text: str, root: Path, settings: Settings) -> Fleet:
    try:
        top = _checked(tomllib.loads(text.removeprefix("\ufeff")), _TOP_KEYS)
        entries = [*_entries(top.get("agents", {}), settings)]
        commands = Commands.of(top)
        if top.get("max_agents", 0) < 0:
            raise InputError("max_agents must be 0 or more.")
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{root / PATH} is not valid TOML: {_explain(error, text)}") from None
    except InputError as error:
        raise InputError(f"Cannot use {root / PATH}. {error}") from None
    digest = hashlib.sha256(text.encode()).hexdigest()
    return Fleet(root, entries, top.get("max_agents", MAX_AGENTS), digest, commands, settings)


def unknown(word: str, known: Sequence[str]) -> str:
    """Returns the end of an error about an unknown word: the word, and what may be meant."""
    close = difflib.get_close_matches(word.lower(), known, 1)
    remedy = f"Did you mean '{close[0]}'?" if close else f"There are: {', '.join(known) or 'none'}."
    return f"'{one_line(word, 70)}'. {remedy}"


def _explain(error: tomllib.TOMLDecodeError, text: str) -> str:
    """Returns the error with the line at fault, and its remedy."""
    lines = text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")
    place = re.search(r"\(at line (\d+), column \d+\)$", str(error))
    filled = [line for line in lines if line]
    line = lines[int(place[1]) - 1] if place else filled[-1]
    remedies = [remedy for pattern, remedy in _REMEDIES.items() if re.search(pattern, line)]
    return f"{error}.\n  | {one_line(line, 200)}\n{' '.join(remedies) or 'Fix it first.'}"


def _harness_of(entry: Entry, settings: Settings) -> ChosenHarness:
    """Returns an agent's harness. If its role is unusable, its own `join` will say why."""
    if entry.harness:
        return ChosenHarness(entry.harness)
    with suppress(InputError):
        role = finder.find(entry.name, settings, role=entry.role)
        if role and role.harness:
            with suppress(InputError):
                return ChosenHarness(adapters.find(role.harness).name, role.path)
            return ChosenHarness(role.harness, role.path)
    return ChosenHarness(adapters.DEFAULT)


def _entries(tables: Mapping[str, Any], settings: Settings) -> Iterator[Entry]:
    seen: set[str] = set()
    for table, values in tables.items():
        try:
            if not isinstance(values, dict):
                raise InputError(f"It must be {_KINDS[dict]}.")
            for entry in _copies(settings.checked_agent(table), _checked(values, _AGENT_KEYS)):
                if names.key(entry.name) in seen:
                    raise InputError(f"There is already an agent '{entry.name}'. Rename one.")
                seen.add(names.key(entry.name))
                yield entry
        except InputError as error:
            raise InputError(f"In [agents.{one_line(table, 70)}]: {error}") from None


def _copies(table: str, values: Mapping[str, Any]) -> list[Entry]:
    """Returns the agents of one table: one agent, or `count` numbered copies."""
    args, count = tuple(values.get("args", ())), values.get("count")
    role, harness, prompt = (values.get(k, "").strip() for k in ("role", "harness", "prompt"))
    if not all(isinstance(word, str) for word in args):
        raise InputError("Each of args must be text in quotes.")
    if any("\0" in text or len(text.encode()) > _TEXT_BYTES for text in (prompt, role, *args)):
        raise InputError(f"No program can be given a NUL, or text over {_TEXT_BYTES:,} bytes.")
    entry = Entry(
        name=table,
        table=table,
        role=Profile.checked(role).role or None,
        harness=adapters.find(harness).name if harness else None,
        prompt=prompt or None,
        worktree=values.get("worktree", False),
        args=args,
    )
    if count is None:
        return [entry]
    if not 0 <= count <= _MOST_COPIES:
        raise InputError(f"count must be from 0 to {_MOST_COPIES}.")
    numbered = (names.agent_name(f"{table}{n + 1}") for n in range(count))
    return [entry._replace(name=name, role=entry.role or table) for name in numbered]


def _checked(table: Mapping[str, Any], kinds: Mapping[str, type]) -> dict[str, Any]:
    """Returns a table with its keys in lower case, having checked each key and value's type."""
    values = {}
    for given, value in table.items():
        key = given.lower()
        if key in _TOP_KEYS and key not in kinds:
            raise InputError(
                f"{key} is for the whole fleet. Move it to the top, above the first table."
            )
        if key not in kinds:
            raise InputError(f"There is no key {unknown(given, list(kinds))}")
        if key in values:
            raise InputError(f"{key} is given twice. Keep one.")
        if type(value) is not kinds[key]:
            raise InputError(f"{key} must be {_KINDS[kinds[key]]}.")
        values[key] = value
    return values
