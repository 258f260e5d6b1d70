"""`morse login` and `logout`, which save and forget a repository's server and token."""

import asyncio
import sys
from typing import Annotated

import typer

from morse_core import service
from morse_core.config.settings import Settings
from morse_core.service import credentials
from morse_core.text import one_line
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.output.printing import write


def login(
    context: typer.Context,
    url: Annotated[str, typer.Argument(metavar="URL", help="As `morse serve` prints it.")],
) -> None:
    """Use a server's room in this repository.

    It asks for your token, or reads it from a pipe, and saves it with the address.
    """
    url = credentials.checked_url(url)
    is_typed = sys.stdin.isatty()
    given = typer.prompt("Token", hide_input=True) if is_typed else sys.stdin.readline(1000)
    saved = credentials.Login(url, credentials.checked_token(given.removeprefix("\ufeff")))

    environ = Invocation(context).settings.environ

    async def check() -> str:
        async with service.connect(url=saved.url, token=saved.token, environ=environ) as room:
            return await room.name()

    room = asyncio.run(check())
    file = credentials.save(Settings(), saved)
    write(one_line(f"This repository now uses the room {room} at {url}. The login is in {file}."))


def logout() -> None:
    """Forget this repository's server and token."""
    had = credentials.forget(Settings())
    write("Logged out. The token works until it is revoked." if had else "There is no login here.")
