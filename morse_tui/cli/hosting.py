"""Serving the store to other machines, and issuing the tokens for it."""

import asyncio
import gc
import resource
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from morse_core import service
from morse_core.errors import InputError
from morse_core.mcp_server import shapes
from morse_core.service import credentials, procedures
from morse_core.settings import Settings
from morse_core.text import count_of, one_line
from morse_core.values import Token
from morse_tui.cli import periods
from morse_tui.cli.common import As, Json, Toon, run
from morse_tui.cli.output import Output, Table, write
from morse_tui.cli.progress import Stages

token = typer.Typer(help="Issue, list and revoke the tokens that a server accepts.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's or the person's.")]


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 picks a free one.")] = 7463,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="A PEM chain.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its PEM key.")] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="No TLS, behind a proxy, a VPN or a container bridge.")
    ] = False,
) -> None:
    """Serve every room of the store to other containers and machines."""
    if (tls_cert is None) != (tls_key is None) or (plain and tls_cert):
        raise InputError("Give --tls-cert and --tls-key together, or --plain alone.")
    from morse_core.server import app

    tls = (tls_cert, tls_key) if tls_cert and tls_key else None
    settings = Settings()
    with app.listen(host, port, is_protected=plain or bool(tls)) as listener, Stages() as stages:
        shown = f"[{host}]" if ":" in host else host
        url = f"http{'s' if tls else ''}://{shown}:{listener.getsockname()[1]}"
        _allow_many_connections()
        server = app.Server(settings, tls=tls, on_upgrade=stages.upgrading)
        gc.freeze()
        gc.enable()
        asyncio.run(server.run_on(listener, lambda: write(f"Serving {settings.store} at {url}")))


@token.command("add")
def add(
    name: Name,
    person: Annotated[bool, typer.Option("--person", help="It may do everything.")] = False,
    all_rooms: Annotated[bool, typer.Option("--all-rooms", help="With --person.")] = False,
    expires: Annotated[str | None, typer.Option(metavar="AGE", help="Such as 30d.")] = None,
    as_: As = None,
) -> None:
    """Print a new token for this room. It is shown once: only its hash is kept."""
    _check_is_person(as_)
    seconds = None if expires is None else periods.age(expires)
    secret, made = run(
        lambda room: procedures.issue_token(
            room, name, person=person, all_rooms=all_rooms, seconds=seconds
        )
    )
    write(secret)
    if sys.stderr and sys.stderr.isatty():
        whose = f"the {_kind(made)} {made.name}, in {made.room or 'all rooms'}"
        print(f"morse: That is for {whose}. It is not shown again.", file=sys.stderr)


@token.command("list")
def list_tokens(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Show whose tokens there are, for which rooms, and when each was last used."""
    _check_is_person(as_)
    output, found = Output(json, toon), list(map(_shape, run(lambda room: room.tokens.listed())))
    keys = {
        "name": "",
        "kind": "",
        "room": "",
        "used_at": "never",
        "expires_at": "",
        "helper_of": "",
    }
    headings = ["name", "kind", "room", "last used", "expires", "helper of"]
    table = Table(headings, [[one.get(key, blank) for key, blank in keys.items()] for one in found])
    output.result({"tokens": found}, [table if found else ["There are no tokens."]])


@token.command("revoke")
def revoke(name: Name, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """End a name's tokens for this room and those of its helpers, and cut their connections."""
    _check_is_person(as_)
    output, ended = Output(json, toon), run(lambda room: room.tokens.revoke(name))
    whose = ", ".join(dict.fromkeys(one.name for one in ended))
    output.result(
        {"revoked": list(map(_shape, ended))},
        [[f"Revoked {count_of(len(ended), 'token')}: {whose}."]],
    )


def migrate(
    to: Annotated[str, typer.Option(metavar="URL", help="An empty PostgreSQL database.")],
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Copy the whole store into PostgreSQL, for several servers. The store is left as it is."""
    output = Output(json, toon)
    gc.enable()
    with Stages() as stages:
        rows = service.migrate(to, stages.show)
    shape = {table: rows[table] for table in ("rooms", "messages", "tasks", "tokens")}
    what = ", ".join(count_of(count, table.removesuffix("s")) for table, count in shape.items())
    output.result(
        dict(shape), [[f"Copied and checked {what}. Set MORSE_DB to that URL for `morse serve`."]]
    )


def login(
    url: Annotated[str, typer.Argument(metavar="URL", help="As `morse serve` prints it.")],
) -> None:
    """Use a server's room in this repository. Asks for the token, or reads it from a pipe."""
    url = credentials.checked_url(url)
    is_typed = sys.stdin.isatty()
    given = typer.prompt("Token", hide_input=True) if is_typed else sys.stdin.readline(1000)
    saved = credentials.Login(url, credentials.checked_token(given.removeprefix("\ufeff")))

    async def check() -> str:
        async with service.connect(url=saved.url, token=saved.token) as room:
            return await room.name()

    room = asyncio.run(check())
    file = credentials.save(Settings(), saved)
    write(one_line(f"This repository now uses the room {room} at {url}. The login is in {file}."))


def logout() -> None:
    """Forget this repository's server and token."""
    had = credentials.forget(Settings())
    write("Logged out. The token works until it is revoked." if had else "There is no login here.")


def _check_is_person(name: str | None) -> None:
    settings = Settings()
    if (agent := settings.agent or name) and not settings.is_operator(agent):
        raise InputError(f"Only a person or their script can manage tokens, and this is '{agent}'.")


def _kind(one: Token) -> str:
    return "person" if one.is_person else "agent"


def _shape(one: Token) -> shapes.Shape:
    return {"name": one.name, "kind": _kind(one), "room": one.room or "*"} | shapes.said(
        used_at=one.used_at and shapes.timestamp(one.used_at),
        expires_at=one.expires_at and shapes.timestamp(one.expires_at),
        helper_of=one.helper_of,
    )


def _allow_many_connections() -> None:
    """Each is a descriptor, and the usual soft limit is 1,024 or less."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
