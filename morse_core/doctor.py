"""The checks that `morse doctor` runs. Each finding that is not `ok` carries its remedy."""

import asyncio
import json
import os
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple

from morse_core import service
from morse_core.config import environment
from morse_core.config.settings import DatabaseUrl, Settings
from morse_core.errors import MorseError, RefusedError
from morse_core.harnesses import adapters, programs
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.hooks import error_log
from morse_core.harnesses.info import dotted
from morse_core.harnesses.init import installer
from morse_core.harnesses.roles import finder
from morse_core.rules.tokens import has_lost_its_issuer
from morse_core.service.interfaces import Room
from morse_core.system import disks
from morse_core.text import count_of

_ROUND_TRIP_PATIENCE_SECONDS = 60
_HOOK_ERRORS_SHOWN = 5

Level = Literal["ok", "absent", "warning", "problem"]


class Finding(NamedTuple):
    check: str
    level: Level
    detail: str


async def examine(room: Room, *, morse: list[str]) -> list[Finding]:
    """Checks the store or server, a round trip, each harness and the hooks' error log."""
    settings = room.settings
    findings = [
        *await (_check_server if room.url else _check_store)(room),
        *await _check_tokens(room),
        await _check_round_trip(morse),
    ]
    for found in await asyncio.gather(
        *(
            asyncio.to_thread(_check_harness, adapters.find(name), settings, morse)
            for name in adapters.NAMES
        )
    ):
        findings += found
    return findings + _check_hook_errors(settings)


async def _check_server(room: Room) -> list[Finding]:
    try:
        name, began = await room.name(), time.monotonic()
        await room.name()
        took, locked = time.monotonic() - began, await room.queries.locked()
    except MorseError as error:
        return [Finding("server", "problem", str(error))]
    who = room.settings.agent or room.settings.operator
    detail = f"{room.url} answers in {took * 1000:.0f} ms. This is {who}, in the room {name}."
    found = [Finding("server", "ok", detail)]
    found += [Finding("store", "problem", locked.text)] if locked else []
    try:
        problems = await room.maintenance.audit()
    except RefusedError:
        return [
            *found,
            Finding("store", "absent", "To check it, run this on the server's machine."),
        ]
    sound = Finding("store", "ok", "The server's store is sound, and its counters balance.")
    return found + ([Finding("store", "problem", problem) for problem in problems] or [sound])


async def _check_store(room: Room) -> list[Finding]:
    if not isinstance(path := room.settings.store, Path):
        return await _check_database(room, path)
    path = room.path
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    problems = []
    if not os.access(nearest, os.W_OK) or not (nearest == path or nearest.is_dir()):
        problems.append(
            f"Cannot write to {nearest}. Fix that, or set MORSE_HOME to another folder."
        )
    elif nearest == path:
        try:
            problems += await room.maintenance.audit()
            problems += [locked.text] if (locked := await room.queries.locked()) else []
        except MorseError as error:
            problems.append(str(error))
    state = "is sound, and its counters balance" if nearest == path else "will be made on first use"
    found = [Finding("store", "problem", problem) for problem in problems]
    found = found or [Finding("store", "ok", f"{path} {state}.")]
    if warning := disks.warning(path):
        found.append(Finding("file system", "warning", warning))
    return found


async def _check_database(room: Room, url: DatabaseUrl) -> list[Finding]:
    try:
        problems, locked = await room.maintenance.audit(), await room.queries.locked()
    except MorseError as error:
        return [Finding("store", "problem", str(error))]
    problems += [locked.text] if locked else []
    sound = Finding("store", "ok", f"{url} can be written, and its counters balance.")
    return [Finding("store", "problem", problem) for problem in problems] or [sound]


async def _check_tokens(room: Room) -> list[Finding]:
    """Lists the tokens from 0.2 that no revocation of an issuer would reach."""
    store = None if room.url else room.settings.store
    if isinstance(store, Path) and not store.exists():  # asking is no reason to create a store
        return []
    try:
        live = await room.tokens.listed()
    except MorseError:  # the store's own finding says why, or this is an agent
        return []
    return [
        Finding(
            "tokens",
            "warning",
            f"The token of {token.name} ({token.room or 'all rooms'}) was issued by "
            f"{token.issued_by}, whose own has ended. If it should end too: "
            f"`morse token revoke {token.name}`, in that room.",
        )
        for token in filter(has_lost_its_issuer, live)
    ]


