"""How kinds, receipts and flags are drawn. Each differs in shape as well as colour."""

from collections.abc import Sequence

from rich.segment import Segment
from rich.style import Style

from morse_core.types.agents import Status
from morse_core.types.mail import Kind, Message, Receipt
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, clip, joined, width_of
from morse_tui.formatting import receipt_mark, receipt_word

KIND_MARKS: dict[Kind, str] = {
    "ask": "?",
    "reply": "↳",
    "broadcast": "»",
    "task": "#",
    "message": " ",
    "system": "·",
}
RECEIPT_MARKS = {
    "delivered": "◇",
    "shown": "◈",
    "held": "⊖",
    "partly": "◆",
    "read": "✓",
    "replied": "⇄",
}
STALL_MARK, PERSON_MARK = "▲", "★"
FLAG_MARKS = {"now": "!", "crossed": "⇅"}
_RECIPIENTS_NAMED = 3


def kind(which: Kind, colors: ColorScheme) -> Segment:
    styles = {"ask": colors.warn, "reply": colors.good, "broadcast": colors.accent}
    style = (styles | {"task": colors.code}).get(which, colors.faint)
    return Segment(f"{KIND_MARKS[which]} ", style + Style(bold=True))


def receipt(receipts: Sequence[Receipt], colors: ColorScheme) -> Segment:
    if not receipts:
        return Segment("")
    states = {one.state for one in receipts}
    if "delivered" not in states:
        state = "replied" if "replied" in states else "read"
    elif len(states) > 1:
        state = "partly"
    else:
        words = set(map(receipt_word, receipts))
        state = words.pop() if len(words) == 1 else "delivered"
    style = {"held": colors.warn, "read": colors.accent, "replied": colors.good}.get(
        state, colors.soft
    )
    return Segment(f"{RECEIPT_MARKS[state]} {receipt_mark(receipts)}", style)


def person(colors: ColorScheme) -> Segment:
    """Returns the mark of a message that a person typed.

    An agent cannot imitate the mark: no body or subject reaches its column, and no name holds it.
    """
    return Segment(f"{PERSON_MARK} ", colors.strong + colors.warn)


def flags(receipts: Sequence[Receipt]) -> tuple[str, ...]:
    found = {"now": any(r.urgent for r in receipts), "crossed": any(r.crossed for r in receipts)}
    return tuple(name for name, is_set in found.items() if is_set)


def flag(name: str, colors: ColorScheme, *, word: bool = False) -> Segment:
    text = f"{FLAG_MARKS[name]} {name} " if word else FLAG_MARKS[name]
    return Segment(text, colors.bad if name == "now" else colors.warn)


def status_style(status: Status, colors: ColorScheme) -> Style:
    return {
        "idle": colors.faint,
        "working": colors.accent,
        "blocked": colors.warn,
        "done": colors.good,
    }[status]


def route(message: Message, colors: ColorScheme, width: int) -> Line:
    """Returns the sender and recipients, as in `web → api`. If too wide, both sides are clipped."""
    sender = [Segment(message.sender, colors.agent(message.sender))]
    if not message.to:  # such as the end of a task that its own author ended
        return clip(sender, width)
    named = [[Segment(name, colors.agent(name) + Style(bold=False))] for name in message.to]
    comma = Segment(",", colors.faint)
    for shown in range(_RECIPIENTS_NAMED, 0, -1):
        more = [Segment(f" +{len(named) - shown}", colors.soft)] if len(named) > shown else []
        to = joined(named[:shown], comma)
        if width_of([*sender, *to, *more]) + 3 <= width:
            break
    sender = clip(sender, max((width - 3) // 2, width - 3 - width_of([*to, *more])))
    to = clip(to, width - 3 - width_of([*sender, *more]))
    return [*sender, Segment(" → ", colors.faint), *to, *more]
