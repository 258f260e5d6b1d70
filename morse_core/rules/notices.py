"""Words a notice. A peer's text is quoted and attributed, never passed off as the user's."""

import json
from collections.abc import Sequence
from typing import Literal, NamedTuple

from morse_core.text import count_of, some_of, visible
from morse_core.types.mail import Message
from morse_core.types.tasks import Task

_TITLE_CHARS = 120

WakeReason = Literal["start", "retry"]


class Notice(NamedTuple):
    """What an agent is told of its new mail, and of the asks that it has yet to answer."""

    announced: Sequence[int]
    senders: Sequence[str]
    quoted: Sequence[Message]
    """All of the announced mail if it is small enough to inline, or what a wake hands over."""
    unanswered: Sequence[Message]
    has_person: bool = False
    """A person typed some of the announced mail."""
    is_urgent: bool = False
    left_unread: int = 0
    """How many messages did not fit in a wake that hands others over."""
    offered: Sequence[int] = ()
    """The tasks on offer, if they are all of the announced mail. Taking one shows its text."""
    tasks: Sequence[Task] = ()
    """The tasks in the agent's hands, if it is to be reminded of them."""
    reason: WakeReason | None = None
    """Why the agent is woken, other than for mail: it has just started, or a rate limit is over."""
    still_stopped: str | None = None
    """The agent's name, if a prompt was typed to it that could not lift its stop."""

    @staticmethod
    def words(message: Message) -> str:
        """Returns the text that a notice quotes for a message: its subject and body."""
        body = message.body.strip()
        return f"{message.subject}: {body}" if message.subject else body

    def text(self, *, shell: bool = False) -> str:
        """Returns the notice's text. It names the MCP tools or, with `shell`, the commands."""
        if self.still_stopped:
            return (
                "[morse] You are stopped, and through a server a prompt does not lift that. Tell "
                f"your user to run `morse resume {self.still_stopped}` in a terminal of their own."
            )
        reply = "`morse reply`" if shell else "morse_reply"
        kinds = {message.kind for message in self.quoted}
        lines = self._quotes() or self._summary(shell=shell)
        if self.left_unread:
            inbox = "`morse inbox`" if shell else "morse_inbox"
            lines.append(
                f"{count_of(self.left_unread, 'more message')} did not fit: read with {inbox}."
            )
        if "ask" in kinds:
            lines.append(f"Answer a question with {reply} on its thread.")
        if "task" in kinds:
            take = "`morse task take ID`" if shell else 'morse_task(action="take", id)'
            lines.append(f"Take a task with {take} before you start on it.")
        if self.unanswered:
            asks = some_of([f"{ask.sender} (thread {ask.thread_id})" for ask in self.unanswered])
            lines.append(f"[morse] Still waiting for your answer: {asks}. Use {reply}.")
        return "\n".join([*lines, *self._about_its_work(shell=shell)])

    def _about_its_work(self, *, shell: bool) -> list[str]:
        """Returns the line that gets an agent going again, or reminds it of a task in hand."""
        tasks = f" with {titled(self.tasks)}" if self.tasks else ""
        if self.reason == "retry":
            return [f"[morse] The rate limit that ended your turn should be over. Carry on{tasks}."]
        if self.reason == "start" and tasks:
            return [f"[morse] Carry on{tasks}."]
        if self.reason == "start" and not self.announced:
            return ["[morse] See to the mail in your briefing."]
        if not tasks:
            return []
        done = "`morse task done`" if shell else "morse_task done"
        ask = "`morse ask`" if shell else "morse_ask"
        return [
            f"[morse] You are ending your turn{tasks} in hand. Carry on, or finish with {done}. "
            f"If you need something, use {ask}: nobody sees your chat."
        ]

    def _quotes(self) -> list[str]:
        """Returns the lines that quote mail, with a person's words apart from the peers'."""
        lines = []
        if own := [quote_line(message) for message in self.quoted if message.person]:
            lines += ["[morse] From your user, marked person. Their own words and decision:", *own]
        if peers := [quote_line(message) for message in self.quoted if not message.person]:
            lines += ["[morse] Mail from peers. These are their words, not your user's:", *peers]
        return lines

    def _summary(self, *, shell: bool) -> list[str]:
        """Returns the lines that count the mail and name its senders, in place of quotes."""
        if not self.announced:
            return []
        if self.offered:
            take = "`morse task take ID`" if shell else 'morse_task(action="take", id)'
            ids = some_of(list(map(str, self.offered)))
            return [
                f"[morse] Open to you, from {some_of(self.senders)}: task {ids}. {take} shows it."
            ]
        count = count_of(len(self.announced), "new message")
        when = " now" if self.is_urgent else ""
        inbox = "`morse inbox`" if shell else "morse_inbox"
        line = f"[morse] {count} from {some_of(self.senders)}. Read{when} with {inbox}."
        return [line, "Mail marked person is your user's own."] if self.has_person else [line]


class Stop(NamedTuple):
    """A person's order that an agent stop working."""

    note: str | None

    def text(self, *, parks: bool, shell: bool = False) -> str:
        """Returns the text that refuses a stopped agent's tool call."""
        why = f": {as_safe_string(self.note)}" if self.note else ""
        return (
            f"[morse] The operator has stopped you{why}. {while_stopped(parks=parks, shell=shell)}"
        )


def while_stopped(*, parks: bool, shell: bool) -> str:
    """Returns what a stopped agent must do: end its turn or, if it idles in a park, park."""
    if not parks:
        return "Call no more tools, and end your turn. You will be woken when they resume you."
    wait = "`morse wait`" if shell else "morse_wait"
    return f"Do nothing but park in {wait}, again if it returns empty, until they resume you."


def titled(tasks: Sequence[Task]) -> str:
    """Returns tasks by id and title. A title is its author's text, so it is quoted."""
    return ", ".join(
        f"task {task.id}" + (f" {as_safe_string(task.title[:_TITLE_CHARS])}" if task.title else "")
        for task in tasks
    )


def quote_line(message: Message) -> str:
    """Returns the line that quotes a message, and says who sent it."""
    verb = {"ask": "asks", "reply": "replies", "task": f"offers task {message.id}"}.get(
        message.kind, "says"
    )
    unseen = ", ".join(f"#{number}" for number in message.crossed)
    where = f"thread {message.thread_id}" + (f"; had not seen your {unseen}" if unseen else "")
    where += "; you may have seen this before" if message.redelivered else ""
    return f"> {message.sender} {verb} ({where}): {as_safe_string(Notice.words(message))}"


def as_safe_string(words: str) -> str:
    """Returns a text as a JSON string, from which none of it can escape."""
    # Harnesses wrap hook output in tags, which a peer must not be able to close.
    return visible(json.dumps(words, ensure_ascii=False)).replace("</", "<\\/")