async def _check_round_trip(morse: list[str]) -> Finding:
    try:
        with tempfile.TemporaryDirectory(prefix="morse-doctor-") as folder:
            async with asyncio.timeout(_ROUND_TRIP_PATIENCE_SECONDS):
                seconds = await _wake_a_server(Path(folder), morse)
    except (MorseError, OSError) as error:
        cause = str(error) or f"No answer in {_ROUND_TRIP_PATIENCE_SECONDS} s."
        remedy = "Check that the temporary folder is writable, then reinstall morse."
        return Finding("round trip", "problem", f"{cause} {remedy}")
    detail = f"A send woke a parked MCP server in {seconds * 1000:.0f} ms."
    return Finding("round trip", "ok", detail)


async def _wake_a_server(folder: Path, morse: list[str]) -> float:
    """Parks a real MCP server on a scratch store, and times how long a send takes to wake it."""
    scratch = {"MORSE_HOME": str(folder), "MORSE_ROOM": "doctor"}
    client = {"name": "morse-doctor", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    requests: list[dict[str, object]] = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "morse_wait", "arguments": {}}},
    ]
    pipe = asyncio.subprocess.PIPE
    server = await asyncio.create_subprocess_exec(
        *morse,
        "mcp",
        env=environment.for_scratch_store(os.environ) | scratch | {"MORSE_AGENT": "patient"},
        stdin=pipe,
        stdout=pipe,
    )
    assert server.stdin is not None
    assert server.stdout is not None
    try:
        for request in requests:
            server.stdin.write(f"{json.dumps({'jsonrpc': '2.0', **request})}\n".encode())
        if not await server.stdout.readline():
            raise MorseError("The MCP server did not start.")
        async with service.connect(environ=scratch) as room:
            while not any(agent.presence == "parked" for agent in await room.queries.roster()):
                await asyncio.sleep(0.05)
            word, sent_at = os.urandom(8).hex(), time.monotonic()
            await room.act_as(None).send(["patient"], word)
            if word.encode() not in await server.stdout.readline():
                raise MorseError("The parked server did not hand over the message.")
            return time.monotonic() - sent_at
    finally:
        server.stdin.close()
        if server.returncode is None:
            server.terminate()
        await server.communicate()


def _check_harness(harness: Harness, settings: Settings, morse: list[str]) -> list[Finding]:
    program = programs.which(harness.name, settings)
    if program is None:
        return [
            Finding(harness.name, "absent", f"Not installed. To use it: {harness.install_command}")
        ]
    version = programs.version(program, settings)
    if version is None:
        remedy = f"Reinstall it: {harness.install_command}"
        detail = f"`{program} --version` gave no version. {remedy}"
        found = Finding(harness.name, "warning", detail)
    elif version < harness.verified:
        found = Finding(
            harness.name,
            "warning",
            f"{harness.title} {dotted(version)} is older than the verified "
            f"{dotted(harness.verified)}, so an idle agent parks. "
            f"Upgrade it: {harness.install_command}",
        )
    else:
        idles = "is woken by mail" if harness.can_wake else "parks"
        detail = f"{harness.title} {dotted(version)}. Under `morse join` an idle agent {idles}."
        found = Finding(harness.name, "ok", detail)
    if not installer.can_wire(harness):
        return [found]
    return [found, Finding(f"{harness.name} wiring", *_project_setup(harness, settings, morse))]


def _project_setup(harness: Harness, settings: Settings, morse: list[str]) -> tuple[Level, str]:
    """Returns whether `morse init` has wired this project for the harness, as level and detail."""
    init = f"`morse init --harness {harness.name}`"
    try:
        project = finder.project_root()
        if not installer.is_project(project) or not installer.is_installed(
            harness, project, settings, morse=morse
        ):
            return "absent", f"None here. `morse join` needs none; to start it by hand, run {init}."
        stale = ", ".join(
            str(change.path) for change in installer.plan(harness, project, settings, morse=morse)
        )
    except MorseError as error:
        return "warning", str(error)
    if stale:
        return "warning", f"Incomplete, or for another morse, in {stale}. Run {init} again."
    return "ok", "This project is wired."


def _check_hook_errors(settings: Settings) -> list[Finding]:
    """Reports the latest distinct errors in the hooks' log, each with its count."""
    errors = error_log.recent(settings)
    if not errors:
        return [Finding("hooks", "ok", "No errors in the last 24 hours.")]
    times = Counter(error[1:] for error in errors)
    latest = sorted({error[1:]: error for error in errors}.values(), reverse=True)
    details = [
        f"`{error.command}` failed {count_of(times[error[1:]], 'time')}, last at "
        f"{time.strftime('%H:%M', time.localtime(error.at))}: {error.cause}"
        for error in latest[:_HOOK_ERRORS_SHOWN]
    ]
    details.append(f"No mail was lost. Once that is fixed, delete {error_log.log_file(settings)}.")
    return [Finding("hooks", "warning", detail) for detail in details]
