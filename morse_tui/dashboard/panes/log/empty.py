"""What the log says while it has nothing to show."""

from rich.segment import Segment
from textual.strip import Strip

from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, fit, width_of


def advice(
    width: int, height: int, colors: ColorScheme, *, filtered: bool, alone: bool
) -> list[Strip]:
    """Returns advice for an empty log, centred in the space, or no rows if it does not fit."""
    if filtered:
        lines = [[Segment("No message matches. Escape shows them all.", colors.soft)]]
    elif alone:
        lines = _how_to_add_an_agent(colors)
    else:
        lines = [[Segment("Nobody has written yet. Press c to start.", colors.soft)]]
    if len(lines) > height:
        return []
    margin = Segment(" " * max(0, (width - max(map(width_of, lines))) // 2))
    above: list[Line] = [[]] * ((height - len(lines)) // 2)
    return [Strip(fit([margin, *line], width)).apply_style(colors.base) for line in above + lines]


def _how_to_add_an_agent(colors: ColorScheme) -> list[Line]:
    def command(text: str, effect: str) -> Line:
        return [Segment(f"  {text:<17}", colors.accent), Segment(effect, colors.soft)]

    return [
        [Segment("This room is empty.", colors.strong)],
        [Segment("Add agents from another terminal, in this project:", colors.soft)],
        [],
        command("morse up", "start a whole fleet, in tmux"),
        command("morse join NAME", "start one coding agent in the room"),
        command("morse mcp", "the server, for any MCP client"),
        command("morse demo", "watch six scripted agents first"),
    ]
