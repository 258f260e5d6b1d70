"""`morse export`, which writes a room or a thread a batch at a time, so any size fits in memory."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from morse_core import Receipt, Task
from morse_core.api import shapes
from morse_core.errors import InputError, MorseError
from morse_core.service import procedures
from morse_core.service.interfaces import Room
from morse_core.text import count_of, one_line, visible
from morse_core.types.log import Entry
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.output.printing import is_terminal, write
from morse_tui.cli.output.progress import progress

Format = Literal["jsonl", "markdown"]


def export(
    context: typer.Context,
    thread: Annotated[str | None, typer.Option(help="Only this thread.")] = None,
    format: Annotated[
        Format | None,
        typer.Option(
            metavar="|".join(get_args(Format)), help="Default: markdown for a .md file, else jsonl."
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A new file. Default: standard output.")
    ] = None,
) -> None:
    """Write out the room or a thread, as JSON Lines or Markdown.

    Receipts are included. It never overwrites a file.
    """
    output = None if output == Path("-") else output
    by_suffix = format is None and output is not None and output.suffix.lower() == ".md"
    is_markdown = format == "markdown" or by_suffix

    async def work(room: Room) -> None:
        here = await room.name()
        total = await room.queries.count(thread)
        # A bar would be drawn over the very lines that it counts.
        quiet = output is None and is_terminal()
        with (
            _line_writer(output) as write_line,
            nullcontext() if quiet else progress("Exporting", total) as advance,
        ):
            if is_markdown:
                write_line(f"# {_code(here)}" + (f", thread {_code(thread)}" if thread else ""))
            async for batch in procedures.export(room, thread):
                write_line("\n".join(map(_markdown if is_markdown else _json_line, batch)))
                if advance:
                    advance(len(batch))
        if output:
            write(f"Wrote {count_of(total, 'message')} to {one_line(str(output))}.")

    Invocation(context).run(work)


@contextmanager
def _line_writer(path: Path | None) -> Iterator[Callable[[str], None]]:
    """Yields a function that writes to a new file, or to standard output if `path` is `None`."""
    if path is None:
        yield write
        return
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise InputError(f"Cannot create {path} ({error.strerror}). Choose another file.") from None
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            yield lambda text: print(text, file=file)
    except BaseException as error:
        path.unlink()  # half an export would pass for a whole one
        if isinstance(error, OSError):
            raise MorseError(f"Cannot write {path} ({error.strerror}). It was removed.") from error
        raise


def _json_line(entry: Entry) -> str:
    message = entry.message
    line = shapes.logged(message) | shapes.said(to=list(message.to), reply_to=message.reply_to)
    line |= shapes.said(task=entry.task and shapes.task(entry.task))
    return shapes.encode(line | {"receipts": list(map(_receipt, entry.receipts))}, "json")


def _receipt(one: Receipt) -> shapes.Shape:
    return {"to": one.to, "state": one.state, "verdict": one.verdict} | shapes.said(
        inlined=one.inlined,
        crossed=list(one.crossed),
        read_at=one.read_at and shapes.timestamp(one.read_at),
        replied_at=one.replied_at and shapes.timestamp(one.replied_at),
    )


def _markdown(entry: Entry) -> str:
    """Returns a message as Markdown. Its body is fenced, so no heading, link or HTML can act."""
    message, at = entry.message, shapes.timestamp(entry.message.at)
    if message.kind == "system":
        return f"\n{at} {_code(message.body)}"
    to = ", ".join(map(_code, message.to))
    body = visible(message.body).removesuffix("\n")
    fence = _fence(body, 3)
    return "\n".join(
        [
            f"\n## {_code(message.sender)}{' (person)' if message.person else ''} → {to}\n",
            f"{message.kind} #{message.id}, thread {message.thread_id}, {at}"
            + (f", subject {_code(message.subject)}" if message.subject else ""),
            f"\n{fence}text\n{body}\n{fence}\n",
            *(_task_lines(entry.task) if entry.task else ()),
            *(f"- {_code(one.to)}: {one.state} ({one.verdict})" for one in entry.receipts),
        ]
    )


def _task_lines(task: Task) -> Iterator[str]:
    yield f"- state: {task.state}"
    facts: dict[str, Sequence[object]] = {
        "owner": [task.owner],
        "after": task.after,
        "paths": task.paths,
        "note": [task.note],
    }
    for label, values in facts.items():
        if any(values):
            yield f"- {label}: {', '.join(_code(str(value)) for value in values)}"


def _code(text: str) -> str:
    """Returns `text` as inline code."""
    fence, space = _fence(text, 1), " " * ("`" in text)
    return f"{fence}{space}{one_line(text)}{space}{fence}"


def _fence(text: str, shortest: int) -> str:
    """Returns a run of backticks that is longer than any in `text`."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
