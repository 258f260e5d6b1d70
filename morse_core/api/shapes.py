"""Turns values into the dictionaries that tools and `--json` return, with no empty keys."""

import dataclasses
import json
import re
import time
from collections.abc import Iterable, Sequence
from typing import Any

from morse_core import lazy, limits, names
from morse_core.api.member import Member
from morse_core.config.settings import Format
from morse_core.rules import attention, stalls
from morse_core.rules.paging import NAMES_SHOWN
from morse_core.system.clock import age_of
from morse_core.text import ACTIVE_CHARACTER, one_line, storable, visible
from morse_core.types.agents import Agent, Usage
from morse_core.types.code import Changes, Landing, Review
from morse_core.types.mail import Answer, Counters, Message, Mute, Receipt, Sent, Wake
from morse_core.types.tasks import Finished, Task

Shape = dict[str, Any]

_CONFLICTS_SHOWN = 50
_NOTES_CHARS = 2500
"""How much the notes of the tasks that a task builds on may take together."""


def encode(shape: Shape, format: Format) -> str:
    """Returns a result as JSON or TOON, with control characters escaped."""
    if format == "json":
        return visible(json.dumps(shape, ensure_ascii=False, separators=(",", ":")))
    text = lazy.toon_format.encode(shape)
    if not re.search(ACTIVE_CHARACTER, text):
        return text
    # An escape is read back only between quotes, which a NUL makes the encoder add.
    plain = json.dumps(shape, ensure_ascii=False)
    text = lazy.toon_format.encode(json.loads(re.sub(ACTIVE_CHARACTER, r"\\u0000\g<0>", plain)))
    return visible(re.sub(rf"\\u0000(?={ACTIVE_CHARACTER})", "", text))


def logged(message: Message, *, whole: bool = False) -> Shape:
    """Returns a message as a history or a thread lists it, with its recipients and time."""
    to = None if message.kind == "broadcast" else _recipients(message, whole=whole)
    return _message(message, to=to, at=timestamp(message.at))


def received(message: Message) -> Shape:
    """Returns a message for its reader: with recipients only if several, and a time only if old."""
    is_old = age_of(message.at) > attention.WINDOW
    to = _recipients(message) if len(message.to) > 1 else None
    return _message(message, to=to, at=timestamp(message.at) if is_old else None)


def mail(messages: Iterable[Message]) -> list[Shape]:
    return [received(message) for message in messages]


def registered(
    you: str, room: str, roster: list[Shape], waiting: Iterable[Message], *, asked_for: str | None
) -> Shape:
    ignored = asked_for is not None and names.key(asked_for) != names.key(you)
    notice = ignored and f"Your name is fixed as {you}; the name you gave was ignored."
    return {"you": you, "room": room, "roster": roster, "messages": mail(waiting)} | said(
        notice=notice
    )


def standing(me: Member) -> Shape:
    """Returns the keys that any of an agent's results may carry.

    Call it once for each result, since a loop is reported only once.
    """
    other = me.take_loop()
    loop = other and (
        f"You and {other} have asked each other {stalls.LOOP_ASKS} questions in five minutes. "
        "Settle it in one message, or ask the operator."
    )
    return said(unread=me.unread, stopped=me.stopped, loop=loop)


def status(own: str, others: Iterable[Agent], unread_from: Sequence[str] = ()) -> Shape:
    return {
        "status": own.strip().lower(),
        "still_working": [other.name for other in others],
    } | said(unread_from=list(unread_from[:NAMES_SHOWN]))


def wake(ended: Wake) -> Shape:
    return {"messages": mail(ended.inbox)} | said(converged=ended.converged)


def sent(filed: Sent) -> Shape:
    return {"sent": {"id": filed.id, "thread_id": filed.thread_id}} | said(
        crossed=list(filed.crossed), warning=filed.warning
    )


def answer(ended: Answer) -> Shape:
    reply = ended.reply and received(ended.reply)
    if reply:
        del reply["thread_id"], reply["kind"]
    return {"outcome": ended.outcome, "thread_id": ended.thread_id} | said(
        reply=reply,
        inbox=mail(ended.inbox),
        receipt=ended.receipt,
        presence=ended.presence,
        crossed=list(ended.crossed),
    )


def agent(entry: Agent, *, presence: bool = True) -> Shape:
    return {"name": entry.name, "status": entry.status, "online": entry.online} | said(
        presence=presence and entry.presence,
        activity=presence and not entry.is_operator and entry.activity,
        waiting_on=presence and list(entry.waiting_on[:NAMES_SHOWN]),
        role=entry.role,
        expertise=entry.description,
        skills=list(entry.skills),
        note=note(entry),
        stop=entry.stop,
        tasks=list(entry.tasks[:NAMES_SHOWN]),
        branch=presence and entry.branch,
        worktree=presence and entry.worktree,
        started_by=entry.started_by,
    )


