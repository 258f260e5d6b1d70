"""Running a fleet: `up`, `down`, `attach` and `join --detach`."""

import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from morse_core import names
from morse_core.config.settings import Settings
from morse_core.errors import InputError, NameTakenError, NotFoundError
from morse_core.fleet import ending, file, starting, template, terminals, tmux, trust
from morse_core.fleet.file import Entry, Fleet
from morse_core.fleet.starting import Outcome, Start
from morse_core.harnesses import programs
from morse_core.harnesses.launching import joining
from morse_core.harnesses.launching.launch import check_platform
from morse_core.harnesses.roles import finder
from morse_core.service.interfaces import Room
from morse_core.text import visible
from morse_tui.cli import ERROR
from morse_tui.cli.invocation import As, Json, agent_named, run
from morse_tui.cli.errors import complain
from morse_tui.cli.output import display, fleet_progress
from morse_tui.cli.output.printing import Block, Output, Quote, is_terminal, show, write

Names = Annotated[
    list[str] | None, typer.Argument(metavar="[NAME...]", help="Only these. Default: everyone.")
]


def up(
    wanted: Names = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Begin new conversations.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Run the file without asking.")] = False,
    no_watch: Annotated[bool, typer.Option("--no-watch", help="Open no dashboard.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """Start the agents of .morse/fleet.toml that are not running, then open the dashboard."""
    check_platform()
    settings, root, output = Settings(), file.find_root(), Output(json)
    starting.check_is_person("start the fleet", agent_named(as_), settings)
    saved = file.read(root, settings)
    offered = None if saved else template.text(settings)
    fleet = saved or file.parse(offered or "", root, settings)
    if not fleet.entries:
        raise InputError(f"{fleet.path} has no agents. Add one, with a line such as [agents.lead].")
    entries = fleet.select(wanted or ())
    starts = [starting.plan(entry, root, fresh=fresh) for entry in entries]
    if dry_run:
        shapes = [
            {"name": one.name, "folder": str(one.folder), "command": ["morse", *one.words]}
            for one in starts
        ]
        output.result({"agents": shapes}, _plan(fleet, entries, offered, settings))
        return
    if programs.which("tmux", settings) is None:
        complain(f"{tmux.MISSING} Or run each of these in a terminal of its own:")
        write(visible("\n".join(one.shell_line(settings) for one in starts)))
        raise typer.Exit(ERROR)
    is_asked = _has_terminal() and not json
    if offered or not trust.is_granted(fleet, settings):
        _get_consent(fleet, offered, settings, yes=yes, json=json)
    outcomes = fleet_progress.start(starts, output)
    has_failed = any(outcome.state == "failed" for outcome in outcomes)
    if has_failed and not json:
        show([display.note("`morse up` tries again, and leaves those that run alone.")])
    if is_asked and not no_watch and any(outcome.state != "failed" for outcome in outcomes):
        _go_to_dashboard(outcomes)
    if has_failed:
        raise typer.Exit(ERROR)


def down(wanted: Names = None, as_: As = None, json: Json = False) -> None:
    """End agents that run in tmux. Their worktrees, conversations, tasks and mail stay."""
    starting.check_is_person("end agents", agent_named(as_), Settings())
    mid_turn: list[str] = []

    def warn(busy: list[str]) -> None:
        mid_turn.extend(busy)
        if busy and not json:
            show([["Mid-turn, and will be cut short: ", *display.names(busy), "."]])

    ended = run(lambda room: ending.end(room, wanted or (), warn), to_the_end=True)
    said: Block = ["Ended ", *display.names(ended), "."] if ended else ["Nobody was running."]
    Output(json).result({"ended": ended, "mid_turn": mid_turn}, [said])


def attach(name: Annotated[str, typer.Argument(help="An agent that runs in tmux.")]) -> None:
    """Go to an agent's terminal. F12 comes back."""

    async def command(room: Room) -> list[str]:
        present = terminals.listed(await tmux.Server.required(room))
        if terminal := present.get(names.key(name)):
            return terminal.attach_command()
        if not present:
            raise NotFoundError("No agent of this room runs in tmux. Start them with `morse up`.")
        known = [terminal.name for terminal in present.values()]
        raise NotFoundError(f"There is no window for {file.unknown(name, known)}")

    found = run(command)
    if not _has_terminal():
        raise InputError("`morse attach` needs a terminal. Run it in one.")
    if subprocess.run(found).returncode:
        raise typer.Exit(ERROR)


def detach(
    name: str,
    arguments: list[str],
    options: Mapping[str, str | bool | None],
    as_: str | None,
    output: Output,
) -> None:
    """`join --detach`, given the options of the `join` that its window is to run."""
    check_platform()
    settings, has_arguments = Settings(), bool(arguments or options["prompt"])
    starter = starting.starter_of(agent_named(as_), settings, has_arguments=has_arguments)
    joining.forget_outer_launch()
    name = settings.checked_agent(name)
    one = Start(name, starting.join_words(name, arguments, **options), Path.cwd())
    (outcome,) = fleet_progress.start([one], output, starter=starter)
    if outcome.state == "running":
        raise NameTakenError(f"The name {name} is taken. Use another.")
    if outcome.state == "failed":
        raise typer.Exit(ERROR)


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty()) and is_terminal()


def _get_consent(
    fleet: Fleet, offered: str | None, settings: Settings, *, yes: bool, json: bool
) -> None:
    """All of the file is shown, whoever is to start, since all of it is trusted from then on."""
    if not json:
        show(_plan(fleet, fleet.entries, offered, settings))
    if not yes:
        if json or not _has_terminal():
            why = "does not exist" if offered else "is new or has changed"
            act = "write and run it" if offered else "run it"
            raise InputError(f"{fleet.path} {why}. With no terminal to ask on, --yes will {act}.")
        question = "Write it, and start them?" if offered else "Run this?"
        typer.confirm(question, default=bool(offered), abort=True)
    if offered:
        template.save(fleet.root, offered)
    trust.grant(fleet, settings)


def _plan(
    fleet: Fleet, entries: Sequence[Entry], offered: str | None, settings: Settings
) -> list[Block]:
    if offered:
        return [[f"There is no {file.PATH} in {fleet.root}. It could be:"], Quote(offered)]
    blocks: list[Block] = [[f"{fleet.path} runs:"]]
    for entry in entries:
        place = " in a worktree of its own" if entry.worktree else ""
        role = f", as {entry.role}" if entry.role else ""
        blocks.append([display.name(entry.name), f": {_program(entry, settings)}{place}{role}"])
        if entry.prompt:
            blocks.append(Quote(entry.prompt))
    return blocks


def _program(entry: Entry, settings: Settings) -> str:
    harness = entry.harness
    with suppress(InputError):  # its own `join` will say what is wrong with the role
        role = finder.find(entry.name, settings, role=entry.role)
        harness = harness or joining.harness_of(role).name
    return shlex.join([harness or "its role's harness", *entry.args])


def _offer_terminal(name: str) -> None:
    """A harness often starts with a question of its own, such as whether to trust the folder."""
    if run(lambda room: starting.has_joined(room, name)):  # while the person saw to another
        show([[("✓ ", "green"), display.name(name), " has joined since."]])
    elif typer.confirm(f"Go to {name}'s terminal? {terminals.LEAVE_KEY} comes back.", default=True):
        attach(name)


def _go_to_dashboard(outcomes: Sequence[Outcome]) -> None:
    from morse_tui.cli.commands.dashboard import watch

    with suppress(typer.Abort):
        for outcome in outcomes:
            if outcome.state == "starting":
                _offer_terminal(outcome.name)
        has_news = any(one.state == "failed" or one.notes for one in outcomes)
        if not has_news or typer.confirm("Open the dashboard?", default=True):
            watch()
    show([display.note("They run on. `morse` opens the dashboard, and `morse down` ends them.")])
