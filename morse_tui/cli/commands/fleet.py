"""Running a fleet: `up`, `down`, `attach` and `join --detach`."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from morse_core import names
from morse_core.api.shapes import said
from morse_core.config import environment
from morse_core.config.settings import Settings
from morse_core.errors import InputError, NameTakenError, NotFoundError
from morse_core.fleet import (
    ending,
    file,
    following,
    restarting,
    starting,
    template,
    terminals,
    tmux,
    trust,
    windows,
)
from morse_core.fleet.file import Entry, Fleet
from morse_core.fleet.starts import Outcome, Start
from morse_core.harnesses import programs
from morse_core.harnesses.launching import joining
from morse_core.harnesses.launching.launch import check_platform
from morse_core.service.interfaces import Room
from morse_core.text import visible
from morse_core.work import commands
from morse_tui.cli import ERROR, MORSE
from morse_tui.cli.commands.dashboard import watch
from morse_tui.cli.errors import complain
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json
from morse_tui.cli.output import display, fleet_progress
from morse_tui.cli.output.blocks import Block, Quote
from morse_tui.cli.output.printing import has_terminal, show, write

Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME...]", help="Only these. Default: everyone.")
]


def up(
    context: typer.Context,
    wanted: Names = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Begin new conversations.")] = False,
    restart: Annotated[bool, typer.Option("--restart", help="End running agents first.")] = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Do not ask about the fleet file.")
    ] = False,
    no_watch: Annotated[bool, typer.Option("--no-watch", help="Open no dashboard.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """Start the fleet's agents, and open the dashboard.

    The agents are listed in .morse/fleet.toml. If there is no such file, morse offers to write one.
    Each agent that is not yet running starts in a tmux window, and carries on its last
    conversation. Exits 3 if any agent failed to start.
    """
    check_platform()
    call = Invocation(context, as_, json)
    starting.check_is_person("start the fleet", call.agent_name(), call.settings)
    begin = _restart if restart else _start
    outcomes = begin(call, wanted or (), fresh=fresh, yes=yes, dry_run=dry_run, json=json)
    is_interactive = has_terminal() and not json
    has_failed = any(outcome.state == "failed" for outcome in outcomes)
    if has_failed and not json:
        show([display.note("`morse up` tries again, and leaves those that run alone.")])
    if is_interactive and not no_watch and any(outcome.state != "failed" for outcome in outcomes):
        _go_to_dashboard(context, outcomes)
    if has_failed:
        raise typer.Exit(ERROR)


def down(
    context: typer.Context,
    wanted: Names = None,
    clean: Annotated[
        bool, typer.Option("--clean", help="Also remove worktrees whose work has all landed.")
    ] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """End the fleet's agents.

    Their conversations, tasks, mail and unlanded work stay, so `morse up` carries on where they
    left off.
    """
    call = Invocation(context, as_, json)
    starting.check_is_person("end agents", call.agent_name(), call.settings)
    mid_turn: list[str] = []

    def warn(busy: list[str]) -> None:
        mid_turn.extend(busy)
        if busy and not json:
            show([["Mid-turn, and will be cut short: ", *display.names(busy), "."]])

    async def end(room: Room) -> tuple[list[str], list[str]]:
        ended = await ending.end(room, wanted or (), warn)
        online = [] if wanted else await ending.left_online(room)
        return ended, [name for name in online if name not in ended]

    ended, online = call.run(end, to_the_end=True)
    blocks: list[Block] = [["Ended ", *display.names(ended), "."]] if ended else []
    if online:
        blocks.append(["Still online, in other terminals: ", *display.names(online), "."])
    blocks = blocks or [["Nobody was running."]]
    shape: dict[str, object] = {"ended": ended, "mid_turn": mid_turn} | said(still_online=online)
    if clean:
        removed, kept = call.run(lambda room: ending.clean(room, wanted or ()), to_the_end=True)
        shape |= {"removed": removed, "kept": [{"name": k, "why": why} for k, why in kept.items()]}
        blocks += [["Removed the worktree of ", *display.names(removed), "."]] if removed else []
        blocks += [
            ["Kept the worktree of ", display.name(name), f": {why}."] for name, why in kept.items()
        ]
    call.output.result(shape, blocks)


def attach(
    context: typer.Context, name: Annotated[str, typer.Argument(help="An agent that runs in tmux.")]
) -> None:
    """Go to an agent's own terminal. F12 comes back."""

    async def command(room: Room) -> list[str]:
        present = terminals.listed(await tmux.Server.required(room))
        if terminal := present.get(names.key(name)):
            return terminal.attach_command()
        if not present:
            raise NotFoundError("No agent of this room runs in tmux. Start them with `morse up`.")
        known = [terminal.name for terminal in present.values()]
        raise NotFoundError(f"There is no window for {file.unknown(name, known)}")

    found = Invocation(context).run(command)
    if not has_terminal():
        raise InputError("`morse attach` needs a terminal. Run it in one.")
    if subprocess.run(found, env=environment.for_program(os.environ)).returncode:
        raise typer.Exit(ERROR)


def detach(
    call: Invocation,
    name: str,
    arguments: list[str],
    options: Mapping[str, str | bool | None],
) -> None:
    """Does `join --detach`: runs `morse join` with these options in a new tmux window."""
    check_platform()
    settings, has_arguments = call.settings, bool(arguments or options["prompt"])
    starter = starting.starter_of(call.agent_name(), settings, has_arguments=has_arguments)
    call.settings = joining.without_outer_launch(settings)
    name = call.settings.checked_agent(name)
    one = Start(name, starting.join_words(name, arguments, **options), Path.cwd())
    (outcome,) = fleet_progress.start(call, [one], starter=starter)
    if outcome.state == "running":
        raise NameTakenError(f"The name {name} is taken. Use another.")
    if outcome.state == "failed":
        raise typer.Exit(ERROR)