def usage(used: Usage | None) -> Shape:
    """Returns the figures that a harness has told, which may be none."""
    return {
        name: figure for name, figure in (used or Usage())._asdict().items() if figure is not None
    }


def task(one: Task) -> Shape:
    return {
        "id": one.id,
        "thread_id": one.thread_id,
        "title": one.title,
        "state": one.state,
    } | said(
        owner=one.owner,
        to=one.state in ("waiting", "open") and list(one.to[:NAMES_SHOWN]),
        after=list(one.after),
        paths=list(one.paths),
        note=one.note,
        body=one.body,
        branch=one.branch,
        commit=one.commit,
        landed=one.landed,
    )


def taken(one: Task) -> Shape:
    """Returns the result of `take`, less its hint."""
    listed = one.builds_on[: limits.TASK_BLOCKERS]
    note_chars = _NOTES_CHARS // max(1, len(listed))
    before = [
        {"id": t.id} | said(note=t.note and one_line(t.note, note_chars), commit=t.commit)
        for t in listed
    ]
    conflicts = [storable(path) for path in one.conflicts[:_CONFLICTS_SHOWN]]
    merged = list(one.merged[:NAMES_SHOWN])
    return {"task": task(one)} | said(builds_on=before, merged=merged, conflicts=conflicts)


def changes(own: Changes) -> Shape:
    return {
        "agent": own.agent,
        "branch": own.branch,
        "base": own.base,
        "commits": own.commits,
        "uncommitted": own.uncommitted,
        "added": own.added,
        "removed": own.removed,
        "files": list(own.files),
        "conflicts": [
            {"with": name, "files": list(files)} for name, files in own.conflicts.items()
        ],
    }


def review(found: Review) -> Shape:
    files = [
        {"path": file.path, "status": file.status, "added": file.added, "removed": file.removed}
        | said(old_path=file.status == "renamed" and file.old_path, binary=file.is_binary)
        | {"patch": file.text}
        for file in found.files
    ]
    return {"agent": found.agent, "base": found.base, "files": files} | said(
        task=found.task_id,
        commit=found.commit,
        comes_along=[task.id for task in found.comes_along],
        conflicts=list(found.conflicts or ()),
    )


def landing(result: Landing) -> Shape:
    return said(
        task=result.task_id,
        agent=result.agent,
        outcome=result.outcome,
        commit=result.commit,
        text=result.text,
    )


def finished(ended: Finished) -> Shape:
    return {"task": task(ended.task)} | said(next=ended.next and task(ended.next))


def note(entry: Agent) -> str | None:
    """Returns an agent's note or, while it is parked on an ask, whom it awaits."""
    return f"waiting on {', '.join(entry.awaiting[:NAMES_SHOWN])}" if entry.awaiting else entry.note


def receipts(found: Iterable[Receipt]) -> list[Shape]:
    return [
        {"id": one.id, "to": one.to, "state": one.state} | said(inlined=one.inlined, held=one.held)
        for one in found
    ]


def muted(mutes: Sequence[Mute]) -> Shape:
    return {
        "muted": [
            said(sender=mute.sender, thread_id=mute.thread_id) | {"minutes": round(mute.minutes, 2)}
            for mute in mutes
        ]
    }


def counters(totals: Counters) -> Shape:
    shape = dataclasses.asdict(totals)
    for own in shape["agents"].values():
        del own["agents"]
    return shape


def timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


def said(**values: object) -> Shape:
    """Returns the given keys, less those whose values are empty."""
    return {key: value for key, value in values.items() if value}


def _message(message: Message, *, to: list[str] | None, at: str | None) -> Shape:
    return {
        "id": message.id,
        "thread_id": message.thread_id,
        "from": message.sender,
        "kind": message.kind,
        "body": message.body,
    } | said(
        person=message.person,
        crossed=list(message.crossed),
        to=to,
        subject=message.subject,
        at=at,
        repeats=message.repeats > 1 and message.repeats,
        inlined=message.inlined,
        redelivered=message.redelivered,
        cut=message.cut,
    )


def _recipients(message: Message, *, whole: bool = False) -> list[str]:
    more = 0 if whole else len(message.to) - NAMES_SHOWN
    return [*message.to[:NAMES_SHOWN], f"+{more}"] if more > 0 else list(message.to)
