"""An agent's page: all that is known of it, shown above its mail, the most pressing first."""

from pathlib import PurePath

from rich.segment import Segment

from morse_core.text import count_of
from morse_core.types.agents import Agent
from morse_core.types.mail import Mute
from morse_core.types.overview import Overview
from morse_tui import formatting, roster_text
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import agent_marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, as_text, at_most, fit, inert_line, joined, wrap

_OVERLAPS_SHOWN = 2
_FOLDERS_SHOWN = 3
_LABEL_WIDTH = len("last said  ")
_MOST_ROWS = {"state": 3, "last said": 8, "usage": 2, "about": 2}
"""The facts that may wrap, and onto how many rows. Any other has one row."""
_DOT = " · "


def lines(
    agent: Agent, mutes: list[Mute], overview: Overview, width: int, colors: ColorScheme
) -> list[Line]:
    """Returns a labelled row or more for each fact. A fact that is not known has none."""

    def plain(*parts: str | None) -> Line:
        words = _DOT.join(inert_line(part) for part in parts if part)
        return [Segment(words, colors.text)] if words else []

    task = [Segment(task_marks.numbers(agent.tasks), colors.code)] if agent.tasks else []
    overlaps = [u for u in overview.overlaps if any(e.agent == agent.name for e in u.edits)]
    notices, seen = roster_text.notices_near_ceiling(agent), overview.now - agent.seen_at
    facts = [
        ("state", _state(agent, colors)),
        ("task" if task else "note", joined([task, plain(agent.note)], Segment(" "))),
        ("last said", plain(agent.last_words and f"“{' '.join(agent.last_words.split())}”")),
        ("usage", plain(formatting.tokens_used(agent.usage), _context(agent))),
        ("changes", _changes(agent, colors)),
        *(
            ("overlap", task_marks.overlap(use, overview.agents, colors))
            for use in overlaps[:_OVERLAPS_SHOWN]
        ),
        (
            "mail",
            plain(
                f"{agent.unread:,} unread" if agent.unread else "all read",
                notices and f"{notices} notices this minute",
                f"seen {formatting.ago(seen)} ago" if seen >= 60 else None,
            ),
        ),
        ("mutes", plain(", ".join(map(_mute, mutes)))),
        ("branch", plain(agent.branch, _folder(agent.worktree))),
        ("role", plain(agent.role, ", ".join(agent.skills))),
        ("runs in", plain(agent.harness, agent.started_by and f"started by {agent.started_by}")),
        ("about", plain(agent.description)),
    ]
    return [row for label, words in facts if words for row in _rows(label, words, width, colors)]


def _rows(label: str, words: Line, width: int, colors: ColorScheme) -> list[Line]:
    rows = at_most(wrap(as_text(words), width - _LABEL_WIDTH), _MOST_ROWS.get(label, 1))
    return [
        [*fit([] if number else [Segment(label, colors.faint)], _LABEL_WIDTH), *row]
        for number, row in enumerate(rows)
    ]


def _state(agent: Agent, colors: ColorScheme) -> Line:
    state = [agent_marks.mark(agent, colors), *agent_marks.state(agent, colors)]
    if agent.reason and not agent.online and agent.activity != "stopped":
        state.append(Segment(_DOT + inert_line(formatting.state_reason(agent)), colors.text))
    return state


def _folder(path: str | None) -> str | None:
    """Returns the end of a worktree's path, which tells worktrees apart."""
    parts = PurePath(path or "").parts
    return f"…/{'/'.join(parts[-_FOLDERS_SHOWN:])}" if len(parts) > _FOLDERS_SHOWN + 1 else path


def _context(agent: Agent) -> str:
    if not (used := formatting.context_used(agent.usage)):
        return ""
    window = agent.usage and agent.usage.window
    return f"context {used} of {formatting.short_count(window)}" if window else f"context {used}"


def _changes(agent: Agent, colors: ColorScheme) -> Line:
    if not (own := agent.changes) or not own.file_count:
        return []
    words = f" in {count_of(own.file_count, 'file')}, {count_of(own.commits, 'commit')}"
    words += f", {own.uncommitted:,} uncommitted" if own.uncommitted else ""
    conflicts = f"  conflicts with {', '.join(own.conflicts)}" if own.conflicts else ""
    return [
        Segment(formatting.changed_lines(own) + words, colors.text),
        Segment(inert_line(conflicts), colors.bad),
    ]


def _mute(mute: Mute) -> str:
    what = " on ".join(filter(None, (mute.sender, mute.thread_id)))
    return f"{what} ({max(1, round(mute.minutes)):,} min)"
