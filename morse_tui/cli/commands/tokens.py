"""`morse token`, which issues, lists and revokes the tokens that a server accepts."""

import sys
from typing import Annotated

import typer

from morse_core import names
from morse_core.api import shapes
from morse_core.service import procedures
from morse_core.text import count_of
from morse_core.types.tokens import Token
from morse_tui.cli import periods
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, Toon
from morse_tui.cli.output.blocks import Table
from morse_tui.cli.output.printing import write

token = typer.Typer(help="Issue, list and revoke the tokens that a server accepts.")
Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's or the person's.")]


@token.command("add")
def add(
    context: typer.Context,
    name: Name,
    person: Annotated[bool, typer.Option("--person", help="It may do everything.")] = False,
    all_rooms: Annotated[bool, typer.Option("--all-rooms", help="With --person.")] = False,
    expires: Annotated[str | None, typer.Option(metavar="AGE", help="Such as 30d.")] = None,
    as_: As = None,
) -> None:
    """Print a new token for this room. It is shown once: only its hash is kept."""
    call = Invocation(context, as_)
    _check_is_person(call)
    seconds = None if expires is None else periods.age(expires)
    secret, made = call.run(
        lambda room: procedures.issue_token(
            room, name, person=person, all_rooms=all_rooms, seconds=seconds
        )
    )
    write(secret)
    if sys.stderr and sys.stderr.isatty():
        whose = f"the {_kind(made)} {made.name}, in {made.room or 'all rooms'}"
        print(f"morse: That is for {whose}. It is not shown again.", file=sys.stderr)


@token.command("list")
def list_tokens(
    context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False
) -> None:
    """Show whose tokens there are, for which rooms, and when each was last used."""
    call = Invocation(context, as_, json, toon)
    _check_is_person(call)
    found = list(map(_shape, call.run(lambda room: room.tokens.listed())))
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
    call.output.result({"tokens": found}, [table if found else ["There are no tokens."]])


@token.command("revoke")
def revoke(
    context: typer.Context, name: Name, as_: As = None, json: Json = False, toon: Toon = False
) -> None:
    """End a name's tokens for this room and those of its helpers, and cut their connections."""
    call = Invocation(context, as_, json, toon)
    _check_is_person(call)
    ended = call.run(lambda room: room.tokens.revoke(name))
    whose = ", ".join(dict.fromkeys(one.name for one in ended))
    call.output.result(
        {"revoked": list(map(_shape, ended))},
        [[f"Revoked {count_of(len(ended), 'token')}: {whose}."]],
    )


def _check_is_person(call: Invocation) -> None:
    settings = call.settings
    names.check_is_person("manage tokens", settings.agent or call.as_option, settings.operator)


def _kind(one: Token) -> str:
    return "person" if one.is_person else "agent"


def _shape(one: Token) -> shapes.Shape:
    return {"name": one.name, "kind": _kind(one), "room": one.room or "*"} | shapes.said(
        used_at=one.used_at and shapes.timestamp(one.used_at),
        expires_at=one.expires_at and shapes.timestamp(one.expires_at),
        helper_of=one.helper_of,
    )
