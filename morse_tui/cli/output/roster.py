"""The roster as a table with one row for each agent, for `status` and `roster`."""

from collections.abc import Iterator, Sequence

from morse_core import Agent, Counters
from morse_core.system.clock import age_of
from morse_tui import formatting, roster_text
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Span, Table


def brief(agents: Sequence[Agent], room: str) -> Block:
    """Returns each agent's cells, and what there is to say of its state."""
    rows = [[*_cells(agent), " · ".join(_notes(agent))] for agent in agents]
    table = Table((*roster_text.Cells._fields, "note"), rows, cuts_last_column=True)
    return table if agents else _nobody(room)


def with_profiles(agents: Sequence[Agent], room: str, *, whole: bool) -> Block:
    """Returns each agent's cells, and who it is. With `whole`, a long row wraps and is not cut."""
    rows = [
        [
            *_cells(agent),
            str(agent.unread or ""),
            (formatting.ago(age_of(agent.seen_at)), "dim"),
            " · ".join([*_notes(agent), *_profile(agent)]),
        ]
        for agent in agents
    ]
    headings = (*roster_text.Cells._fields, "unread", "seen", "about")
    return Table(headings, rows, cuts_last_column=not whole) if agents else _nobody(room)


def quiet_mail(counters: Counters) -> Iterator[Block]:
    """Yields a line on the mail that interrupted nobody, once there has been any mail."""
    if counters.deliveries:
        reasons = ", ".join(roster_text.quiet_reasons(counters))
        total = f"Mail: {roster_text.kept_quiet(counters)}"
        yield display.note(f"{total} ({reasons})." if reasons else f"{total}.")


def _nobody(room: str) -> Block:
    return display.note(f"Nobody has joined {room}. Start the agents with `morse up`.")


def _cells(agent: Agent) -> list[Span]:
    name, state, *figures = roster_text.cells(agent)
    if agent.is_operator:
        return [display.name(name), (state, "dim"), *figures]
    marked = f"{formatting.ACTIVITY_MARKS[agent.activity]} {state}"
    return [display.name(name), (marked, display.style_of(agent.activity)), *figures]


def _notes(agent: Agent) -> list[str]:
    """Returns why an agent is in its state, and its own note unless the reason quotes that."""
    reason = formatting.state_reason(agent)
    own_note = agent.note if agent.note and agent.note not in reason else None
    return [note for note in (reason, own_note) if note]


def _profile(agent: Agent) -> list[str]:
    place = [
        agent.branch and f"on {agent.branch}",
        agent.worktree and f"in {display.folder(agent.worktree)}",
    ]
    parts = [
        agent.role or agent.description,
        f"[{', '.join(agent.skills)}]" if agent.skills else None,
        agent.harness,
        agent.started_by and f"started by {agent.started_by}",
        " ".join(filter(None, place)),
        formatting.tokens_used(agent.usage),
    ]
    return [part for part in parts if part]
