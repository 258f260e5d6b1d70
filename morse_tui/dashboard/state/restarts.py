"""Restarts agents in the background, as `morse up NAME --restart` does, and tells how it went."""

from textual.dom import DOMNode

from morse_core.errors import MorseError
from morse_core.fleet import restarting
from morse_core.fleet.starts import Outcome
from morse_core.service.interfaces import Room
from morse_core.types.overview import Overview
from morse_tui.dashboard.widgets.cells import inert

_LONG_TOAST_SECONDS = 15
_LINES_SHOWN = 4
_STALLS_OF_AN_ABSENT_AGENT = ("task", "offline", "died")


class Restarts:
    def __init__(self, screen: DOMNode, morse: list[str] | None) -> None:
        self.running: set[str] = set()
        """The names of the agents that are being restarted."""
        self._screen, self._morse = screen, morse

    @property
    def is_possible(self) -> bool:
        return self._morse is not None

    def stalls_caused(self, overview: Overview, room: str) -> set[str]:
        """Returns the text of each stall that says only that a restarting agent is away."""
        return {
            stall.text
            for stall in (*overview.stalls, *overview.elsewhere)
            if stall.room == room
            and stall.kind in _STALLS_OF_AN_ABSENT_AGENT
            and self.running.intersection(stall.agents[-1:])
        }

    def start(self, room: Room, agent: str, *, fresh: bool) -> None:
        if agent in self.running:
            self._screen.app.notify(f"{agent} is being restarted already.", markup=False)
            return
        self.running.add(agent)
        self._screen.app.notify(f"Restarting {agent}.", timeout=4, markup=False)
        self._screen.run_worker(self._run(room, agent, fresh=fresh))

    async def _run(self, shown: Room, agent: str, *, fresh: bool) -> None:
        assert self._morse
        try:
            # The feed's own connection closes if the person goes to another room.
            async with shown.other(await shown.name()) as room:
                steps = restarting.restart(room, [agent], fresh=fresh, morse=self._morse)
                *_, outcome = [step async for step in steps]
        except (MorseError, OSError) as error:
            outcome = Outcome(agent, "failed", output=str(error))
        finally:
            self.running.discard(agent)
        has_worked = outcome.state == "started"
        self._screen.app.notify(
            inert(_report(outcome)),
            title="Restarted" if has_worked else "Not restarted",
            severity="information" if has_worked else "error",
            timeout=None if has_worked and not outcome.notes else _LONG_TOAST_SECONDS,
            markup=False,
        )


def _report(outcome: Outcome) -> str:
    conversation = "its conversation" if outcome.is_resumed else "a new conversation"
    what = {
        "started": f"is back, with {conversation}",
        "starting": "has not joined yet, and may be asking something. T goes to its terminal",
        "running": "runs on",
    }.get(outcome.state, "was not started")
    last_lines = (outcome.output or "").splitlines()[-_LINES_SHOWN:]
    return "\n".join(["; ".join([f"{outcome.name} {what}", *outcome.notes]) + ".", *last_lines])
