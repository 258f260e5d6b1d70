"""Starts agents and prints a line on how each start went. A terminal shows spinners meanwhile."""

import shutil
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from morse_core.api import shapes
from morse_core.fleet import starting
from morse_core.fleet.file import Fleet
from morse_core.fleet.starts import Outcome, Start
from morse_core.service.interfaces import Room
from morse_tui.cli import MORSE
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.output import display, styled
from morse_tui.cli.output.blocks import Block, Quote
from morse_tui.cli.output.printing import show

_MARGIN = 5
"""The columns that are kept for the spinner, and for the terminal's echo of a Ctrl-C."""
_MARK_STYLE_AND_WORDS = {
    "started": ("✓", "green", "started"),
    "running": ("✓", "dim", "was already running"),
    "failed": ("✗", "red", "did not start"),
    "starting": ("…", "yellow", "has not joined yet, and may be asking you something"),
}


def start(
    call: Invocation,
    starts: Sequence[Start],
    *,
    starter: str | None = None,
    fleet: Fleet | None = None,
) -> list[Outcome]:
    return follow(
        call, starts, lambda room: starting.start(room, starts, morse=MORSE, starter=starter), fleet
    )


def follow(
    call: Invocation,
    starts: Sequence[Start],
    run: Callable[[Room], AsyncIterator[Outcome]],
    fleet: Fleet | None,
) -> list[Outcome]:
    """Shows the outcomes that `run` yields for these starts, and returns the last of each.

    After them come the agents that still run, although the `fleet` file no longer lists them.
    """
    output = call.output
    latest = {one.name: Outcome(one.name, "starting") for one in starts}

    async def show_each(room: Room) -> None:
        with _spinners([*latest], shown=output.is_for_a_person) as (spinners, settle):
            async for outcome in run(room):
                name, is_preparing = outcome.name, outcome.state == "preparing"
                if spinners:
                    doing = f"is in setup: {outcome.output}" if is_preparing else "is starting"
                    line = Text(f"{name} {doing}")
                    # A spinner would wrap a long line, whatever the text's own settings say.
                    line.truncate(shutil.get_terminal_size().columns - _MARGIN, overflow="ellipsis")
                    spinners[name].update(text=line)
                elif is_preparing and latest[name].state != "preparing" and not output.is_data:
                    show([[display.name(name), f" is in setup: {outcome.output}"]])
                latest[name] = outcome
                if not is_preparing and (outcome.state != "starting" or outcome.output):
                    settle(name, [] if output.is_data else _blocks(outcome))
        for outcome in await starting.unlisted(room, fleet) if fleet else ():
            latest[outcome.name] = outcome
            show([] if output.is_data else _blocks(outcome))

    call.run(show_each)
    output.result({"agents": [*map(_shape, latest.values())]}, [])
    return [*latest.values()]


@contextmanager
def _spinners(
    names: list[str], *, shown: bool
) -> Iterator[tuple[dict[str, Spinner], Callable[[str, list[Block]], None]]]:
    """Yields the agents' spinners, and a function that replaces a spinner with its result."""
    if not shown:
        yield {}, lambda _, blocks: show(blocks)
        return
    spinners = {name: Spinner("dots", Text(f"{name} is starting")) for name in names}
    with Live(Group(*spinners.values()), transient=True, redirect_stdout=False) as live:

        def settle(name: str, blocks: list[Block]) -> None:
            del spinners[name]
            live.update(Group(*spinners.values()))
            live.console.print(Text.from_ansi(styled.render(blocks)))

        yield spinners, settle


def _blocks(outcome: Outcome) -> list[Block]:
    mark, style, words = _MARK_STYLE_AND_WORDS[outcome.state]
    words = "resumed its conversation" if outcome.is_resumed else words
    notes = "".join(f"; {note}" for note in outcome.notes)
    blocks: list[Block] = [[(f"{mark} ", style), display.name(outcome.name), f" {words}{notes}."]]
    if outcome.output:
        blocks.append(Quote(outcome.output))
    if outcome.state == "starting":
        blocks.append(display.note(f"`morse attach {outcome.name}` goes to its terminal."))
    return blocks


def _shape(outcome: Outcome) -> shapes.Shape:
    return {"name": outcome.name, "state": outcome.state} | shapes.said(
        resumed=outcome.is_resumed, notes=[*outcome.notes], output=outcome.output
    )
