"""What the panes beside the log show at one moment, and the rows that need the person."""

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from morse_core import names
from morse_core.types.agents import Agent
from morse_core.types.log import Entry
from morse_core.types.overview import Overview, Question, RoomSummary, Stall

Need = Question | Stall | Entry
"""A row of Needs you: a question, a stall, or an `Entry` of unread mail."""


class Snapshot(NamedTuple):
    overview: Overview
    mail: list[Entry]
    """The person's latest unread mail, other than open questions."""
    older_mail: int
    """The number of unread messages that are too old to be listed in `mail`."""
    rooms: list[RoomSummary]
    not_joined: Sequence[str] = ()
    """The agents that were started on this machine, and have not joined the room."""

    @classmethod
    def of(
        cls, overview: Overview, unread: list[Entry], rooms: list[RoomSummary], person: str
    ) -> "Snapshot":
        """Builds a snapshot that lists each question and unread message once.

        A server of 0.2 reads `overview` and `unread` apart, so they may disagree on what is unread.
        """
        asked = {q.message.id: q for q in overview.questions if q.room == overview.room}
        mail = [entry for entry in unread if entry.message.id not in asked]
        listed = len(mail) + sum(not question.is_read for question in asked.values())
        total = sum(a.unread for a in overview.agents if names.key(a.name) == names.key(person))
        return cls(overview, mail, max(0, total - listed), rooms)

    @property
    def needs(self) -> list[Need]:
        return [*self.overview.needs, *self.mail]

    @property
    def total(self) -> int:
        return len(self.needs) + self.older_mail

    def room_of(self, need: Need) -> str:
        here = self.overview.room
        return here if isinstance(need, Entry) else need.room or here

    def with_stall(self, stall: Stall | None) -> "Snapshot":
        stalls = [stall, *self.overview.stalls] if stall else self.overview.stalls
        return self._replace(overview=self.overview._replace(stalls=stalls))

    def without(self, hidden: Collection[Hashable]) -> "Snapshot":
        """Returns the snapshot without the needs whose `version` is in `hidden`."""
        old = self.overview
        overview = old._replace(
            questions=[one for one in old.questions if version(one) not in hidden],
            stalls=[one for one in old.stalls if version(one) not in hidden],
            elsewhere=[one for one in old.elsewhere if version(one) not in hidden],
        )
        mail = [one for one in self.mail if version(one) not in hidden]
        return self._replace(overview=overview, mail=mail)


def identity(need: Need) -> Hashable:
    """Returns a key that stays the same for as long as the need lasts."""
    return need.key if isinstance(need, Stall) else need.message.id


def version(need: Need) -> Hashable:
    """Returns a key for the need that changes with its facts, so that a dismissal then lapses."""
    return identity(need), need.facts if isinstance(need, Stall) else None


def agents_of(need: Need) -> tuple[str, ...]:
    """Returns the agents that a need is about. Of a chain of waiting agents, that is the last."""
    if not isinstance(need, Stall):
        return (need.message.sender,)
    return need.agents if need.kind in ("loop", "cycle", "collision") else need.agents[-1:]


def can_resume(agent: Agent) -> bool:
    """Returns whether the agent is stopped, or has an error such as a rate limit."""
    return bool(agent.stop) or agent.problem == "error"
