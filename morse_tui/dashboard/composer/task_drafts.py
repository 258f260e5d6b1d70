"""Parses the composer's `/task` commands."""

import difflib
import re
from typing import NamedTuple

from morse_core.errors import InputError
from morse_core.names import TASK_ID
from morse_core.text import one_line

VERBS = ("add", "done", "drop", "cancel", "reopen", "assign")
ADD_USAGE = "/task add TITLE [--to NAME] [--after ID…] [--paths PATTERN…]"
MOVE_USAGE = "/task done|drop|cancel ID [NOTE]"
REOPEN_USAGE = "/task reopen ID NOTE"
ASSIGN_USAGE = "/task assign ID NAME…"
OTHER_USAGES = (MOVE_USAGE, REOPEN_USAGE, ASSIGN_USAGE)
_NEEDS_WORDS = {"reopen": REOPEN_USAGE, "assign": ASSIGN_USAGE}
_OPTIONS = ("to", "after", "paths")
_ADD = re.compile(r"/task +add(?: +|$)(?P<words>.*)", re.DOTALL)
_MOVE = re.compile(rf"/task +({'|'.join(VERBS[1:])}) +{TASK_ID}(?:\s+|$)(?P<words>.*)", re.DOTALL)
_OPTION = re.compile(rf"(?:^|\s)--({'|'.join(_OPTIONS)})(?:=|(?=\s|$))")
_VALUE = re.compile(r"""'([^']+)'|"([^"]+)"|([^\s,]+)""")


class AddTaskCommand(NamedTuple):
    title: str
    body: str | None
    to: list[str]
    after: list[int]
    paths: list[str]


class MoveTaskCommand(NamedTuple):
    move: str
    task_id: int
    note: str | None


class AssignTaskCommand(NamedTuple):
    task_id: int
    to: list[str]


TaskCommand = AddTaskCommand | MoveTaskCommand | AssignTaskCommand


def parse(text: str) -> TaskCommand:
    found = _MOVE.fullmatch(text)
    if (usage := _NEEDS_WORDS.get(_verb(text))) and not (found and found["words"].strip()):
        raise InputError(f"Write it as {usage}.")
    if found and found[1] == "assign":
        to = [name.removeprefix("@") for name in found["words"].replace(",", " ").split()]
        return AssignTaskCommand(int(found[2]), to)
    if found:
        return MoveTaskCommand(found[1], int(found[2]), found["words"].strip() or None)
    if (found := _ADD.fullmatch(text)) and found["words"].strip():
        return _parse_add(found["words"])
    raise InputError(f"Write it as {ADD_USAGE}, or {MOVE_USAGE}.")


def words_of(text: str) -> str | None:
    """Returns the text after the verb and the id, or `None` if `text` is no `/task` command."""
    found = _ADD.fullmatch(text) or _MOVE.fullmatch(text)
    return found["words"] if found else None


def usage_of(text: str) -> str:
    """Returns the usage line of the `/task` command being written, or an empty string."""
    if _MOVE.match(text):
        return _NEEDS_WORDS.get(_verb(text), MOVE_USAGE)
    return ADD_USAGE if _ADD.match(text) else ""


def _verb(text: str) -> str:
    return "".join(text.split(maxsplit=2)[1:2])


def _parse_add(words: str) -> AddTaskCommand:
    """Parses the text after `/task add`: a title and options, then a body on later lines.

    The text is not split as a shell would, so a title needs no quotes and may hold an apostrophe.
    """
    first, _, body = words.partition("\n")
    for word in re.findall(r"(?<!\S)--(\w+)", first):
        if word not in _OPTIONS and (near := difflib.get_close_matches(word, _OPTIONS, 1, 0.8)):
            raise InputError(f"There is no option --{word}. Did you mean --{near[0]}?")
    title, *rest = _OPTION.split(first)
    given: dict[str, list[str]] = {option: [] for option in _OPTIONS}
    for option, text in zip(rest[::2], rest[1::2], strict=True):
        if not (values := ["".join(groups) for groups in _VALUE.findall(text)]):
            raise InputError(f"--{option} needs a value. Write it as {ADD_USAGE}.")
        given[option] += values
    to = [name.removeprefix("@") for name in given["to"]]
    after = [_task_id(word) for word in given["after"]]
    return AddTaskCommand(title.strip(), body.strip() or None, to, after, given["paths"])


def _task_id(word: str) -> int:
    if found := re.fullmatch(TASK_ID, word):
        return int(found[1])
    raise InputError(f"'{one_line(word, 30)}' is not a task's id. Options go after the title.")
