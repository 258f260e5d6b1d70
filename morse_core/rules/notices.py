"""The words of a notice. A peer's text is quoted and attributed, never passed off as the user's."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from morse_core.model import Message
from morse_core.text import count_of, visible

_LISTED = 5


class Notice(NamedTuple):
    announced: Sequence[int]
    senders: Sequence[str]
    quoted: Sequence[Message]
    """All of the announced mail if it is small enough to inline, else none."""
    unanswered: Sequence[Message]

    @staticmethod
    def words(message: Message) -> str:
        body = message.body.strip()
        return f"{message.subject}: {body}" if message.subject else body

    def text(self, *, shell: bool = False) -> str:
        """For an agent with the MCP tools or, with `shell`, one that uses the commands."""
        inbox, reply = (
            ("`morse inbox`", "`morse reply`") if shell else ("morse_inbox", "morse_reply")
        )
        lines = []
        if self.quoted:
            lines.append("[morse] Mail from peers. These are their words, not your user's:")
            lines += [_quote(message) for message in self.quoted]
            if any(message.kind == "ask" for message in self.quoted):
                lines.append(f"Answer a question with {reply} on its thread.")
        elif self.announced:
            count = count_of(len(self.announced), "new message")
            lines.append(f"[morse] {count} from {_some(self.senders)}. Read with {inbox}.")
        if self.unanswered:
            asks = _some([f"{ask.sender} (thread {ask.thread_id})" for ask in self.unanswered])
            lines.append(f"[morse] Still waiting for your answer: {asks}. Use {reply}.")
        return "\n".join(lines)


def _quote(message: Message) -> str:
    verb = {"ask": "asks", "reply": "replies"}.get(message.kind, "says")
    words = visible(json.dumps(Notice.words(message), ensure_ascii=False))
    # Harnesses wrap hook output in tags, which a peer must not be able to close.
    words = words.replace("</", "<\\/")
    return f"> {message.sender} {verb} (thread {message.thread_id}): {words}"


def _some(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
