"""Putting an agent in the room: `join`, `init` and `prompt`."""

import difflib
import shlex
import sys
from enum import StrEnum
from typing import Annotated

import typer

from morse_core.config.settings import Settings
from morse_core.harnesses import adapters, server_entry
from morse_core.harnesses import prompt as prompts
from morse_core.harnesses.init import installer
from morse_core.harnesses.launching import joining
from morse_core.harnesses.launching.launch import Launch
from morse_core.harnesses.roles import finder
from morse_core.service.interfaces import Room
from morse_core.system import disks
from morse_core.text import one_line, visible
from morse_core.types.agents import Profile
from morse_tui.cli import MORSE
from morse_tui.cli.commands import fleet
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json
from morse_tui.cli.output.blocks import Block
from morse_tui.cli.output.printing import show, write


class Transport(StrEnum):
    MCP = "mcp"
    CLI = "cli"


_HARNESS_HELP = f"The agent's program: {', '.join(adapters.NAMES)}."

Name = Annotated[str, typer.Argument(help="The agent's name, which also picks its role file.")]
HarnessName = Annotated[str, typer.Option("--harness", metavar="PROGRAM", help=_HARNESS_HELP)]
RoleHarness = Annotated[
    str | None,
    typer.Option(
        "--harness",
        metavar="PROGRAM",
        help=f"{_HARNESS_HELP} Default: its role's, else {adapters.DEFAULT}.",
    ),
]
RoleName = Annotated[
    str | None, typer.Option(help="Its role. A role file of that name is used, if there is one.")
]
TransportOption = Annotated[
    Transport,
    typer.Option(
        metavar="|".join(Transport),
        case_sensitive=False,
        help="Have it use MCP tools, or shell commands.",
    ),
]
Park = Annotated[bool, typer.Option("--park", help="Have it wait for mail, not be woken.")]
NoPlugins = Annotated[
    bool, typer.Option("--no-plugins", help="Borrow no role from Claude Code's or Codex's agents.")
]


def join(
    context: typer.Context,
    name: Name,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- ARGS]", help="Passed on to the agent's program."),
    ] = None,
    harness: RoleHarness = None,
    role: RoleName = None,
    description: Annotated[str | None, typer.Option(help="What other agents can ask it.")] = None,
    skills: Annotated[str | None, typer.Option(help="Tags for skill:TAG, such as sql,api.")] = None,
    transport: TransportOption = Transport.MCP,
    park: Park = False,
    no_plugins: NoPlugins = False,
    resume: Annotated[bool, typer.Option("--resume", help="Reopen its last conversation.")] = False,
    prompt: Annotated[str | None, typer.Option(help="What a new conversation begins with.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Start it in a tmux window.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would run.")] = False,
    as_: As = None,
    json: Json = False,
) -> None:
    """Start one coding agent, as a member of the room.

    It runs in this terminal, or with --detach in tmux. To start several, use `morse up`.

    $ morse join api --harness codex --role backend
    """
    if json and not (dry_run or detach):
        raise typer.BadParameter("--json goes with --dry-run or --detach.")
    call = Invocation(context, as_, json)
    if detach and not dry_run:
        options = {"harness": harness, "role": role, "description": description, "skills": skills}
        flags = {"park": park, "no_plugins": no_plugins, "resume": resume}
        given = {**options, **flags, "transport": transport.value, "prompt": prompt}
        fleet.detach(call, name, arguments or [], given)
        return
    call.settings = joining.without_outer_launch(call.settings)
    launch = call.run(
        lambda room: joining.prepare(
            room,
            name,
            harness=None if harness is None else adapters.find(harness),
            words=arguments or (),
            morse=MORSE,
            profile=Profile.checked(role, description, skills),
            shell=transport is Transport.CLI,
            park=park,
            plugins=not no_plugins,
            resume=resume,
            first_prompt=prompt,
            dry_run=dry_run,
        )
    )
    if json:
        call.output.result(_shape(launch), [])
    elif dry_run:
        write(_as_shell_script(launch))
    else:
        # This goes to standard error, because a script may be reading the harness's output.
        print(*(f"morse: {line}" for line in _summary(launch)), sep="\n", file=sys.stderr)
        joining.start(launch)


