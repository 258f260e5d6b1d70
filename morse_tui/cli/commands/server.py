"""`morse serve`, which serves the store to other machines, and `migrate`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer

from morse_core import service
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.system import garbage
from morse_core.text import count_of
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import Json, Toon
from morse_tui.cli.output.printing import write
from morse_tui.cli.output.progress import Stages


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port. 0 picks a free one.")] = 7463,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The certificate chain, as PEM.")
    ] = None,
    tls_key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Its private key, as PEM.")
    ] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="No TLS, behind a proxy, a VPN or a container bridge.")
    ] = False,
) -> None:
    """Serve the rooms to other machines and containers.

    On any address but loopback it needs --tls-cert and --tls-key, or --plain. Each client needs a
    token from `morse token add`.
    """
    if (tls_cert is None) != (tls_key is None) or (plain and tls_cert):
        raise InputError("Give --tls-cert and --tls-key together, or --plain alone.")
    # `morse --help` and shell completion load this module too, and must not wait for uvicorn.
    from morse_core.server import app  # noqa: PLC0415

    tls = (tls_cert, tls_key) if tls_cert and tls_key else None
    settings = Settings()
    with app.listen(host, port, is_protected=plain or bool(tls)) as listener, Stages() as stages:
        shown = f"[{host}]" if ":" in host else host
        url = f"http{'s' if tls else ''}://{shown}:{listener.getsockname()[1]}"
        app.allow_many_connections()
        server = app.Server(settings, tls=tls, on_upgrade=stages.upgrading)
        garbage.end_start_up()
        asyncio.run(server.run_on(listener, lambda: write(f"Serving {settings.store} at {url}")))


def migrate(
    context: typer.Context,
    to: Annotated[str, typer.Option(metavar="URL", help="An empty PostgreSQL database.")],
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Copy the store into PostgreSQL, so that servers can share it.

    The copy is checked, and the store is left as it is.
    """
    call = Invocation(context, json=json, toon=toon)
    with Stages() as stages:
        rows = service.migrate(to, stages.show)
    shape = {table: rows[table] for table in ("rooms", "messages", "tasks", "tokens")}
    what = ", ".join(count_of(count, table.removesuffix("s")) for table, count in shape.items())
    call.output.result(
        dict(shape), [[f"Copied and checked {what}. Set MORSE_DB to that URL for `morse serve`."]]
    )
