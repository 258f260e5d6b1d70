"""Prints a command's result: as JSON or TOON for a script, and otherwise as blocks of text."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from morse_core import Member
from morse_core.api import shapes
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.rules.notices import Stop
from morse_core.text import count_of
from morse_tui.cli.output.blocks import Block
from morse_tui.cli.output.printing import is_terminal, show, write


class Output:
    """Prints results in the format that was asked for, with the speaking agent's standing."""

    def __init__(
        self, suggest: Callable[[str | None, str], str], *, json: bool, toon: bool
    ) -> None:
        if json and toon:
            raise InputError("--json and --toon cannot be combined. Choose one.")
        self._suggest, self._json, self._toon = suggest, json, toon
        self.agent: Member | None = None
        """The agent that runs the command. Each result says if it is stopped, or in a loop."""
        self.joined_as_new: Callable[[], str | None] = lambda: None
        """Returns what to say if the command has put a new name on the roster."""

    @property
    def is_data(self) -> bool:
        return self._json or self._toon

    @property
    def is_for_a_person(self) -> bool:
        return not self.is_data and is_terminal()

    def result(self, shape: shapes.Shape, blocks: Iterable[Block]) -> None:
        """Prints `shape` if JSON or TOON was asked for, and otherwise `blocks`."""
        standing = shapes.standing(self.agent) if self.agent else {}
        unread = standing.pop("unread", None)
        welcome = self.joined_as_new()
        if self.is_data:
            shape = shape | standing | shapes.said(joined_as_new=welcome)
            write(shapes.encode(shape, "json" if self._json else "toon"))
        else:
            footer: list[Block] = [[(welcome, "yellow")]] if welcome else []
            # A command whose result counts the unread mail has its own words for it.
            if self.agent and unread and not (self.agent.stopped or "unread" in shape):
                inbox = self._suggest(self.agent.name, "inbox")
                footer.append([(f"{count_of(unread, 'message')} unread: {inbox}", "dim")])
            show(chain(_standing_blocks(standing), blocks, footer))


def _standing_blocks(standing: shapes.Shape) -> Iterator[Block]:
    if stopped := standing.get("stopped"):
        stop = Stop(None if stopped is True else stopped)
        yield [(stop.text(parks=not Settings().is_woken, shell=True), "bold red")]
    if loop := standing.get("loop"):
        yield [(f"[morse] {loop}", "yellow")]
