"""Sending mail and receiving it."""

import gc
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from morse_core import Answer, Handover, Member, Message, MorseError, Sent
from morse_core.mcp_server import shapes
from morse_core.rules.paging import RESULT_PAGE
from morse_core.text import count_of
from morse_tui.cli import complain, display
from morse_tui.cli.common import As, Json, Toon, body_of, next_command, run, speaker
from morse_tui.cli.output import Block, Output

if TYPE_CHECKING:
    from morse_core.service.interfaces import Room

EXIT_CODES = {"replied": 0, "timeout": 1, "interrupted": 2}

To = Annotated[str, typer.Argument(metavar="TO", help="Names (a,b), skill:TAG, or all.")]
Text = Annotated[list[str], typer.Argument(metavar="TEXT", help="Words, or - for standard input.")]
Subject = Annotated[str | None, typer.Option(help="A subject line.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="How long to park.")]


def send(
    to: To,
    text: Text,
    subject: Subject = None,
    thread: Annotated[str | None, typer.Option(help="Continue this thread.")] = None,
    reply_to: Annotated[int | None, typer.Option(metavar="ID", help="Answer this message.")] = None,
    queue: Annotated[bool, typer.Option("--queue", help="Allow a name yet to join.")] = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Send a message."""
    output, body = Output(json, toon), body_of(text)
    sent = run(
        lambda room: speaker(room, as_).send(
            to, body, subject=subject, thread_id=thread, reply_to=reply_to, queue=queue
        ),
        to_the_end=True,
    )
    _show_sent(output, sent)


def reply(
    thread: Annotated[str, typer.Argument(metavar="THREAD", help="A thread id, such as t12.")],
    text: Text,
    to: Annotated[str | None, typer.Option(help="Default: the asker, or who wrote last.")] = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Answer on a thread."""
    output, body = Output(json, toon), body_of(text)
    _show_sent(
        output, run(lambda room: speaker(room, as_).reply(thread, body, to=to), to_the_end=True)
    )


def ask(
    to: To,
    text: Text,
    subject: Subject = None,
    timeout: Timeout = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Ask, and wait for the answer. Exits 0 replied, 1 timeout, 2 interrupted by other mail."""
    output, body = Output(json, toon), body_of(text)
    _receive(
        output,
        as_,
        lambda me, hand: me.ask(to, body, subject=subject, timeout=timeout, handover=hand),
    )


def wait(
    thread: Annotated[
        str | None, typer.Option(help="Resume this ask, and exit as ask does.")
    ] = None,
    timeout: Timeout = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Park until mail comes."""

    async def park(me: Member, handover: Handover) -> Answer | list[Message]:
        if thread is None:
            return await me.wait(timeout=timeout, handover=handover)
        return await me.wait_for_reply(thread, timeout=timeout, handover=handover)

    _receive(Output(json, toon), as_, park)


def inbox(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Collect unread mail."""
    _receive(Output(json, toon), as_, lambda me, hand: me.inbox(handover=hand), counted=True)


def handover_for(output: Output, me: Member, *, beside: int = 0) -> Handover:
    """A harness cuts a command's output as it does a tool's, so only a terminal gets it whole."""
    return me.handover(size=None if output.is_for_a_person else RESULT_PAGE - beside)


def mail_blocks(mail: Sequence[Message], me: Member) -> Iterator[Block]:
    yield from display.messages(mail)
    if any(message.kind == "ask" for message in mail):
        yield display.note(f"Answer an ask with: {next_command(me, 'reply THREAD TEXT')}")
    if me.unread:
        yield display.note(
            f"{count_of(me.unread, 'more message')} unread: {next_command(me, 'inbox')}"
        )


def _receive(
    output: Output,
    name: str | None,
    take: Callable[[Member, Handover], Awaitable[Answer | list[Message]]],
    *,
    counted: bool = False,
) -> None:
    async def work(room: "Room") -> int:
        me = speaker(room, name)
        handover = handover_for(output, me)
        got = await take(me, handover)
        if isinstance(got, Answer):
            shape, blocks = shapes.answer(got), list(_answer_blocks(got, me))
            shape |= {} if got.reply else {"hint": _how_to_resume(got, me)}
        else:
            shape = {"messages": shapes.mail(got)} | ({"count": len(got)} if counted else {})
            blocks = list(mail_blocks(got, me)) or [display.note("No mail.")]
        output.result(shape | shapes.said(unread=me.unread), blocks)
        handover.keep()
        return EXIT_CODES[got.outcome] if isinstance(got, Answer) else 0

    gc.enable()
    raise typer.Exit(run(work))


def _answer_blocks(answer: Answer, me: Member) -> Iterator[Block]:
    yield from mail_blocks([*filter(None, [answer.reply]), *answer.inbox], me)
    if not answer.reply:
        why = "Nothing new" if answer.receipt == "replied" else "No answer yet"
        why = "Interrupted by other mail" if answer.outcome == "interrupted" else why
        how_far = f" ({answer.receipt}; recipient {answer.presence})" if answer.receipt else ""
        yield [(f"{why}{how_far}. ", "yellow"), _how_to_resume(answer, me)]


def _how_to_resume(answer: Answer, me: Member) -> str:
    resume = next_command(me, f"wait --thread {answer.thread_id}")
    if answer.receipt == "replied":
        return f"The answer came earlier: morse thread {answer.thread_id}. For more: {resume}"
    return f"Resume with: {resume}"


def _show_sent(output: Output, sent: Sent) -> None:
    blocks: list[Block] = [[f"Sent #{sent.id} on thread {sent.thread_id}."]]
    try:
        output.result(
            shapes.sent(sent), blocks + ([[(sent.warning, "yellow")]] if sent.warning else [])
        )
    except MorseError as error:
        # The message is filed, and exit 3 would have the caller send it again.
        complain(f"Sent #{sent.id} on thread {sent.thread_id}. {error}")
