"""Starts agents in tmux windows, each with its own `morse join`, and reports how each fares."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing

from morse_core import names
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.fleet import terminals
from morse_core.fleet.file import Entry, Fleet
from morse_core.fleet.launcher import Launcher, check_count
from morse_core.fleet.starts import Outcome, Start
from morse_core.fleet.tmux import Server
from morse_core.harnesses import adapters
from morse_core.service.interfaces import Room

_UNLISTED = "it is no longer in the fleet file, and `morse down {}` ends it"


def check_is_person(act: str, agent: str | None, settings: Settings) -> None:
    remedy = "Ask the operator. For one more peer, use `morse join NAME --detach`."
    names.check_is_person(act, agent, settings.operator, remedy)


def starter_of(agent: str | None, settings: Settings, *, has_arguments: bool) -> str:
    """Returns the name of whoever runs `join --detach`. Only a person may pass arguments.

    A first prompt counts as an argument, because the new agent would take it for its user's words.
    """
    name = settings.resolved(agent)
    if has_arguments and (
        not settings.is_operator(name) or adapters.is_inside_harness(settings.environ)
    ):
        raise InputError(
            "An agent may pass no arguments or prompt to the harness. "
            "Start the peer without them, then send it mail or a task."
        )
    return name


def join_words(name: str, args: Sequence[str], **options: str | bool | None) -> list[str]:
    """Returns the arguments of the `morse join` that starts this agent."""
    flags = (
        f"--{option.replace('_', '-')}" + ("" if value is True else f"={value}")
        for option, value in options.items()
        if value
    )
    spelled = f"@{name}" if name.startswith("-") else name
    return ["join", spelled, *flags, *(["--", *args] if args else [])]


def plan(entry: Entry, fleet: Fleet, *, fresh: bool) -> Start:
    # The harness is always named, since a worktree may have other role files than were approved.
    harness = fleet.harnesses[entry.name].name
    options = {"harness": harness, "role": entry.role, "prompt": entry.prompt}
    words = join_words(entry.name, entry.args, **options, resume=not fresh)
    return Start(entry.name, words, fleet.root, entry.worktree, fleet.commands.setup, fresh)


async def start(
    room: Room, starts: Sequence[Start], *, morse: list[str], starter: str | None = None
) -> AsyncIterator[Outcome]:
    """Starts the agents, and yields each one's outcome as it changes.

    A slow agent's last state is `starting`. `starter` names whoever ran `join --detach`. Only
    agents that have a starter count against `max_agents`.
    """
    server = await Server.required(room)
    if starter:
        starter = room.settings.resolved(starter)  # behind a server, a token names the person
        check_count(room, terminals.listed(server))
    async with aclosing(Launcher(room, server, morse, starter).start_all(starts)) as outcomes:
        async for outcome in outcomes:
            yield outcome


async def unlisted(room: Room, fleet: Fleet) -> list[Outcome]:
    """Returns an outcome for each agent that an earlier fleet file started, and that runs on."""
    listed = {names.key(entry.name) for entry in fleet.entries}
    return [
        Outcome(one.name, "running", (_UNLISTED.format(one.name),))
        for key, one in terminals.listed(await Server.required(room)).items()
        if one.is_running and not one.starter and key not in listed
    ]
