"""One message of a thread: its heading, its body, and each recipient's receipt."""

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text

from morse_core.types.log import Entry
from morse_core.types.mail import Message, Receipt
from morse_tui.dashboard.panes.counters import SENTENCES
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets import marks, task_marks
from morse_tui.dashboard.widgets.cells import (
    Line,
    as_text,
    clock_time,
    day,
    fit,
    inert_line,
    joined,
    spread,
    wrap,
)

INDENT = 2


def card(entry: Entry, body: list[Line], width: int, colors: ColorScheme) -> list[Line]:
    message, inner = entry.message, width - INDENT
    subject = (
        wrap(Text(inert_line(message.subject), colors.strong), inner) if message.subject else []
    )
    name_width = min(inner // 4, max((cell_len(one.to) for one in entry.receipts), default=0))
    receipts = [
        line for one in entry.receipts for line in _receipt_lines(one, name_width, inner, colors)
    ]
    facts = task_marks.facts(entry.task, colors) if entry.task else []
    task_lines = [row for line in facts for row in wrap(as_text(line), inner)]
    # A body cannot draw in the margin, so an agent cannot imitate the bar beside a person's words.
    indent = Segment("│ ", colors.warn) if message.person else Segment(" " * INDENT)
    return [
        _heading(message, width, colors),
        *(
            [indent, *line]
            for line in (*subject, *body, *([[]] if len(body) > 1 else []), *task_lines, *receipts)
        ),
    ]


def _heading(message: Message, width: int, colors: ColorScheme) -> Line:
    when = f"#{message.id} · {day(message.at)} {clock_time(message.at, seconds=True)}"
    if width < 100:
        when = f"#{message.id} · {clock_time(message.at, seconds=True)}"
    route = marks.route(message, colors, width // 2) if message.to else []
    lead = marks.person(colors) if message.person else marks.kind(message.kind, colors)
    heading = [lead, *route, Segment(f"  {message.kind}", colors.faint)]
    heading += [Segment(" typed by a person", colors.warn)] if message.person else []
    return spread(heading, [Segment(when, colors.faint)], width)


def _receipt_lines(
    receipt: Receipt, name_width: int, width: int, colors: ColorScheme
) -> list[Line]:
    moments = {
        "delivered": receipt.delivered_at,
        "read": receipt.read_at,
        "answered": receipt.replied_at,
    }
    facts = [
        [Segment(f"{what} ", colors.faint), Segment(clock_time(at, seconds=True), colors.soft)]
        for what, at in moments.items()
        if at is not None
    ]
    facts += [[Segment("shown in a notice", colors.soft)]] if receipt.inlined else []
    mark = marks.receipt([receipt], colors)
    lead = [
        Segment(f"{mark.text[0]} ", mark.style),
        *fit([Segment(receipt.to, colors.agent(receipt.to))], name_width),
        Segment("  "),
    ]
    paragraphs = [joined(facts, Segment(" · ", colors.faint))]
    paragraphs += _explanations(receipt, colors)
    rows = [row for words in paragraphs for row in wrap(as_text(words), width - name_width - 4)]
    return [[*lead, *rows[0]], *([Segment(" " * (name_width + 4)), *row] for row in rows[1:])]


def _explanations(receipt: Receipt, colors: ColorScheme) -> list[Line]:
    """Returns a sentence for each flag on a receipt, and for mail that is held."""
    paragraphs: list[Line] = []
    if receipt.urgent:
        why = Segment("sent to cut in between two tool calls", colors.faint)
        paragraphs.append([marks.flag("now", colors, word=True), why])
    if receipt.crossed:
        ids = ", ".join(f"#{number}" for number in receipt.crossed)
        why = Segment(f"its sender had not yet seen {ids} from {receipt.to}", colors.faint)
        paragraphs.append([marks.flag("crossed", colors, word=True), why])
    if receipt.held:
        why = Segment(SENTENCES[receipt.held], colors.faint)
        paragraphs.append([Segment("held: ", colors.warn), why])
    return paragraphs
