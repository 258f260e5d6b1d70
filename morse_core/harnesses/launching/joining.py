"""`morse join`: the steps that all harnesses share, ending in an exec of the harness."""

import json
import os
import shlex
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from filelock import FileLock

from morse_core import names, service
from morse_core.config.environment import for_morse
from morse_core.config.settings import Settings, make_private_folder
from morse_core.errors import InputError
from morse_core.harnesses import adapters, documents, programs, prompt
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks import ownership
from morse_core.harnesses.hooks.event import PROMPT_FILE
from morse_core.harnesses.launching import tokens
from morse_core.harnesses.launching.arguments import Arguments
from morse_core.harnesses.launching.launch import Launch, check_platform
from morse_core.harnesses.roles import finder
from morse_core.harnesses.roles.files import Role
from morse_core.service import credentials, procedures
from morse_core.service.interfaces import Room
from morse_core.types.agents import Profile
from morse_core.types.sessions import Process

REPORT = "MORSE_REPORT"
"""The variable that names a file for this launch's `Report`, which `morse up` waits to read."""

_REPLACED = "MORSE_REPLACED"
"""The variable that holds, as JSON, the earlier values of the variables that a launch set."""
_PID_FILE = "pid"
_NAME_FILE = "name"
_ROOM_VARIABLES = (
    *("MORSE_ROOM", "MORSE_HOME", "MORSE_DB", "MORSE_URL", "MORSE_CA_FILE"),
    *("MORSE_OPERATOR", "PATH"),
)


class Report(NamedTuple):
    """Tells `morse up` whether a launch resumed its conversation, and if not, why."""

    is_resumed: bool
    afresh_because: str | None


