"""Says what each thing on the main screen means, from the top of the screen down."""

from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from morse_core.types.agents import Activity
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import agent_marks, marks, task_marks
from morse_tui.dashboard.widgets.cells import Line, fit, wrap
from morse_tui.formatting import ACTIVITY_MARKS

Meaning = tuple[str, Style, str]
"""A thing as the screen shows it, its style, and what it means."""

_SAMPLE_WIDTH = 18
_EXAMPLES = {"working": "working 5m", "waiting": "waiting on db"}
_STATES: dict[Activity, str] = {
    "working": "It is in a turn, and has been for this long.",
    "waiting": "It waits for that agent's answer, or for its task to end.",
    "idle": "It is between turns, and will hear new mail.",
    "stuck": "It needs you. The reason follows.",
    "stopped": "You stopped it. u lets it go on.",
    "crashed": "Its program ended without warning. R restarts it.",
    "offline": "It has left. Its mail is kept.",
}


def lines(width: int, colors: ColorScheme) -> list[Line]:
    sections = {
        "The top line: how the room stands": _header(colors),
        "Agents: a row each. Press a, then Enter for details": _agents(colors),
        "Needs you: what waits on you. Press n, then Enter": _needs(colors),
        "Log: every message, and how far it has got": _log(colors),
        "Counters: press s for all of them": _counters(colors),
    }
    rows: list[Line] = []
    for heading, meanings in sections.items():
        rows.append([Segment(heading, colors.strong)])
        for sample, style, meaning in meanings:
            first, *rest = wrap(Text(meaning, colors.text), width - _SAMPLE_WIDTH)
            rows.append([*fit([Segment(sample, style)], _SAMPLE_WIDTH), *first])
            rows += ([Segment(" " * _SAMPLE_WIDTH), *row] for row in rest)
        rows.append([])
    return rows


def _header(colors: ColorScheme) -> list[Meaning]:
    return [
        (f"{marks.STALL_MARK} 2 need you", colors.warn, "Two things wait on you, under Needs you."),
        ("all is well", colors.good, "Nothing needs you."),
        ("✓ converged", colors.good, "Every agent has finished, and nothing needs you."),
    ]


def _agents(colors: ColorScheme) -> list[Meaning]:
    states = (
        (
            f"{ACTIVITY_MARKS[state]} {_EXAMPLES.get(state, state)}",
            agent_marks.style(state, colors),
            meaning,
        )
        for state, meaning in _STATES.items()
    )
    return [
        *states,
        ("task", colors.soft, "The task that it has taken, and its own note."),
        ("changes", colors.soft, "Lines added and removed that you have yet to merge."),
        ("context", colors.soft, "How full its model's context is: a share, or else tokens."),
        ("tokens", colors.soft, "All that it has used. Blank if that is not known."),
        ("notices", colors.soft, "How often it was told of mail this minute, if near six."),
        (f"{task_marks.OVERLAP_MARK} overlap", colors.soft, "Two agents changed the same file."),
        (task_marks.CONFLICT_MARK, colors.bad, "Its changes would conflict when they are merged."),
    ]


def _needs(colors: ColorScheme) -> list[Meaning]:
    return [
        (marks.KIND_MARKS["ask"], colors.warn, "A question for you. r answers it."),
        (marks.STALL_MARK, colors.warn, "Something is stuck. z dismisses the row."),
        (
            task_marks.REVIEW_MARK,
            colors.accent,
            "Finished work. V shows it, for you to land (merge).",
        ),
        ("•", colors.accent, "Mail for you that you have not read."),
    ]


def _log(colors: ColorScheme) -> list[Meaning]:
    def receipt(state: str, style: Style, meaning: str, words: str = "") -> Meaning:
        return f"{marks.RECEIPT_MARKS[state]} {words or state}", style, meaning

    def flag(name: str, style: Style, meaning: str) -> Meaning:
        return f"{marks.FLAG_MARKS[name]} {name}", style, meaning

    kinds = " ".join(marks.KIND_MARKS[kind] for kind in ("ask", "reply", "broadcast", "system"))
    states = ", ".join(f"{mark} {state}" for state, mark in task_marks.STATE_MARKS.items())
    return [
        ("web → api", colors.soft, "Who wrote to whom."),
        (marks.PERSON_MARK, colors.warn, "A person typed it."),
        (kinds, colors.accent, "A question, a reply, mail to all, news of the room."),
        (f"{marks.KIND_MARKS['task']} 12", colors.code, f"A task: {states}."),
        ("×88", colors.warn, "That many copies in a row."),
        receipt("delivered", colors.soft, "It is in the reader's inbox, unread."),
        receipt("held", colors.warn, "It is in the inbox, but the reader has not been told."),
        receipt("shown", colors.soft, "It was short, so the reader's notice quoted it whole."),
        receipt("read", colors.accent, "The reader has read it."),
        receipt("partly", colors.soft, "Three of its five readers have.", "read 3/5"),
        receipt("replied", colors.good, "It has been answered."),
        flag("now", colors.bad, "It was sent to cut in during the reader's turn."),
        flag("crossed", colors.warn, "Its sender had not yet seen the reader's last mail."),
        ("live", colors.faint, "The log follows new mail. End returns to that."),
    ]


def _counters(colors: ColorScheme) -> list[Meaning]:
    return [
        (
            "kept quiet",
            colors.soft,
            "An agent is told of mail by a notice, at most six times a minute. This much mail "
            "had no notice of its own, for the reasons listed. None of it is lost.",
        )
    ]
