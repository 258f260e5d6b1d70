"""Reads one role file: morse's own, a Claude Code agent or a Codex agent."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import yaml

from morse_core import names
from morse_core.errors import InputError
from morse_core.types.agents import Profile

# The prompt travels as one argument, and Linux refuses one of 128 KiB.
FILE_BYTES = 100_000

_OWN_KEYS = ("role", "description", "skills", "harness")
_BORROWED_DESCRIPTION_CHARS = 300
_EXAMPLES = re.compile(r"(?is)(\bexamples?\W{0,9})?<(example|commentary)>.*?(</\2>|\Z)")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?([\w-]+)["']?[ \t]*:""", re.MULTILINE)


class Role(NamedTuple):
    name: str
    path: Path
    profile: Profile
    guidance: str
    harness: str | None = None
    ignored: tuple[str, ...] = ()
    """The keys of its front matter that mean nothing to morse."""


def own(path: Path) -> Role:
    """Reads a role file in morse's own format."""
    entries, body = _split(_text(path))
    ignored = tuple(key for key in entries if key not in _OWN_KEYS)
    for key in ignored:
        for meant in difflib.get_close_matches(key, _OWN_KEYS, 1, cutoff=0.8):
            raise InputError(f"Its front matter has '{key}'. Write '{meant}'.")
    skills = _value(entries, "skills")
    if not isinstance(skills, str | None) and not (
        isinstance(skills, list) and all(isinstance(tag, str) for tag in skills)
    ):
        raise InputError("Its skills are not a list of words. Write: skills: sql, http")
    profile = Profile.checked(_line(entries, "role"), _line(entries, "description"), skills)
    harness = _line(entries, "harness")
    return Role(names.agent_name(path.stem), path, profile, body, harness, ignored)


def claude_agent(path: Path) -> Role:
    entries, body = _split(_text(path))
    if not entries:
        raise InputError("It has no front matter, so Claude Code does not take it for an agent.")
    return _foreign_role(path, _line(entries, "name"), _line(entries, "description"), body)


def codex_agent(path: Path) -> Role:
    try:
        table = tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"It is not valid TOML: {error}.") from None
    name, description, guidance = (
        _string(key, table.get(key)) for key in ("name", "description", "developer_instructions")
    )
    return _foreign_role(path, name, description, guidance or "")


def _foreign_role(path: Path, name: str | None, description: str | None, guidance: str) -> Role:
    """Returns the role in another program's agent file, fitted to morse's limits, not refused."""
    profile = Profile.checked(description=_for_the_roster(description or "") or None)
    with suppress(InputError):
        return Role(names.agent_name(name or ""), path, profile, guidance)
    return Role(names.agent_name(path.stem), path, profile, guidance)


def _for_the_roster(description: str) -> str:
    """Returns a description as one short line, without its examples.

    The examples teach a harness when to delegate, and every peer would pay to read them.
    """
    unescaped = re.sub(r"\\+n", " ", description)
    line = " ".join(_EXAMPLES.sub(" ", unescaped).split())
    is_long = len(line) > _BORROWED_DESCRIPTION_CHARS
    return line[: _BORROWED_DESCRIPTION_CHARS - 1] + "…" if is_long else line


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError("It is not a regular file.")
        if path.stat().st_size > FILE_BYTES:
            raise InputError(f"It is over the limit of {FILE_BYTES:,} bytes. Shorten it.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("It is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"It cannot be read ({error.strerror}).") from None


def _split(text: str) -> tuple[dict[str, str], str]:
    """Returns the front matter's top-level entries, each still as text, and the body.

    Entries are parsed one by one, so that YAML's objection to one does not lose the others.
    """
    text = _string("text", text) or ""
    if not text.startswith("---"):
        return {}, text
    found = _FRONT_MATTER.match(text)
    if found is None:
        raise InputError("Its front matter is not closed. Put it between two lines of ---.")
    margin = re.match(r"\n*([ \t]*)", found[1])
    front = re.sub(rf"(?m)^({margin[1] if margin else ''})(#.*)?", "", found[1])
    # A Claude agent's examples are dialogues, whose `user:` lines are not keys.
    front = re.sub(r"(?s)<example>.*?</example>", lambda m: m[0].replace("\n", "\n "), front)
    stray, *pairs = _KEY.split(front)
    if stray.strip():
        raise InputError("Its front matter does not start with a line of the form key: value.")
    entries = dict(zip(map(str.lower, pairs[::2]), pairs[1::2], strict=True))
    return entries, text[found.end() :].strip()


def _value(entries: Mapping[str, str], key: str) -> object:
    """Parses one entry as YAML. Invalid YAML is kept as written, except in `skills`."""
    written = entries.get(key, "")
    literal = " ".join(written.split())
    # In a bare sentence, a colon or a # is the author's punctuation and not YAML's.
    if not literal or (key == "description" and literal[0] not in "\"'|>"):
        return literal or None
    try:
        return yaml.load("key: " + written.lstrip(" \t"), yaml.BaseLoader)["key"]
    except (yaml.YAMLError, RecursionError):
        if key == "skills":
            raise InputError("Its skills cannot be read. Write: skills: sql, http") from None
        return literal


def _line(entries: Mapping[str, str], key: str) -> str | None:
    return _string(key, _value(entries, key))


def _string(key: str, value: object) -> str | None:
    if not isinstance(value, str | None):
        raise InputError(f"Its {key} is not text. Put it in quotes.")
    if value and "\0" in value:
        raise InputError(f"Its {key} holds a NUL character. Save it as plain UTF-8 text.")
    # PyYAML leaves an escaped emoji as its two halves.
    return value and value.strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")