def read_report(path: Path) -> Report | None:
    """Returns a launch's report, or `None` until its harness is about to start."""
    try:
        return Report(*json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def launched_names(settings: Settings) -> Iterator[str]:
    """Yields the name of each agent that has a launch folder on this machine, in any room."""
    for path in (settings.home / "launches").glob(f"*/{_NAME_FILE}"):
        with suppress(OSError, ValueError):
            yield path.read_text(encoding="utf-8")


def is_running(folder: Path) -> bool:
    """Returns whether the harness that was last launched from this folder still runs."""
    return procedures.still_running(_last_launch(folder)) is not None


def without_outer_launch(settings: Settings) -> Settings:
    """Returns the settings as they were before the `morse join` that this process runs under.

    An agent may start another, which shares its room but not its profile, prompt or hooks.
    """
    environ = {**settings.environ, **tokens.of_outer_launch(settings)}
    for variable, value in documents.parse(environ.pop(_REPLACED, ""), _REPLACED).items():
        environ.pop(variable, None)
        if isinstance(value, str):
            environ[variable] = value
    return Settings(environ)


def harness_of(role: Role | None) -> Harness:
    if not (role and role.harness):
        return adapters.find(adapters.DEFAULT)
    try:
        return adapters.find(role.harness)
    except InputError as error:
        raise InputError(f"Cannot use the role {role.path}. {error}") from None


async def prepare(
    room: Room,
    name: str,
    harness: Harness | None,
    words: Sequence[str] = (),
    *,
    morse: list[str],
    profile: Profile,
    shell: bool = False,
    park: bool = False,
    plugins: bool = True,
    resume: bool = False,
    first_prompt: str | None = None,
    dry_run: bool = False,
) -> Launch:
    """Returns a launch that is ready to start. Unless `dry_run`, also reserves the agent's name."""
    check_platform()
    settings, name = room.settings, names.agent_name(name)
    role = finder.find(name, settings, plugins=plugins, role=profile.over(settings.profile).role)
    harness = harness or harness_of(role)
    program = _installed_program(harness, settings)
    room_name = await room.check_name(name, None, make_room=not dry_run)
    launch = Launch(
        harness=harness,
        program=program,
        settings=settings,
        room=room_name,
        store=room.path,
        marker=room.marker(room_name, name),
        name=name,
        role=role,
        arguments=Arguments(words),
        morse=morse,
        shell=shell,
        on_terminal=dry_run or sys.stdout.isatty(),
    )
    if dry_run:
        await room.check_name(name, _last_launch(launch.folder), make_room=False)
    else:
        await _claim_name(room, launch)
    given = profile.over(settings.profile.over(role.profile if role else Profile()))
    launch.variables |= _identity_variables(launch, given) | service.variables_for(room)
    launch.park("--park was given" if park else None)
    _configure(launch, harness, resume=resume, first_prompt=first_prompt)
    if room.url and not dry_run:
        async with await tokens.connect_as_agent(room, launch) as own:
            await _arrive(own, launch, given)
    elif not dry_run:
        await _arrive(room, launch, given)
    launch.variables |= launch.idling
    return launch


def start(launch: Launch) -> NoReturn:
    """Writes the launch's files and replaces this process with the harness.

    The harness then owns the terminal, the signals and the exit status.
    """
    if path := launch.settings.environ.get(REPORT):
        launch.files[Path(path)] = json.dumps(Report(bool(launch.resumed), launch.afresh_because))
    environment = _harness_environment(launch)
    try:
        _write_files(launch)
        sys.stdout.flush()
        if hasattr(signal, "SIGPIPE"):  # Python ignores it, and the harness would inherit that
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execve(launch.command[0], launch.command, environment)
    except OSError as error:
        raise InputError(
            f"Cannot start {launch.harness.title}: {error.filename or launch.program}: "
            f"{error.strerror}."
        ) from None


def _harness_environment(launch: Launch) -> dict[str, str]:
    """Returns the harness's environment, which holds no token and no database's password."""
    # These two describe this launch alone, so an agent that this one starts must not get them back.
    spent = (REPORT, "MORSE_STARTED_BY")
    inherited = {k: v for k, v in launch.settings.environ.items() if k not in spent}
    replaced = {k: inherited.get(k) for k in launch.variables if k not in _ROOM_VARIABLES}
    merged = {**inherited, **launch.variables, _REPLACED: json.dumps(replaced)}
    kept = for_morse({k: v for k, v in merged.items() if k not in tokens.VARIABLES})
    return kept | {"MORSE_HARNESS_PID": str(os.getpid())}


def _installed_program(harness: Harness, settings: Settings) -> str:
    program = programs.which(harness.name, settings)
    if program is None:
        raise InputError(
            f"{harness.title} is not installed: there is no `{harness.name}` on the PATH. "
            f"Install it with `{harness.install_command}`, or choose another --harness."
        )
    return program


def _configure(launch: Launch, harness: Harness, *, resume: bool, first_prompt: str | None) -> None:
    """Chooses the conversation, and has the adapter fill in the arguments, variables and files."""
    launch.park(None if harness.can_wake else f"{harness.title} cannot be woken")
    if launch.shell:
        _put_morse_on_path(launch)
    if resume:
        _resume(launch, harness)
    launch.first_prompt = None if launch.resumed else first_prompt
    harness.prepare(launch)
    _check_first_prompt(launch)
    launch.files[launch.folder / PROMPT_FILE] = launch.prompt


async def _arrive(room: Room, launch: Launch, given: Profile) -> None:
    """Marks the agent as not idle, and registers it if it will have no MCP server."""
    await room.turns(launch.name).set_idle(False)  # an earlier launch may have left it marked idle
    if launch.shell:  # there will be no server to join the room
        profile = given._replace(harness=launch.harness.name, started_by=given.started_by or "")
        await room.act_as(launch.name).register(profile)


def _resume(launch: Launch, harness: Harness) -> None:
    """Makes the launch reopen the agent's last conversation, or records why it cannot."""
    last = ownership.last_conversation(launch.folder)
    if last is None:
        return
    if last.harness != harness.name:
        launch.afresh_because = f"its last conversation was in {last.harness}"
    elif os.path.realpath(last.folder) != os.path.realpath(Path.cwd()):
        launch.afresh_because = f"its last conversation was in {last.folder}"
    elif (words := harness.resume_arguments(launch, last.id)) is None:
        launch.afresh_because = f"{harness.title} cannot reopen its last conversation"
    else:
        launch.arguments.words[:0] = words
        launch.resumed = last.id


def _check_first_prompt(launch: Launch) -> None:
    """Refuses a first prompt that the adapter could not pass to the harness."""
    given = (*launch.command, *launch.variables.values(), *launch.files.values())
    if launch.first_prompt and not any(prompt.OPENING in text for text in given):
        raise InputError(
            f"With these arguments, {launch.harness.title} takes no further first prompt. "
            "Give the prompt in one place only."
        )


async def _claim_name(room: Room, launch: Launch) -> None:
    """Reserves the name with a pid file: a starting or shell-only agent has no server."""
    record = launch.folder / _PID_FILE
    make_private_folder(launch.folder)
    with FileLock(f"{record}-lock", mode=0o600):
        await room.check_name(launch.name, _last_launch(launch.folder), make_room=False)
        record.touch(mode=0o600)
        record.write_text(str(os.getpid()))  # the harness keeps this pid across the exec
        credentials.write_secret(launch.folder / _NAME_FILE, launch.name)


def _last_launch(folder: Path) -> Process | None:
    """Returns the process that the agent's previous launch recorded, if any."""
    record = folder / _PID_FILE
    try:
        return Process(int(record.read_bytes()), record.stat().st_mtime)
    except (OSError, ValueError):
        return None


def _identity_variables(launch: Launch, profile: Profile) -> dict[str, str]:
    variables = {
        "MORSE_AGENT": launch.name,
        "MORSE_ROOM": launch.room,
        "MORSE_HOME": str(launch.settings.home),
        "MORSE_OPERATOR": launch.settings.operator,
        "MORSE_ROLE": profile.role,
        "MORSE_DESCRIPTION": profile.description,
        "MORSE_SKILLS": ",".join(profile.skills or ()),
        "MORSE_STARTED_BY": profile.started_by,
        "MORSE_HARNESS": launch.harness.name,
        "MORSE_TRANSPORT": "cli" if launch.shell else "mcp",
        "MORSE_LAUNCH": str(launch.folder),
    }
    return {variable: value for variable, value in variables.items() if value}


def _put_morse_on_path(launch: Launch) -> None:
    if programs.which("morse", launch.settings) is None:
        folder = launch.folder / "bin"
        launch.files[folder / "morse"] = f'#!/bin/sh\nexec {shlex.join(launch.morse)} "$@"\n'
        path = launch.settings.environ.get("PATH", os.defpath)
        launch.variables["PATH"] = f"{folder}{os.pathsep}{path}"


def _write_files(launch: Launch) -> None:
    for path, text in launch.files.items():
        make_private_folder(path.parent)
        path.unlink(missing_ok=True)
        path.touch(mode=0o700 if text.startswith("#!") else 0o600)
        path.write_text(text, encoding="utf-8")
    for link, target in launch.links.items():
        _link(link, target)


def _link(link: Path, target: Path) -> None:
    """Makes a symbolic link.

    A real file in its place was saved by the harness, and is moved aside only if `target` exists.
    """
    make_private_folder(link.parent)
    if link.is_symlink():
        link.unlink()
    elif link.exists() and target.exists():
        link.replace(link.with_name(f"{link.name}.replaced{os.getpid() if link.is_dir() else ''}"))
    if not link.exists():
        link.symlink_to(target)
