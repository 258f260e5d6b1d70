"""How kinds, receipts, presence and status are drawn. Each differs in shape as well as colour."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from morse_core.model import Kind, Message, Presence, Receipt, Status
from morse_core.rules import attention
from morse_tui.dashboard.cells import Line, clip, joined, width_of
from morse_tui.dashboard.ink import Ink
from morse_tui.look import PRESENCE_MARKS, receipt_mark

KIND_MARKS: dict[Kind, str] = {
    "ask": "?",
    "reply": "↳",
    "broadcast": "»",
    "message": " ",
    "system": "·",
}
RECEIPT_MARKS = {"delivered": "◇", "held": "⊖", "partly": "◆", "read": "✓", "replied": "⇄"}
STALL_MARK = "▲"
_RECIPIENTS_NAMED = 3


def kind(which: Kind, ink: Ink) -> Segment:
    style = {"ask": ink.warn, "reply": ink.good, "broadcast": ink.accent}.get(which, ink.faint)
    return Segment(f"{KIND_MARKS[which]} ", style + Style(bold=True))


def receipt(receipts: Sequence[Receipt], ink: Ink) -> Segment:
    if not receipts:
        return Segment("")
    states = {one.state for one in receipts}
    if "delivered" not in states:
        stage = "replied" if "replied" in states else "read"
    elif len(states) > 1:
        stage = "partly"
    else:
        stage = "held" if all(one.held for one in receipts) else "delivered"
    style = {"held": ink.warn, "read": ink.accent, "replied": ink.good}.get(stage, ink.soft)
    return Segment(f"{RECEIPT_MARKS[stage]} {receipt_mark(receipts)}", style)


def presence(where: Presence, ink: Ink) -> Segment:
    style = {"parked": ink.good, "busy": ink.accent, "offline": ink.faint}[where]
    return Segment(f"{PRESENCE_MARKS[where]} ", style)


def status_style(status: Status, ink: Ink) -> Style:
    return {"idle": ink.faint, "working": ink.accent, "blocked": ink.warn, "done": ink.good}[status]


def notices(used: int, ink: Ink) -> Line:
    style = ink.warn if used >= attention.CEILING else ink.soft
    return [Segment("■" * used, style), Segment("·" * (attention.CEILING - used), ink.faint)]


def route(message: Message, ink: Ink, width: int) -> Line:
    """`web → api`. Where that is too wide, neither side crowds out the other."""
    sender = [Segment(message.sender, ink.agent(message.sender))]
    named = [[Segment(name, ink.agent(name) + Style(bold=False))] for name in message.to]
    comma = Segment(",", ink.faint)
    for shown in range(_RECIPIENTS_NAMED, 0, -1):
        more = [Segment(f" +{len(named) - shown}", ink.soft)] if len(named) > shown else []
        to = joined(named[:shown], comma)
        if width_of([*sender, *to, *more]) + 3 <= width:
            break
    sender = clip(sender, max((width - 3) // 2, width - 3 - width_of([*to, *more])))
    to = clip(to, width - 3 - width_of([*sender, *more]))
    return [*sender, Segment(" → ", ink.faint), *to, *more]
