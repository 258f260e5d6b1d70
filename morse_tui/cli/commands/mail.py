"""Sending mail and receiving it."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from morse_core import Answer, Handover, Member, Message, MorseError, Sent, names
from morse_core.api import shapes
from morse_core.config.settings import Settings
from morse_core.rules.paging import RESULT_PAGE
from morse_core.text import count_of
from morse_core.types.mail import Wake
from morse_tui import formatting
from morse_tui.cli.invocation import As, Json, To, Toon, body_of, run, speaker
from morse_tui.cli.errors import complain
from morse_tui.cli.output import display
from morse_tui.cli.output.printing import Block, Output, next_command

if TYPE_CHECKING:
    from morse_core.service.interfaces import Room

_WORTH_A_HINT_SECONDS = 30
_KEPT = "Your mail is kept until you are resumed."
EXIT_CODES = {"replied": 0, "timeout": 1, "interrupted": 2}

Text = Annotated[list[str], typer.Argument(metavar="TEXT", help="Words, or - for standard input.")]
Subject = Annotated[str | None, typer.Option(help="A subject line.")]
Now = Annotated[
    bool, typer.Option("--now", help="As the operator: hand it over between two tool calls.")
]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="How long to park.")]


def send(
    to: To,
    text: Text,
    subject: Subject = None,
    thread: Annotated[str | None, typer.Option(help="Continue this thread.")] = None,
    reply_to: Annotated[int | None, typer.Option(metavar="ID", help="Answer this message.")] = None,
    queue: Annotated[bool, typer.Option("--queue", help="Allow a name yet to join.")] = False,
    now: Now = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Send a message."""
    output, body = Output(json, toon), body_of(text)
    sent = run(
        lambda room: speaker(room, as_, output).send(
            to, body, subject=subject, thread_id=thread, reply_to=reply_to, queue=queue, now=now
        ),
        to_the_end=True,
    )
    _show_sent(output, sent)


