"""Starts agents again, whether they are running, have crashed or have ended. It asks nothing."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from typing import NamedTuple

from morse_core import names
from morse_core.errors import InputError, NotFoundError
from morse_core.fleet import ending, file, starting, terminals, trust
from morse_core.fleet.file import Fleet
from morse_core.fleet.starts import Outcome, Start, last_detached
from morse_core.fleet.tmux import Server
from morse_core.service.interfaces import Room
from morse_core.text import one_line

_PATIENCE_SECONDS = 5
_POLL_SECONDS = 0.05


class Plan(NamedTuple):
    by_starter: dict[str | None, list[Start]]
    """The starts, by who ran `join --detach`. Those of the fleet file are under `None`."""
    fleet: Fleet | None
    """The fleet file, if any of the agents comes from it."""

    @property
    def starts(self) -> list[Start]:
        return [start for starts in self.by_starter.values() for start in starts]


async def restart(
    room: Room, wanted: Sequence[str], *, fresh: bool, morse: list[str]
) -> AsyncIterator[Outcome]:
    """Ends each wanted agent that runs, starts it again, and yields its outcome as that changes.

    It has its conversation back, unless `fresh`. A refusal comes before any agent is ended.
    """
    starting.check_is_person("restart an agent", room.settings.agent, room.settings)
    planned = await plan(room, wanted, fresh=fresh)
    if planned.fleet and not trust.is_granted(planned.fleet, room.settings):
        raise InputError(
            f"What {planned.fleet.path} runs is new or has changed, so nothing was restarted. "
            "Run `morse up` in a terminal to read and approve it."
        )
    chosen = [start.name for start in planned.starts]
    # The old windows stay until the new ones open, since tmux's server ends with its last window.
    await ending.end(room, chosen, lambda _: None, keep_windows=True)
    await _until_ended(await Server.required(room), chosen)
    for starter, starts in planned.by_starter.items():
        async for outcome in starting.start(room, starts, morse=morse, starter=starter):
            yield outcome


async def plan(room: Room, wanted: Sequence[str], *, fresh: bool) -> Plan:
    """Returns how to start each wanted agent again. With no names, that is the fleet file's."""
    server = await Server.required(room)
    by_starter: defaultdict[str | None, list[Start]] = defaultdict(list)
    from_file = []
    for name in {names.key(name): name for name in wanted}.values():
        if detached := last_detached(server, name):
            by_starter[detached.starter].append(detached.again(fresh=fresh))
        else:
            from_file.append(name)
    if wanted and not from_file:
        return Plan(dict(by_starter), None)
    fleet = file.read(file.find_root(), room.settings)
    if unknown := [name for name in from_file if not (fleet and fleet.named(name))]:
        raise NotFoundError(
            f"'{one_line(unknown[0], 64)}' is not in {file.PATH}, and `join --detach` did not "
            "start it. Run `morse join NAME --resume` in a terminal of its own."
        )
    if not (fleet and fleet.entries):
        raise NotFoundError(f"{file.PATH} has no agents to restart. Name one, or run `morse up`.")
    by_starter[None] = [starting.plan(one, fleet, fresh=fresh) for one in fleet.select(from_file)]
    return Plan(dict(by_starter), fleet)


async def _until_ended(server: Server, chosen: Sequence[str]) -> None:
    """Waits for tmux to see the agents' panes as ended, or they would pass for running."""
    keys = set(map(names.key, chosen))
    for _ in range(round(_PATIENCE_SECONDS / _POLL_SECONDS)):
        present = await asyncio.to_thread(terminals.listed, server)
        if not any(present[key].is_running for key in keys & present.keys()):
            return
        await asyncio.sleep(_POLL_SECONDS)
