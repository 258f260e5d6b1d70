"""`morse task`, which adds, takes, finishes and lists tasks."""

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import Annotated

import typer

from morse_core import Member, MorseError, Task, limits, names
from morse_core.api import shapes
from morse_core.errors import InputError
from morse_core.rules.tasks import describe_state
from morse_core.service.interfaces import Room
from morse_core.text import one_line, some_of
from morse_tui.cli.errors import complain
from morse_tui.cli.invocation import Invocation, record_worktree
from morse_tui.cli.options import As, Json, To, Toon, body_of
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Quote

Id = Annotated[str, typer.Argument(metavar="ID", help="Such as 12.")]
Note = Annotated[str | None, typer.Option(help="A line for its author and its owner.")]
Result = tuple[shapes.Shape, list[Block]]

task = typer.Typer()


@task.callback(invoke_without_command=True)
def group(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """List the tasks, or add, send back or reassign one.

    An ID is 12, #12 or t12. Agents take and finish tasks by themselves.

    $ morse task add 'Add a discount code' --to api
    $ morse task reopen 12 --note 'Use cents, not floats'
    """
    if not context.invoked_subcommand:
        list_(context, as_=as_, json=json, toon=toon)


@task.command()
def add(
    context: typer.Context,
    title: Annotated[list[str], typer.Argument(metavar="TITLE", help="What is to be done.")],
    body: Annotated[str | None, typer.Option(help="The details, or - for standard input.")] = None,
    to: Annotated[str | None, typer.Option(help="Who may take it. Default: any agent.")] = None,
    after: Annotated[
        list[str] | None, typer.Option(metavar="IDS", help="Tasks that it waits on, such as 4,7.")
    ] = None,
    paths: Annotated[
        list[str] | None,
        typer.Option(help="Files that its owner will hold, as gitignore patterns: 'src/**,*.sql'."),
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Add a task.

    Once it can be started, one agent that may take it is told. Give several ids or patterns with
    commas between them, or repeat the option. A pattern starts at the repository's root, and a
    backslash before a comma keeps the comma in it. Quote the title if you give --after or --paths.
    """
    if len(title) > 1 and (after or paths):  # as when a shell has expanded a pattern
        raise InputError(
            f"'{one_line(title[-1], 80)}' could belong to the title or to an option. "
            "Quote the title and each pattern, and put commas between ids or patterns."
        )
    blockers = [_parse_id(one) for one in _split_at_commas(after)]
    details = body and body_of([body])
    call = Invocation(context, as_, json, toon)

    async def work(room: Room, me: Member) -> Result:
        added = await me.add_task(
            " ".join(title), body=details, to=to, after=blockers, paths=_split_at_commas(paths)
        )
        state = describe_state(added).removesuffix(", with no owner")
        return {"task": shapes.task(added)}, [[f"Added task {added.id}. It is {state}."]]

    _change_task(call, work)


@task.command()
def take(
    context: typer.Context,
    task_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="Default: the oldest that you may take.")
    ] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Take an open task, and print it.

    In your worktree, this first merges the work that the task builds on. With no id and no task to
    take, it says so and exits 0.
    """
    wanted = None if task_id is None else _parse_id(task_id)
    call = Invocation(context, as_, json, toon)

    async def work(room: Room, me: Member) -> Result:
        taken = await me.take_task(wanted)
        await record_worktree(room, me)
        if taken is None:
            none = "No task is open to you. One that opens comes as mail, so don't poll."
            return {"task": None}, [display.note(none)]
        shape = shapes.taken(taken) | shapes.said(hint=taken.advice)
        return shape, list(_taken_blocks(call, taken, me))

    _change_task(call, work)


@task.command()
def done(
    context: typer.Context,
    task_id: Id,
    note: Note = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Finish a task, and commit your worktree.

    Its author gets the note. The result names a task that you could take next.
    """
    call = Invocation(context, as_, json, toon)

    async def work(room: Room, me: Member) -> Result:
        ended = await me.finish_task(_parse_id(task_id), note=note)
        where = f", as {ended.task.commit[:12]} on {ended.task.branch}" if ended.task.commit else ""
        blocks: list[Block] = [[f"Task {ended.task.id} is ", display.word("done"), f"{where}."]]
        if ended.task.advice:
            blocks.append([(ended.task.advice, "yellow")])
        if ended.next:
            how = call.suggest(me.name, f"task take {ended.next.id}")
            blocks += [[f"Next, you could run: {how}"], Quote(ended.next.title)]
        return shapes.finished(ended) | shapes.said(hint=ended.task.advice), blocks

    _change_task(call, work)


@task.command()
def drop(
    context: typer.Context,
    task_id: Id,
    note: Note = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Give up a task that you took, so that it is open again."""
    call = Invocation(context, as_, json, toon)

    async def work(room: Room, me: Member) -> Result:
        dropped = await me.drop_task(_parse_id(task_id), note=note)
        return {"task": shapes.task(dropped)}, [[f"Task {dropped.id} is open again."]]

    _change_task(call, work)


@task.command()
def cancel(
    context: typer.Context,
    task_id: Id,
    note: Note = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Call a task off.

    The tasks that wait on it keep waiting.
    """
    call = Invocation(context, as_, json, toon)

    async def work(room: Room, me: Member) -> Result:
        cancelled = await me.cancel_task(_parse_id(task_id), note=note)
        return {"task": shapes.task(cancelled)}, [[f"Task {cancelled.id} is cancelled."]]

    _change_task(call, work)


@task.command()
def reopen(
    context: typer.Context,
    task_id: Id,
    note: Annotated[str, typer.Option(help="What to change, or - for standard input.")],
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Send a finished task back to its owner."""
    call, text = Invocation(context, as_, json, toon), body_of([note])

    async def work(room: Room, me: Member) -> Result:
        reopened = await me.reopen_task(_parse_id(task_id), text)
        return {"task": shapes.task(reopened)}, [display.task_state(reopened)]

    _change_task(call, work)


@task.command()
def assign(
    context: typer.Context,
    task_id: Id,
    to: To,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Give an unfinished task to another agent.

    The new owner gets what the last one had committed.
    """
    call = Invocation(context, as_, json, toon)

    async def work(room: Room, me: Member) -> Result:
        assigned = await me.assign_task(_parse_id(task_id), to)
        return {"task": shapes.task(assigned)}, [display.task_state(assigned)]

    _change_task(call, work)


@task.command("list")
def list_(
    context: typer.Context,
    all_: Annotated[bool, typer.Option("--all", help="Finished and cancelled ones too.")] = False,
    after: Annotated[str | None, typer.Option(metavar="ID", help="Start after this task.")] = None,
    limit: Annotated[
        int, typer.Option("--limit", "-n", min=1, max=limits.HISTORY, help="How many to a page.")
    ] = 50,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """List the unfinished tasks, oldest first."""
    call = Invocation(context, as_, json, toon)
    start = 0 if after is None else _parse_id(after)
    found = call.look(
        lambda room: room.queries.tasks(finished=all_, after=start, limit=limit + 1), asks_git=True
    )
    page, hint = found[:limit], None
    which = ("further " if start else "") + ("" if all_ else "unfinished ")
    none = (
        f"There is no {which}task. Add one with: {call.suggest(call.as_option, 'task add TITLE')}"
    )
    blocks = [display.tasks(page) if page else display.note(none)]
    if len(found) > limit:
        words = f"task list{' --all' * all_} -n {limit} --after {page[-1].id}"
        blocks.append(display.note(hint := f"Next page: {call.suggest(call.as_option, words)}"))
    call.output.result({"tasks": list(map(shapes.task, page))} | shapes.said(hint=hint), blocks)


def _change_task(call: Invocation, work: Callable[[Room, Member], Awaitable[Result]]) -> None:
    """Makes a change to a task, and prints the result that `work` returns."""
    shape, blocks = call.run(lambda room: work(room, call.speaker(room)), to_the_end=True)
    try:
        call.output.result(shape, blocks)
    except MorseError as error:
        if not (changed := shape["task"]):
            raise
        # The change is made, and exit 3 would have the caller add or take another.
        complain(f"Task {changed['id']} is {changed['state']}. {error}")


def _taken_blocks(call: Invocation, taken: Task, me: Member) -> Iterator[Block]:
    yield [f"Task {taken.id} is yours, from ", display.name(taken.author), "."]
    yield Quote(taken.title)
    if taken.body:
        yield Quote(f"\n{taken.body}")
    if taken.note:
        yield ["It was opened again with this note:"]
        yield Quote(taken.note)
    for before in taken.builds_on:
        at = f", at {before.commit[:12]}" if before.commit else ""
        yield [f"It builds on task {before.id}{at}."]
        yield from [Quote(before.note)] if before.note else []
    if taken.merged:
        yield [f"Merged into your worktree: {one_line(some_of(taken.merged))}."]
    if taken.conflicts:
        yield [("These files have conflicts:", "yellow")]
        yield Quote("\n".join(map(one_line, taken.conflicts)))
    if taken.advice:
        yield [(taken.advice, "yellow")]
    if taken.paths:
        yield ["You hold these paths:"]
        yield Quote("\n".join(taken.paths))
    how = call.suggest(me.name, f"task done {taken.id} --note TEXT")
    yield display.note(f"When it is finished: {how}")


def _parse_id(text: str) -> int:
    if match := re.fullmatch(names.TASK_ID, text.strip()):
        return int(match[1])
    raise InputError(f"'{one_line(text, 40)}' is not a task's id. `morse task list` shows them.")


def _split_at_commas(values: list[str] | None) -> list[str]:
    """Splits each value at its commas, except at a comma that follows a backslash."""
    return [part.strip() for value in values or () for part in re.split(r"(?<!\\),", value)]
