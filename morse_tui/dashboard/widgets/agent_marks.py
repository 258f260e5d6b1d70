"""How an agent's one state is drawn, in the header, the roster and the agent's page."""

from rich.segment import Segment
from rich.style import Style

from morse_core.types.agents import Activity, Agent
from morse_tui import formatting
from morse_tui.dashboard.themes import ColorScheme
from morse_tui.dashboard.widgets.cells import Line, inert_line

_NEARLY_FULL = 0.8


def style(activity: Activity, colors: ColorScheme) -> Style:
    return {
        "crashed": colors.bad,
        "stopped": colors.bad,
        "offline": colors.faint,
        "stuck": colors.warn,
        "waiting": colors.code,
        "working": colors.good,
        "idle": colors.soft,
    }[activity]


def mark(agent: Agent, colors: ColorScheme) -> Segment:
    return Segment(f"{formatting.ACTIVITY_MARKS[agent.activity]} ", style(agent.activity, colors))


def state(agent: Agent, colors: ColorScheme) -> Line:
    """Returns an agent's state and any reason, such as `stuck · asks: May I deploy?`."""
    words, reason = formatting.state(agent), formatting.state_reason(agent)
    if agent.activity == "stopped":
        words = "stop asked" if agent.stop == "asked" else words
        reason = f"“{agent.stop_note}”" if agent.stop_note else ""
    elif not agent.online:  # the state says enough, and Needs you has what it left undone
        reason = ""
    why = [Segment(" · ", colors.faint), Segment(inert_line(reason), colors.text)] if reason else []
    return [Segment(words, style(agent.activity, colors)), *why]


def context_style(agent: Agent, colors: ColorScheme) -> Style:
    """Returns the style of an agent's context, which warns once the window is nearly full."""
    used = agent.usage
    is_full = used and used.context and used.window and used.context >= _NEARLY_FULL * used.window
    return colors.warn if is_full else colors.soft
