"""What the log says while it has nothing to show."""

from rich.segment import Segment
from textual.strip import Strip

from morse_tui.dashboard.cells import Line, fit, width_of
from morse_tui.dashboard.ink import Ink


def advice(width: int, height: int, ink: Ink, *, filtered: bool, alone: bool) -> list[Strip]:
    """Centred in the space given, or nothing if that is too small."""
    if filtered:
        lines = [[Segment("No message matches. Escape shows them all.", ink.soft)]]
    elif alone:
        lines = _how_to_add_an_agent(ink)
    else:
        lines = [[Segment("Nobody has written yet. Press c to start.", ink.soft)]]
    if len(lines) > height:
        return []
    margin = Segment(" " * max(0, (width - max(map(width_of, lines))) // 2))
    above: list[Line] = [[]] * ((height - len(lines)) // 2)
    return [Strip(fit([margin, *line], width)).apply_style(ink.paper) for line in above + lines]


def _how_to_add_an_agent(ink: Ink) -> list[Line]:
    def command(text: str, effect: str) -> Line:
        return [Segment(f"  {text:<17}", ink.accent), Segment(effect, ink.soft)]

    return [
        [Segment("This room is empty.", ink.strong)],
        [Segment("Add an agent from another terminal, in this project:", ink.soft)],
        [],
        command("morse join NAME", "start a coding agent in the room"),
        command("morse mcp", "the server, for any MCP client"),
        command("morse demo", "watch six scripted agents first"),
    ]
