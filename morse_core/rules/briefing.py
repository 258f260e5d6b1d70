"""Words what a new, resumed or compacted conversation is told, so that it need not ask."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from morse_core.rules.notices import Notice, Stop, as_safe_string, titled
from morse_core.text import count_of
from morse_core.types.agents import Agent
from morse_core.types.tasks import Task

Occasion = Literal["new", "resumed", "compacted"]

PEERS_LISTED = 30
TASKS_LISTED = 10
_ABOUT_CHARS = 100


class Briefing(NamedTuple):
    """Who is in the room, and what the agent has in hand."""

    peers: Sequence[Agent]
    more_peers: int
    own_tasks: Sequence[Task]
    written_tasks: Sequence[Task]
    """The unfinished tasks that the agent wrote for others."""
    unread: int
    notice: Notice | None
    """The mail, if it is told of here. Otherwise `unread` only counts it."""
    has_crashed: bool
    """Whether the agent's last process ended in the middle of a turn."""
    stop: Stop | None

    def text(self, *, shell: bool = False, is_woken: bool = False) -> str:
        more = f"; and {self.more_peers:,} more" if self.more_peers else ""
        here = "; ".join(map(_peer, self.peers)) + more if self.peers else "no other agent yet"
        lines = [f"[morse] You have joined. Here: {here}."]
        if self.own_tasks:
            lines.append(f"You have taken: {titled(self.own_tasks)}.")
        if self.written_tasks:
            written = (
                f"{titled([task])} ({task.owner or task.state})" for task in self.written_tasks
            )
            lines.append(f"Unfinished tasks that you wrote: {', '.join(written)}.")
        if self.has_crashed:
            lines.append(
                "Your process crashed in a turn, so your last call may not have run. "
                "Check before you build on it."
            )
        if self.notice:
            lines.append(self.notice.text(shell=shell))
        elif self.unread:
            when = "between turns" if is_woken else "when you next park"
            lines.append(f"{count_of(self.unread, 'unread message')} will come {when}.")
        if self.stop:
            lines.append(self.stop.text(parks=not is_woken, shell=shell))
        return "\n".join(lines)


def _peer(agent: Agent) -> str:
    """Returns a peer's name and what it says of itself, which is quoted like any peer's text."""
    about = "; ".join(filter(None, [agent.role or agent.description, ", ".join(agent.skills)]))
    parts = [
        as_safe_string(about[:_ABOUT_CHARS]) if about else "",
        "" if agent.online else "offline",
    ]
    return agent.name + (f" ({', '.join(filter(None, parts))})" if any(parts) else "")