def reply(
    thread: Annotated[str, typer.Argument(metavar="THREAD", help="A thread id, such as t12.")],
    text: Text,
    to: Annotated[str | None, typer.Option(help="Default: the asker, or who wrote last.")] = None,
    now: Now = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Answer on a thread."""
    output, body = Output(json, toon), body_of(text)
    _show_sent(
        output,
        run(
            lambda room: speaker(room, as_, output).reply(thread, body, to=to, now=now),
            to_the_end=True,
        ),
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
    """Park until mail comes, or the room converges."""

    async def park(me: Member, handover: Handover) -> Answer | Wake:
        if thread is None:
            return await me.park(timeout=timeout, handover=handover)
        return await me.wait_for_reply(thread, timeout=timeout, handover=handover)

    _receive(Output(json, toon), as_, park)


def inbox(as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Collect unread mail."""
    _receive(Output(json, toon), as_, lambda me, hand: me.inbox(handover=hand))


def handover_for(output: Output, me: Member, *, beside: int = 0) -> Handover:
    """A harness cuts a command's output as it does a tool's, so only a terminal gets it whole."""
    return me.handover(size=None if output.is_for_a_person else RESULT_PAGE - beside)


def mail_heading(mail: Sequence[Message], me: Member) -> list[Block]:
    """Printed first, since `| head` hides mail that counts as read all the same."""
    if not mail:
        return []
    again = next_command(me.name, f"history --ids {','.join(str(one.id) for one in mail)}")
    return [display.note(f"{count_of(len(mail), 'message')} below, now read. See again: {again}")]


def mail_blocks(mail: Sequence[Message], me: Member) -> Iterator[Block]:
    yield from display.messages(mail, for_agent=not Settings().is_operator(me.name))
    if any(message.kind == "ask" for message in mail):
        yield display.note(f"Answer an ask with: {next_command(me.name, 'reply THREAD TEXT')}")
    if offered := [message.id for message in mail if message.kind == "task"]:
        take = next_command(me.name, f"task take {offered[0] if len(offered) == 1 else 'ID'}")
        yield display.note(f"Take a task before you start on it: {take}")
    if me.unread and not me.stopped:
        yield display.note(
            f"{count_of(me.unread, 'more message')} unread: {next_command(me.name, 'inbox')}"
        )


def _receive(
    output: Output,
    name: str | None,
    take: Callable[[Member, Handover], Awaitable[Answer | Wake | list[Message]]],
) -> None:
    async def work(room: "Room") -> int:
        me = speaker(room, name, output)
        handover, began = handover_for(output, me), time.monotonic()
        got = await take(me, handover)
        if isinstance(got, Answer):
            shape = shapes.answer(got)
            shape |= {} if got.reply else {"hint": _how_to_resume(got, me)}
            blocks = list(_answer_blocks(got, me, await _how_far(room, got)))
        elif isinstance(got, Wake):
            shape, blocks = shapes.wake(got), list(_wake_blocks(got, me, time.monotonic() - began))
        else:
            shape = {"messages": shapes.mail(got), "count": len(got)}
            blocks = [*mail_heading(got, me), *mail_blocks(got, me)] or [display.note("No mail.")]
        output.result(shape | shapes.said(unread=me.unread), blocks)
        handover.keep()
        return EXIT_CODES[got.outcome] if isinstance(got, Answer) else 0

    raise typer.Exit(run(work))


def _wake_blocks(wake: Wake, me: Member, seconds: float) -> Iterator[Block]:
    yield from mail_heading(wake.inbox, me)
    yield from mail_blocks(wake.inbox, me)
    if wake.converged:
        yield [("The room has converged: every agent is done.", "green"), " You may stop waiting."]
    elif me.stopped:
        yield display.note(f"Waited {seconds:,.0f} s. {_KEPT}")
    elif not wake.inbox:
        yield display.note(f"No mail in {seconds:,.0f} s.")
        if seconds >= _WORTH_A_HINT_SECONDS:
            yield display.note("If your shell allows a longer command, add --timeout SECONDS.")


def _answer_blocks(answer: Answer, me: Member, how_far: str) -> Iterator[Block]:
    mail = [*filter(None, [answer.reply]), *answer.inbox]
    yield from mail_heading(mail, me)
    yield from mail_blocks(mail, me)
    if answer.crossed:
        yield [(f"Crossed: you asked before seeing {display.numbers(answer.crossed)}.", "yellow")]
    if not answer.reply:
        why = "Nothing new" if answer.receipt == "replied" else "No answer yet"
        if answer.outcome == "interrupted":
            why = "Interrupted by the stop" if me.stopped else "Interrupted by other mail"
        yield [(f"{why}.", "yellow"), how_far]
        yield [_how_to_resume(answer, me)]


async def _how_far(room: "Room", answer: Answer) -> str:
    if answer.receipt in (None, "replied") or answer.presence is None:
        return ""
    question = names.thread_number(answer.thread_id)
    asked = (await room.queries.receipts([question])).get(question, [])
    who = asked[0].to if len(asked) == 1 else "A recipient"
    has = "has" if answer.receipt == "read" else "has not"
    return f" {who} is {formatting.PRESENCE_WORDS[answer.presence]}, and {has} read your question."


def _how_to_resume(answer: Answer, me: Member) -> str:
    resume = next_command(me.name, f"wait --thread {answer.thread_id}")
    if answer.receipt == "replied":
        return f"The answer came earlier: morse thread {answer.thread_id}. For more: {resume}"
    return f"Resume with: {resume}"


def _show_sent(output: Output, sent: Sent) -> None:
    blocks = list(display.sent(sent))
    if sent.crossed:
        unseen = f"Crossed: you wrote this before seeing {display.numbers(sent.crossed)}."
        blocks.append([(unseen, "yellow")])
    try:
        output.result(shapes.sent(sent), blocks)
    except MorseError as error:
        # The message is filed, and exit 3 would have the caller send it again.
        complain(f"Sent #{sent.id} on thread {sent.thread_id}. {error}")
