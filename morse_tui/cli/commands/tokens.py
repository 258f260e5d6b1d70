"""`morse token`, which issues, lists and revokes the tokens that a server accepts."""

import sys
from typing import Annotated

import typer

from morse_core import names
from morse_core.api import shapes
from morse_core.rules import tokens as rules
from morse_core.service import procedures
from morse_core.service.interfaces import Room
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
    person: Annotated[
        bool, typer.Option("--person", help="For a person, who may do everything.")
    ] = False,
    all_rooms: Annotated[
        bool, typer.Option("--all-rooms", help="With --person: for every room.")
    ] = False,
    expires: Annotated[
        str | None, typer.Option(metavar="AGE", help="How long it lasts, such as 30d.")
    ] = None,
    as_: As = None,
) -> None:
    """Print a new token for this room. It is shown once: only its hash is kept."""
    call = Invocation(context, as_)
    _check_is_person(call)
    seconds = None if expires is None else periods.age(expires)

    async def issue(room: Room) -> tuple[str, Token, list[Token]]:
        before = await procedures.visible_tokens(room)
        secret, made = await procedures.issue_token(
            room, name, person=person, all_rooms=all_rooms, seconds=seconds
        )
        after = {one.id for one in await procedures.visible_tokens(room)}
        return secret, made, [one for one in before if one.id not in after]

    secret, made, ended = call.run(issue)
    write(secret)
    if ended:
        print(f"morse: Someone else had given that name. {_revoked(ended)}", file=sys.stderr)
    if sys.stderr and sys.stderr.isatty():
        whose = f"the {_kind(made)} {made.name}, in {made.room or 'all rooms'}"
        print(f"morse: That is for {whose}. It is not shown again.", file=sys.stderr)


@token.command("list")
def list_tokens(
    context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False
) -> None:
    """Show whose tokens there are, for which rooms, who issued each, and its last use."""
    call = Invocation(context, as_, json, toon)
    _check_is_person(call)
    found = list(map(_shape, call.run(lambda room: room.tokens.listed())))
    keys = {
        "name": "",
        "kind": "",
        "room": "",
        "used_at": "never",
        "expires_at": "",
        "issuer": "",
    }
    headings = ["name", "kind", "room", "last used", "expires", "issuer"]
    table = Table(headings, [[one.get(key, blank) for key, blank in keys.items()] for one in found])
    call.output.result({"tokens": found}, [table if found else ["There are no tokens."]])


@token.command("revoke")
def revoke(
    context: typer.Context, name: Name, as_: As = None, json: Json = False, toon: Toon = False
) -> None:
    """End a name's tokens for this room, and all that were issued through them."""
    call = Invocation(context, as_, json, toon)
    _check_is_person(call)

    async def revoke_and_look(room: Room) -> tuple[list[Token], list[Token]]:
        live = await room.tokens.listed()
        theirs = rules.named(live, name, await room.name())
        ended = await room.tokens.revoke(name)
        return ended, [one for one in theirs if one.id not in {gone.id for gone in ended}]

    ended, left = call.run(revoke_and_look)
    lines = [_revoked(ended)]
    lines += [
        f"{one.name} still has a token from {_issuer(one)}, who can revoke it." for one in left
    ]
    call.output.result({"revoked": list(map(_shape, ended))}, [[line] for line in lines])


def _revoked(ended: list[Token]) -> str:
    whose = ", ".join(dict.fromkeys(one.name for one in ended))
    return f"Revoked {count_of(len(ended), 'token')}: {whose}."


def _issuer(one: Token) -> str:
    return one.helper_of or one.issued_by or "(host)"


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
        issuer=_issuer(one),
    )
