"""Parses a draft into a command, and completes its last word. Uses no widgets and no store."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from morse_core import names
from morse_core.errors import InputError
from morse_core.text import one_line
from morse_core.types.agents import Agent
from morse_core.types.mail import Message
from morse_tui.dashboard.composer import task_drafts
from morse_tui.dashboard.composer.task_drafts import TaskCommand
from morse_tui.dashboard.state.snapshot import can_resume

MUTE_MINUTES = 30
USAGE = {
    "/ask": "/ask NAME TEXT",
    "/reply": "/reply THREAD [@NAME] TEXT",
    "/now": "/now NAME TEXT",
    "/stop": "/stop NAME [NOTE]",
    "/resume": "/resume NAME [TEXT]",
    "/retire": "/retire NAME",
    "/mute": "/mute SENDER-OR-THREAD [for AGENT] [MINUTES]",
    "/unmute": "/unmute SENDER-OR-THREAD [for AGENT]",
    "/task": task_drafts.ADD_USAGE,
}
_SEND = re.compile(r"(?P<to>(?:@\S+(?:[ ]+|\s|$))+)(?P<body>.*)", re.DOTALL)
_RETIRE = re.compile(r"/retire +@?(?P<name>\S+)\s*")
_ADDRESSED = re.compile(
    r"/(?P<verb>ask|now|stop|resume) +(?P<to>\S+(?: +@\S+)*)(?:[ ]+|\s|$)(?P<body>.*)", re.DOTALL
)
_REPLY = re.compile(
    r"/reply +(?P<thread>\S+)(?P<to>(?: +@\S+)*)(?:[ ]+|\s|$)(?P<body>.*)", re.DOTALL
)
_MUTE = re.compile(
    r"/(?P<un>un)?mute +(?P<what>\S+)(?: +for +(?P<agent>\S+))?(?: +(?P<minutes>[0-9]{1,9}))?\s*"
)
_THREAD = re.compile(r"t[0-9]+")
_BEFORE_A_NAME = re.compile(
    r"(?:/(?:ask|reply|now|stop|resume) +\S+ +)?(?:@\S+ +)*@"
    r"|/(?:ask|now|stop|resume|retire) +@?|/(?:un)?mute +(?:\S+ +for +)?|/task +add .* --to +@?"
    r"|/task +assign +\S+ +@?"
)
_LONGEST_ADDRESS = 2000
_LEAD = "lead"


class SendCommand(NamedTuple):
    to: list[str]
    """The recipients. A reply may name none, and then goes to the thread's default recipients."""
    body: str
    ask: bool = False
    thread_id: str | None = None
    now: bool = False


class StopCommand(NamedTuple):
    to: list[str]
    note: str | None


class ResumeCommand(NamedTuple):
    to: list[str]
    text: str | None


class RetireCommand(NamedTuple):
    name: str


class MuteCommand(NamedTuple):
    sender: str | None
    thread_id: str | None
    agent: str | None
    minutes: int


Command = SendCommand | StopCommand | ResumeCommand | RetireCommand | MuteCommand | TaskCommand


class Completion(NamedTuple):
    typed: str
    words: list[str]


def parse(draft: str, agents: Sequence[Agent]) -> Command:
    """Returns the command that a draft stands for, or raises `InputError` with the right form."""
    text = draft.lstrip()
    if found := _SEND.fullmatch(text):
        return SendCommand(_recipients(found["to"]), found["body"])
    if found := _ADDRESSED.fullmatch(text):
        return _addressed_command(found["verb"], _recipients(found["to"]), found["body"])
    if found := _RETIRE.fullmatch(text):
        return RetireCommand(found["name"])
    if found := _REPLY.fullmatch(text):
        return SendCommand(_recipients(found["to"]), found["body"], thread_id=found["thread"])
    if found := _MUTE.fullmatch(text):
        return _mute_command(found, agents)
    if text.split(maxsplit=1)[:1] == ["/task"]:
        return task_drafts.parse(text)
    raise InputError(_why_not_a_command(text))


def body_of(draft: str) -> str:
    """Returns the draft without its command and recipients."""
    text = draft.lstrip()
    found = _SEND.fullmatch(text) or _ADDRESSED.fullmatch(text) or _REPLY.fullmatch(text)
    if found:
        return found["body"]
    if (words := task_drafts.words_of(text)) is not None:
        return words
    has_no_body = text.startswith(("/mute", "/unmute", "/retire")) or text.strip() in USAGE
    return "" if has_no_body else draft


