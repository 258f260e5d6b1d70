"""Parses a draft into a command, and completes its last word. Uses no widgets and no store."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from morse_core import names
from morse_core.errors import InputError
from morse_core.model import Agent
from morse_core.text import one_line

MUTE_MINUTES = 30
USAGE = {
    "/ask": "/ask NAME TEXT",
    "/reply": "/reply THREAD [@NAME] TEXT",
    "/mute": "/mute SENDER-OR-THREAD [for AGENT] [MINUTES]",
    "/unmute": "/unmute SENDER-OR-THREAD [for AGENT]",
}
_SEND = re.compile(r"(?P<to>(?:@\S+(?:[ ]+|\s|$))+)(?P<body>.*)", re.DOTALL)
_ASK = re.compile(r"/ask +(?P<to>\S+(?: +@\S+)*)(?:[ ]+|\s|$)(?P<body>.*)", re.DOTALL)
_REPLY = re.compile(
    r"/reply +(?P<thread>\S+)(?P<to>(?: +@\S+)*)(?:[ ]+|\s|$)(?P<body>.*)", re.DOTALL
)
_MUTE = re.compile(
    r"/(?P<un>un)?mute +(?P<what>\S+)(?: +for +(?P<agent>\S+))?(?: +(?P<minutes>[0-9]{1,9}))?\s*"
)
_THREAD = re.compile(r"t[0-9]+")
_BEFORE_A_NAME = re.compile(
    r"(?:/(?:ask|reply) +\S+ +)?(?:@\S+ +)*@|/ask +@?|/(?:un)?mute +(?:\S+ +for +)?"
)
_LONGEST_ADDRESS = 2000


class SendCommand(NamedTuple):
    to: list[str]
    """Empty for a reply that goes to whoever the thread suggests."""
    body: str
    ask: bool = False
    thread_id: str | None = None


class MuteCommand(NamedTuple):
    sender: str | None
    thread_id: str | None
    agent: str | None
    minutes: int


class Completion(NamedTuple):
    typed: str
    words: list[str]


def parse(draft: str, agents: Sequence[Agent]) -> SendCommand | MuteCommand:
    text = draft.lstrip()
    if found := _SEND.fullmatch(text):
        return SendCommand(_named(found["to"]), found["body"])
    if found := _ASK.fullmatch(text):
        return SendCommand(_named(found["to"]), found["body"], ask=True)
    if found := _REPLY.fullmatch(text):
        return SendCommand(_named(found["to"]), found["body"], thread_id=found["thread"])
    if found := _MUTE.fullmatch(text):
        what = found["what"]
        is_thread = _THREAD.fullmatch(what) and all(names.key(a.name) != what for a in agents)
        minutes = 0 if found["un"] else int(found["minutes"] or MUTE_MINUTES)
        return MuteCommand(
            None if is_thread else what, what if is_thread else None, found["agent"], minutes
        )
    if not text.startswith("/"):
        raise InputError("Not sent: there is no recipient. Start with @name, or @all for everyone.")
    command = text.split(maxsplit=1)[0]
    if command in USAGE:
        raise InputError(f"Write it as {USAGE[command]}.")
    raise InputError(f"There is no command {one_line(command, 30)}. Use {', '.join(USAGE)}.")


def body_of(draft: str) -> str:
    """The draft without its command and recipients."""
    text = draft.lstrip()
    found = _SEND.fullmatch(text) or _ASK.fullmatch(text) or _REPLY.fullmatch(text)
    return found["body"] if found else "" if text.startswith(("/mute", "/unmute")) else draft


def complete(before_cursor: str, agents: Sequence[Agent]) -> Completion:
    """Completes commands and recipients only. An @ in the body is ordinary text."""
    if len(before_cursor) > _LONGEST_ADDRESS:
        return Completion("", [])
    if re.fullmatch(r"/\w*", before_cursor):
        return Completion(before_cursor, [c for c in USAGE if c.startswith(before_cursor)])
    start = max(map(before_cursor.rfind, " @,")) + 1
    lead, typed = re.sub(r"[^ @]*,$", "", before_cursor[:start]), before_cursor[start:]
    if not _BEFORE_A_NAME.fullmatch(lead):
        return Completion("", [])
    words = [agent.name for agent in agents if not agent.is_operator]
    if "mute" not in lead.partition(" ")[0] or lead.startswith("@"):
        # A tag with a space or a control character in it could not be typed as one word.
        tags = {s for a in agents for s in a.skills if s.isprintable() and " " not in s}
        words += [names.EVERYONE, *(f"skill:{tag}" for tag in sorted(tags))]
    key = typed.casefold()
    matching = [w for w in words if w.casefold().startswith((key, f"skill:{key}"))]
    return Completion(typed, matching)


def _named(to: str) -> list[str]:
    return [word.removeprefix("@").rstrip(",:") for word in to.split()]
