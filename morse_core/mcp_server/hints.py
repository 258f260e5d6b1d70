"""Advice for the model, added to tool results.

General advice is given once on a connection. Advice on what to do next, such as how to resume an
open ask, is given every time.
"""

from collections.abc import Sequence

from morse_core.rules.notices import while_stopped
from morse_core.text import some_of
from morse_core.types.agents import Agent
from morse_core.types.mail import Answer, Message, Sent, Wake

_DEPARTURES_EXPLAINED = 3


class Hints:
    """Chooses the hints for one connection. Each method serves one kind of result."""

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
        if any(message.inlined for message in messages):
            hints.append("inlined: a notice showed you that before. Don't act on it twice.")
        if any(message.kind == "task" for message in messages):
            hints += self._once('Before you start on a task: morse_task(action="take", id).')
        if any(message.person for message in messages):
            hints += self._once("Mail marked person is your user's own words and decision.")
        if any(message.crossed for message in messages):
            hints += self._once("crossed: the sender had not yet seen those messages of yours.")
        return hints + self.cut(messages)

    def sent(self, filed: Sent) -> list[str]:
        hint = "crossed: they wrote those before this, and you have not read them. See morse_inbox."
        return self._once(hint) if filed.crossed else []

    def stopped(self) -> list[str]:
        return [f"The operator stopped you. {while_stopped(parks=not self._is_woken, shell=False)}"]

    def first_to_arrive(self) -> list[str]:
        return self._once("You are the first here, which is normal. Others will be announced.")

    def departed(self, agents: Sequence[Agent]) -> list[str]:
        """Says why each agent has gone, and what became of its tasks, where that matters."""
        hints = []
        for agent in agents[:_DEPARTURES_EXPLAINED]:
            how = "crashed" if agent.activity == "crashed" else "left"
            if agent.tasks:
                tasks = some_of(list(map(str, agent.tasks)))
                hints.append(
                    f"{agent.name} {how}, and keeps task {tasks} for its return, unless the author "
                    "assigns it anew."
                )
            elif how == "crashed":
                hints.append(f"{agent.name} crashed. Its mail is kept.")
        return hints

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
        if self._is_woken and ended.receipt != "replied":
            return [
                *hints,
                "Still open: do what else you can, then end your turn. The answer wakes you.",
            ]
        if self._is_woken:
            return [*hints, "Answered earlier: see morse_thread."]
        if ended.receipt == "replied":
            return [*hints, f"Answered earlier: see morse_thread. To hear more, {resume}."]
        first = "handle inbox, then " if ended.inbox else ""
        return [*hints, f"Still open: {first}resume with {resume}."]

    def wake(self, ended: Wake) -> list[str]:
        if ended.converged:
            return [*self.mail(ended.inbox), "Everyone is done. You may stop."]
        if ended.inbox:
            return self.mail(ended.inbox)
        if self._is_woken:
            return ["No need to park: end your turn, and morse wakes you when mail comes."]
        return self._once("Nothing yet. Call morse_wait again, or you will not hear mail.")

    def status(self, status: str, *, others_working: bool, has_mail: bool) -> list[str]:
        self._had_work |= status in ("working", "blocked")
        if self._is_woken:  # its mail comes when its turn ends
            return []
        if has_mail:
            return ["Unread mail may change your work: call morse_inbox."]
        if status != "done":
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