def reply_opening(message: Message, person: str, owner: str | None = None) -> str:
    """Returns the start of a draft that answers `message`, such as `/reply t3 @api `.

    If the message began a task, the answer is for the task's `owner`, who does the work.
    """
    if owner and names.key(owner) != names.key(person):
        return f"/reply {message.thread_id} @{owner} "
    is_own = names.key(message.sender) == names.key(person)
    return f"/reply {message.thread_id} @{','.join(message.to) if is_own else message.sender} "


def lead_to_offer(draft: str, agents: Sequence[Agent]) -> str | None:
    """Returns whom to offer a draft that has no recipient: the lead, or else the only agent."""
    if not draft.strip() or draft.lstrip().startswith(("@", "/")):
        return None
    peers = [agent for agent in agents if not agent.is_operator]
    named = [agent for agent in peers if names.key(agent.name) == _LEAD]
    found = named or [agent for agent in peers if names.key(agent.role or "") == _LEAD] or peers
    return found[0].name if len(found) == 1 else None


def complete(before_cursor: str, agents: Sequence[Agent]) -> Completion:
    """Returns the commands or recipients that could complete the word before the cursor.

    An @ in the body is ordinary text, and is not completed.
    """
    if len(before_cursor) > _LONGEST_ADDRESS:
        return Completion("", [])
    if re.fullmatch(r"/\w*", before_cursor):
        return Completion(before_cursor, [c for c in USAGE if c.startswith(before_cursor)])
    if found := re.fullmatch(r"/task +(\w*)", before_cursor):
        return Completion(found[1], [v for v in task_drafts.VERBS if v.startswith(found[1])])
    start = max(map(before_cursor.rfind, " @,")) + 1
    lead, typed = re.sub(r"[^ @]*,$", "", before_cursor[:start]), before_cursor[start:]
    if not _BEFORE_A_NAME.fullmatch(lead):
        return Completion("", [])
    verb = lead.partition(" ")[0]
    words = [a.name for a in agents if not a.is_operator and _can_be_named_by(verb, a)]
    if verb not in ("/mute", "/unmute", "/retire"):
        words += [names.EVERYONE, *_group_addresses("skill", (s for a in agents for s in a.skills))]
        words += _group_addresses("role", (agent.role for agent in agents if agent.role))
    key = typed.casefold()
    matching = [w for w in words if w.casefold().startswith((key, f"skill:{key}", f"role:{key}"))]
    return Completion(typed, matching)


def _addressed_command(verb: str, to: list[str], body: str) -> Command:
    if verb == "stop":
        return StopCommand(to, body.strip() or None)
    if verb == "resume":
        return ResumeCommand(to, body.strip() or None)
    return SendCommand(to, body, ask=verb == "ask", now=verb == "now")


def _mute_command(found: re.Match[str], agents: Sequence[Agent]) -> MuteCommand:
    """Returns the mute. A word such as `t3` means a thread, unless an agent has that name."""
    what = found["what"]
    minutes = 0 if found["un"] else int(found["minutes"] or MUTE_MINUTES)
    if _THREAD.fullmatch(what) and all(names.key(agent.name) != what for agent in agents):
        return MuteCommand(None, what, found["agent"], minutes)
    return MuteCommand(what, None, found["agent"], minutes)


def _why_not_a_command(text: str) -> str:
    if not text.startswith("/"):
        return "Not sent: there is no recipient. Start with @name, or @all for everyone."
    command = text.split(maxsplit=1)[0]
    if command in USAGE:
        return f"Write it as {USAGE[command]}."
    return f"There is no command {one_line(command, 30)}. Use {', '.join(USAGE)}."


def _can_be_named_by(verb: str, agent: Agent) -> bool:
    return {"/resume": can_resume(agent), "/retire": not agent.online}.get(verb, True)


def _group_addresses(kind: str, tags: Iterable[str]) -> list[str]:
    """Returns an address such as `skill:sql` for each tag that can be typed as one word."""
    return [f"{kind}:{t}" for t in sorted(set(tags)) if t.isprintable() and not {" ", ","} & set(t)]


def _recipients(to: str) -> list[str]:
    return [word.removeprefix("@").rstrip(",:") for word in to.split()]