def init(
    harness: HarnessName = adapters.DEFAULT,
    remove: Annotated[bool, typer.Option("--remove", help="Take morse out again.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the change.")] = False,
) -> None:
    """Set this project up for an agent that you start by hand.

    This adds morse to the project's settings for that agent's program. `morse up` and `morse join`
    do not need it.
    """
    chosen, project = adapters.find(harness), finder.project_root()
    installer.check_can_wire(chosen)
    changes = installer.plan(chosen, project, Settings(), morse=MORSE, remove=remove)
    for change in changes:
        if not dry_run:
            installer.apply(change, project)
        show(_difference(change))
    if not changes:
        state = "not wired" if remove else "already wired"
        show([[f"Nothing to change: {project} is {state} for {chosen.title}."]])
    elif dry_run:
        show([["Nothing was written."]])
    elif not remove:
        start = f"MORSE_AGENT=NAME {chosen.name}"
        show([[f"In {project}, start an agent with: ", (start, "bold")], [chosen.after_init]])


def prompt(
    context: typer.Context,
    name: Name,
    harness: RoleHarness = None,
    role: RoleName = None,
    transport: TransportOption = Transport.MCP,
    park: Park = False,
    no_plugins: NoPlugins = False,
    entry: Annotated[
        server_entry.EntryFormat | None,
        typer.Option(
            metavar="CLIENT",
            case_sensitive=False,
            help="Print the server entry for an MCP client instead: "
            f"{', '.join(server_entry.EntryFormat)}.",
        ),
    ] = None,
) -> None:
    """Print the instructions that `morse join` gives an agent.

    For an agent that you start yourself, add --park, since morse cannot wake it.
    """

    async def compose(room: Room) -> str:
        settings = room.settings
        agent = settings.checked_agent(name)
        wanted = role or settings.profile.role
        found = finder.find(agent, settings, plugins=not no_plugins, role=wanted)
        if entry:
            given = Profile.checked(role, None, None).over(settings.profile)
            return await server_entry.text(entry, room, agent, given, found, morse=MORSE)
        chosen = joining.harness_of(found) if harness is None else adapters.find(harness)
        return prompts.text(
            agent,
            await room.name(),
            operator=settings.operator,
            role=found,
            woken=chosen.can_wake and not park,
            shell=transport is Transport.CLI,
        )

    write(visible(Invocation(context).run(compose)))


def _summary(launch: Launch) -> list[str]:
    idles = "mail wakes it" if launch.is_woken else f"it parks ({launch.parks_because})"
    lines = [
        f"{launch.name} joins {launch.room} in {launch.harness.title}. When idle, {idles}.",
        f"Role: {launch.role.path}" if launch.role else "Role: none (see `morse roles`).",
    ]
    if launch.resumed:
        lines.append("It resumes its last conversation.")
    elif launch.afresh_because:
        lines.append(f"It begins afresh, as {launch.afresh_because}.")
    if launch.role and launch.role.ignored:
        keys = ", ".join(launch.role.ignored)
        lines.append(f"Ignored in the role file: {keys}. A harness's own options go after --.")
    lines += filter(None, [*launch.notes, disks.warning(launch.store)])
    return [one_line(line) for line in lines]


def _as_shell_script(launch: Launch) -> str:
    notes = [*_summary(launch), *(one_line(f"Writes {path}") for path in launch.files)]
    variables = [f"{name}={shlex.quote(value)}" for name, value in launch.variables.items()]
    command = " \\\n".join([*variables, shlex.join(launch.command)])
    return "\n".join([*(f"# {note}" for note in notes), visible(command)])


def _shape(launch: Launch) -> dict[str, object]:
    return {
        "command": launch.command,
        "env": launch.variables,
        "files": {str(path): text for path, text in launch.files.items()},
        "role": launch.role and str(launch.role.path),
        "idle": launch.variables["MORSE_IDLE"],
    }


def _difference(change: installer.Change) -> list[Block]:
    before, after, path = change.before.splitlines(), change.after.splitlines(), str(change.path)
    styles = {"+": "green", "-": "red", "@": "dim"}
    lines = difflib.unified_diff(before, after, path, path, lineterm="")
    return [[(line, styles.get(line[0], ""))] for line in lines]