def _start(
    call: Invocation, wanted: Sequence[str], *, fresh: bool, yes: bool, dry_run: bool, json: bool
) -> list[Outcome]:
    settings, root = call.settings, file.find_root()
    saved = file.read(root, settings)
    new_text = None if saved else template.text(settings)
    fleet = saved or file.parse(new_text or "", root, settings)
    if not fleet.entries:
        raise InputError(f"{fleet.path} has no agents. Add one, with a line such as [agents.lead].")
    entries = fleet.select(wanted)
    _warn(fleet)
    starts = [starting.plan(entry, fleet, fresh=fresh) for entry in entries]
    if dry_run:
        call.output.result(_shape(starts, fleet), _plan(fleet, entries, new_text))
        return []
    if programs.which("tmux", settings) is None:
        complain(f"{tmux.MISSING} Or run each of these in a terminal of its own:")
        write(visible("\n".join(one.shell_line(settings) for one in starts)))
        raise typer.Exit(ERROR)
    _approve(fleet, new_text, settings, yes=yes, json=json)
    return fleet_progress.start(call, starts, fleet=fleet)


def _restart(
    call: Invocation, wanted: Sequence[str], *, fresh: bool, yes: bool, dry_run: bool, json: bool
) -> list[Outcome]:
    plan = call.run(lambda room: restarting.plan(room, wanted, fresh=fresh))
    _warn(plan.fleet)
    if dry_run:
        lines: list[Block] = [[one.shell_line(call.settings)] for one in plan.starts]
        call.output.result(_shape(plan.starts, plan.fleet), lines)
        return []
    if plan.fleet:
        _approve(plan.fleet, None, call.settings, yes=yes, json=json)
    return fleet_progress.follow(
        call,
        plan.starts,
        lambda room: restarting.restart(room, wanted, fresh=fresh, morse=MORSE),
        plan.fleet,
    )


def _warn(fleet: Fleet | None) -> None:
    for warning in fleet.warnings if fleet else ():
        complain(warning)


def _shape(starts: Sequence[Start], fleet: Fleet | None) -> dict[str, object]:
    agents = [
        {"name": one.name, "folder": str(one.folder), "command": ["morse", *one.words]}
        for one in starts
    ]
    return {"agents": agents} | (said(**fleet.commands._asdict()) if fleet else {})


def _approve(
    fleet: Fleet, new_text: str | None, settings: Settings, *, yes: bool, json: bool
) -> None:
    if new_text or not trust.is_granted(fleet, settings):
        _get_consent(fleet, new_text, yes=yes, json=json)
    trust.grant(fleet, settings)  # which also turns 0.2's approval of the file into the plan's
    commands.approve(fleet.root, fleet.commands, settings)


def _get_consent(fleet: Fleet, new_text: str | None, *, yes: bool, json: bool) -> None:
    """Asks the person to approve the fleet file's plan, and saves the template if it was offered.

    The whole file is shown even if only some agents are to start, since all of it will be trusted.
    """
    if not json:
        show(_plan(fleet, fleet.entries, new_text))
    if not yes:
        if json or not has_terminal():
            why = "does not exist" if new_text else "is new or has changed, or a role's harness has"
            act = "write and run it" if new_text else "run it"
            raise InputError(f"{fleet.path} {why}. With no terminal to ask on, --yes will {act}.")
        question = "Write it, and start them?" if new_text else "Run this?"
        typer.confirm(question, default=bool(new_text), abort=True)
    if new_text:
        template.save(fleet.root, new_text)


def _plan(fleet: Fleet, entries: Sequence[Entry], new_text: str | None) -> list[Block]:
    if new_text:
        return [[f"There is no {file.PATH} in {fleet.root}. It could be:"], Quote(new_text)]
    blocks: list[Block] = [[f"{fleet.path} runs:"]]
    for entry in entries:
        place = " in a worktree of its own" if entry.worktree else ""
        role = f", as {entry.role}" if entry.role else ""
        program = shlex.join([fleet.harnesses[entry.name].name, *entry.args])
        blocks.append([display.name(entry.name), f": {program}{place}{role}"])
        if entry.prompt:
            blocks.append(Quote(entry.prompt))
    if fleet.commands.setup:
        blocks += [["setup, in each new worktree:"], Quote(fleet.commands.setup)]
    if fleet.commands.check:
        blocks += [
            ["check, on the merged result before anything lands:"],
            Quote(fleet.commands.check),
        ]
    return blocks


def _offer_terminal(context: typer.Context, name: str) -> None:
    """Offers to attach to a slow agent, whose harness may be asking whether to trust the folder."""
    # The agent may have joined while the person was at another agent's terminal.
    if Invocation(context).run(lambda room: following.has_joined(room, name)):
        show([[("✓ ", "green"), display.name(name), " has joined since."]])
    elif typer.confirm(f"Go to {name}'s terminal? {terminals.LEAVE_KEY} comes back.", default=True):
        attach(context, name)


def _go_to_dashboard(context: typer.Context, outcomes: Sequence[Outcome]) -> None:
    with suppress(typer.Abort):
        for outcome in outcomes:
            if outcome.state == "starting":
                _offer_terminal(context, outcome.name)
        has_news = any(one.state == "failed" or one.notes for one in outcomes)
        if not has_news or typer.confirm("Open the dashboard?", default=True):
            watch(context)
    if Invocation(context).run(_has_running_agents):  # `down` may have run in another terminal
        note = "They run on. `morse` opens the dashboard, and `morse down` ends them."
        show([display.note(note)])


async def _has_running_agents(room: Room) -> bool:
    server = await tmux.Server.of(room)
    return bool(server and windows.running(server))
