"""`morse prune` and `reset`. Each says what it would delete, and asks first."""

from typing import Annotated

import typer

from morse_core.errors import InputError
from morse_core.fleet import leftovers
from morse_core.service import procedures
from morse_core.text import count_of
from morse_core.types.upkeep import Plan
from morse_tui.cli import periods
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import Json, Toon
from morse_tui.cli.output.printing import has_terminal, show
from morse_tui.cli.output.progress import progress

Force = Annotated[bool, typer.Option("--force", help="Do not ask. Needed without a terminal.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")]


def prune(
    context: typer.Context,
    older_than: Annotated[
        str, typer.Option(metavar="AGE", help="Delete what is older, such as 30d, 12h or 2w.")
    ],
    retire: Annotated[
        bool,
        typer.Option("--retire", help="Also retire agents gone that long, with no unread mail."),
    ] = False,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Delete the room's old messages, and free the space.

    Unread mail and unanswered questions stay. It says what would go, and asks first.

    $ morse prune --older-than 30d
    """
    call, age = Invocation(context, json=json, toon=toon), periods.age(older_than)
    plan = call.look(lambda room: room.maintenance.plan_prune(age, retire=retire))
    what = f"{count_of(plan.messages, 'message')} older than {older_than} from {plan.room}"
    what += f", and the roster entries of {', '.join(plan.agents)}" if plan.agents else ""
    _carry_out(call, plan, what, force=force, dry_run=dry_run)


def reset(
    context: typer.Context,
    force: Force = False,
    dry_run: DryRun = False,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Empty the room.

    This deletes its messages and counters, and the agents that are not running. It says what would
    go, and asks first.
    """
    call = Invocation(context, json=json, toon=toon)
    plan = call.look(lambda room: room.maintenance.plan_reset())
    what = (
        f"{count_of(plan.messages, 'message')} ({plan.unread:,} unread), the counters and "
        f"{count_of(len(plan.agents), 'agent')} from {plan.room}"
    )
    _carry_out(call, plan, what, force=force, dry_run=dry_run)


def confirm(action: str) -> None:
    """Asks the person whether to do `action`, and aborts the command unless they agree."""
    if not has_terminal():
        raise InputError(f"This would {action}. With no terminal to ask on, add --force.")
    show([[f"This will {action}."]])
    typer.confirm("Go ahead?", abort=True)


def _carry_out(call: Invocation, plan: Plan, what: str, *, force: bool, dry_run: bool) -> None:
    shape = {"room": plan.room, "messages": plan.messages, "agents": plan.agents}
    if dry_run or not (plan.messages or plan.agents or plan.is_reset):
        said = (
            f"Would delete {what}." if dry_run else f"Nothing in {plan.room} is that old and read."
        )
        if not dry_run:
            call.run(lambda room: leftovers.remove(room, ()))
        call.output.result(shape | {"deleted": False}, [[said]])
        return
    if not force:
        confirm(f"delete {what}")
    with progress("Deleting", plan.messages) as advance:
        deleted, freed = call.run(lambda room: procedures.carry_out(room, plan, advance))
    call.run(lambda room: leftovers.remove(room, plan.agents))
    call.output.result(
        shape | {"messages": deleted, "deleted": True, "freed_bytes": freed},
        [[f"Deleted {what}. Freed {freed / 2**20:,.1f} MiB."]],
    )
