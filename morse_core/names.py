"""Parses and checks the names of agents, rooms, threads and recipients."""

import json
import unicodedata
from collections.abc import Iterable
from typing import Literal, NamedTuple

from morse_core import limits
from morse_core.errors import InputError, MorseError, NameTakenError, NotFoundError
from morse_core.text import one_line

EVERYONE = "all"
SYSTEM = "morse"
BRANCH_PREFIX = "morse/"
ON_ANOTHER_HOST = "in another container or machine"
"""How the error for a taken name says so. `up` looks for these words, also in a 0.2 server's."""
TASK_ID = r"[#tT]?([0-9]{1,18})"
"""Matches a task's id in any form that morse shows: 12, #12 or t12."""
DEFAULT_OPERATOR = "operator"
_EVERYONE_SPELLINGS = {"*", EVERYONE, "everyone"}


class Group(NamedTuple):
    """The agents with a skill, a role or a name like a pattern. An ask goes to one of them."""

    by: Literal["skill", "role", "pattern"]
    value: str

    def __str__(self) -> str:
        return self.value if self.by == "pattern" else f"{self.by}:{self.value}"


class Address(NamedTuple):
    names: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    everyone: bool = False


def key(name: str) -> str:
    """Returns the form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFC", name.strip().removeprefix("@").casefold())


def is_name_character(character: str) -> bool:
    """Returns whether a name may hold the character.

    Combining marks count as letters: Devanagari and Thai cannot be written without them.
    """
    if character.isascii():
        return character.isalnum() or character in "._-"
    # Characters with these words in their names draw nothing, and could forge a name.
    unseen = ("FILLER", "VARIATION SELECTOR", "GRAPHEME JOINER", "VOWEL INHERENT")
    is_unseen = any(word in unicodedata.name(character, "") for word in unseen)
    return unicodedata.category(character)[0] in "LMN" and not is_unseen


def room_name(text: str) -> str:
    return _checked("room", text)


def agent_name(text: str) -> str:
    name = _checked("name", text)
    if key(name) in {SYSTEM, *_EVERYONE_SPELLINGS}:
        raise InputError(f"The name '{name}' is reserved. Choose another.")
    return name


def is_operator(name: str, operator: str) -> bool:
    """Returns whether `name` means the person whose name is `operator`.

    Models are taught the word `operator`, so that word always means the person.
    """
    return key(name) in (DEFAULT_OPERATOR, key(operator))


def check_is_person(
    act: str, agent: str | None, operator: str, remedy: str = "Ask the operator."
) -> None:
    """Raises if the caller is an agent, since only a person may do `act`."""
    if agent and not is_operator(agent, operator):
        raise InputError(
            f"Only a person or their script can {act}, and this is the agent '{agent}'. {remedy}"
        )


def persons_name(name: str) -> InputError:
    """Returns the error for an agent that tries to take a person's name."""
    return InputError(f"'{name}' is the person's name. Give the agent another.")


def left(name: str) -> MorseError:
    """Returns the error for a call by a member that has left."""
    return MorseError(f"{name} has left, or its mailbox or event loop was closed. Join again.")


def taken(name: str, where: str) -> NameTakenError:
    """Returns the error for a name that a live process holds. `with_remedy` adds the advice."""
    return NameTakenError(f"The name '{name}' is held by a live process ({where}).")


def with_remedy(error: NameTakenError, *, is_fixed: bool) -> NameTakenError:
    """Returns the error with advice added.

    `is_fixed` means that MORSE_AGENT sets the name, so the process cannot simply use another.
    """
    return NameTakenError(
        f"{error} This process has the same MORSE_AGENT, as a subagent does. If you are one, leave "
        "morse to your parent. Else end that process, or restart this one with another MORSE_AGENT."
        if is_fixed
        else f"{error} Use another name, or end that process."
    )


def thread_id(number: int) -> str:
    """Returns the id of the thread whose first message has this id."""
    return f"t{number}"


def branch_of(agent: str) -> str:
    """Returns the branch of the worktree that morse makes for an agent."""
    return BRANCH_PREFIX + agent


def is_commit_id(text: str) -> bool:
    """Returns whether a text is a commit's full id, and so can mean nothing else to git."""
    return len(text) in (40, 64) and not text.strip("0123456789abcdef")


def thread_number(text: str) -> int:
    digits = limits.checked_str("thread_id", text).strip().lower().removeprefix("t")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise unknown_thread(text)
    return int(digits)


def unknown_thread(text: str) -> NotFoundError:
    return NotFoundError(
        f"There is no thread '{one_line(text, 40)}' in this room. "
        "Use the thread_id of a message (such as t12); the history lists them."
    )


def address(to: str | Iterable[str]) -> Address:
    """Parses a message's recipients.

    It reads `"b"`, `["b"]`, `"a,b"`, `'["a","b"]'`, `"*"`, `"skill:sql"`, `"role:qa"` and `"web*"`.
    """
    entries = [limits.checked_str("recipient", entry) for entry in listed(to)]
    parts = [part.strip() for entry in entries for part in entry.split(",") if part.strip()]
    if not parts:
        raise InputError("There is no recipient. Give a name, skill:TAG, or * for everyone.")
    if len(parts) > limits.RECIPIENTS:
        raise InputError(f"The limit is {limits.RECIPIENTS:,} recipients. Use * for everyone.")
    names: list[str] = []
    groups: list[Group] = []
    everyone = False
    for part in parts:
        value = part.partition(":")[2].strip()
        if key(part) in _EVERYONE_SPELLINGS:
            everyone = True
        elif key(part).startswith("skill:"):
            groups += [Group("skill", tag) for tag in limits.checked_skills(value or part)]
        elif key(part).startswith("role:"):
            groups.append(Group("role", limits.checked_text("role", value, limits.LINE_CHARS)))
        elif "*" in part or "?" in part:
            _checked("pattern", part, wildcards="*?")
            groups.append(Group("pattern", part))
        else:
            names.append(agent_name(part))
    return Address(tuple(names), tuple(groups), everyone)


def listed(value: str | Iterable[str]) -> list[str]:
    """Returns the value as a list, even if a model has written the list as JSON in a string."""
    if not isinstance(value, str):
        return list(value) if isinstance(value, Iterable) else [value]
    if not value.lstrip().startswith("["):
        return [value]
    try:
        return [str(entry) for entry in json.loads(value)]
    except (ValueError, RecursionError):
        raise InputError(f'Cannot read {one_line(value, 60)} as a list. Write "a,b".') from None


def _checked(what: str, text: str, wildcards: str = "") -> str:
    bare = unicodedata.normalize("NFC", limits.checked_str(what, text).strip().removeprefix("@"))
    name = limits.checked_text(what, bare, limits.NAME_CHARS)
    plain = [character for character in name if character not in wildcards]
    if not (all(map(is_name_character, plain)) and any(map(str.isalnum, plain))):
        raise InputError(
            f"'{one_line(text, 70)}' is not a valid {what}. Use letters, digits, '.', '_' and '-'."
        )
    return name
