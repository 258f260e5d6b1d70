"""Advice added to tool results. Each hint is given once, but an open ask is always explained."""

from collections.abc import Sequence

from morse_core.model import Answer, Message


class Hints:
    def __init__(self, *, is_woken: bool) -> None:
        self._is_woken = is_woken
        self._given: set[str] = set()
        self._had_work = False

    def mail(self, messages: Sequence[Message]) -> list[str]:
        self._had_work |= bool(messages)
        hints = []
        if any(message.kind == "ask" for message in messages):
            hints += self._once("Answer an ask with morse_reply(thread_id).")
        if any(message.redelivered for message in messages):
            hints += self._once("You may have seen redelivered mail before: don't act twice.")
        return hints + self.cut(messages)

    def cut(self, messages: Sequence[Message], offset: int = 0) -> list[str]:
        return [
            f'Read on with morse_thread(thread_id="{m.thread_id}", message_id={m.id}, '
            f"offset={offset + len(m.body)})."
            for m in messages
            if m.cut
        ]

    def answer(self, ended: Answer) -> list[str]:
        hints = self.mail([*filter(None, [ended.reply]), *ended.inbox])
        resume = f'morse_wait(thread_id="{ended.thread_id}")'
        if ended.reply:
            return hints
        if ended.receipt == "replied":
            return [*hints, f"Answered earlier: see morse_thread. To hear more, {resume}."]
        first = "handle inbox, then " if ended.inbox else ""
        return [*hints, f"Still open: {first}resume with {resume}."]

    def empty_wait(self) -> list[str]:
        if self._is_woken:
            return self._once("No need to park: morse wakes you when mail comes.")
        return self._once("Nothing yet. Call morse_wait again, or you will not hear mail.")

    def status(self, status: str, *, others_working: bool) -> list[str]:
        self._had_work |= status in ("working", "blocked")
        if status != "done" or self._is_woken:
            return []
        if others_working:
            return self._once("Others may still need you: keep parking in morse_wait.")
        if not self._had_work:
            return self._once("You have had no work yet: park in morse_wait for it.")
        return self._once("Nobody else is working. You may stop.")

    def _once(self, hint: str) -> list[str]:
        is_new = hint not in self._given
        self._given.add(hint)
        return [hint] if is_new else []
