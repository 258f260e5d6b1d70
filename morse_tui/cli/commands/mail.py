"""`morse send`, `reply`, `ask`, `wait` and `inbox`."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Annotated

import typer

from morse_core import Answer, Handover, Member, Message, MorseError, Sent, names
from morse_core.api import shapes
from morse_core.rules.paging import RESULT_PAGE
from morse_core.service.interfaces import Room
from morse_core.text import count_of
from morse_core.types.mail import Wake
from morse_tui import formatting
from morse_tui.cli.errors import complain
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import As, Json, To, Toon, body_of
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block

_WORTH_A_HINT_SECONDS = 30
_MAIL_IS_KEPT = "Your mail is kept until you are resumed."
EXIT_CODES = {"replied": 0, "timeout": 1, "interrupted": 2}

Text = Annotated[
    list[str],
    typer.Argument(metavar="TEXT", help="The message, or - to read it from standard input."),
]
Subject = Annotated[str | None, typer.Option(help="A subject line.")]
Now = Annotated[bool, typer.Option("--now", help="Cut in between two tool calls. For people only.")]
Timeout = Annotated[float | None, typer.Option(metavar="SECONDS", help="How long to wait.")]


def send(
    context: typer.Context,
    to: To,
    text: Text,
    subject: Subject = None,
    thread: Annotated[str | None, typer.Option(help="Continue this thread.")] = None,
    reply_to: Annotated[int | None, typer.Option(metavar="ID", help="Answer this message.")] = None,
    queue: Annotated[
        bool, typer.Option("--queue", help="Allow a name that has not joined.")
    ] = False,
    now: Now = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Send a message, or give an agent a job.

    The agent is told between turns. Put -- before text that starts with a dash.

    $ morse send lead Add a discount code to the cart
    """
    call, body = Invocation(context, as_, json, toon), body_of(text)
    sent = call.run(
        lambda room: call.speaker(room).send(
            to, body, subject=subject, thread_id=thread, reply_to=reply_to, queue=queue, now=now
        ),
        to_the_end=True,
    )
    _show_sent(call, sent)


def reply(
    context: typer.Context,
    thread: Annotated[str, typer.Argument(metavar="THREAD", help="A thread id, such as t12.")],
    text: Text,
    to: Annotated[str | None, typer.Option(help="Default: the asker, or who wrote last.")] = None,
    now: Now = False,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Answer a question, or continue a thread.

    `morse status` lists the questions that wait for you, each with its thread.

    $ morse reply t12 Yes, use cents
    """
    call, body = Invocation(context, as_, json, toon), body_of(text)
    _show_sent(
        call,
        call.run(
            lambda room: call.speaker(room).reply(thread, body, to=to, now=now),
            to_the_end=True,
        ),
    )


def ask(
    context: typer.Context,
    to: To,
    text: Text,
    subject: Subject = None,
    timeout: Timeout = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Ask a question, and wait for the answer.

    A pattern, a role or a skill picks one of the agents that match. Exits 0 with an answer, 1 if
    the time ran out, and 2 if other mail or a stop came first. `morse wait --thread` goes on
    waiting.
    """
    call, body = Invocation(context, as_, json, toon), body_of(text)
    _receive(
        call,
        lambda me, handover: me.ask(to, body, subject=subject, timeout=timeout, handover=handover),
    )


def wait(
    context: typer.Context,
    thread: Annotated[
        str | None, typer.Option(help="Wait for this question's answer, as ask does.")
    ] = None,
    timeout: Timeout = None,
    as_: As = None,
    json: Json = False,
    toon: Toon = False,
) -> None:
    """Wait until mail comes, and print it.

    The wait also ends when the time runs out, or when every agent and task in the room is done.
    """

    async def park(me: Member, handover: Handover) -> Answer | Wake:
        if thread is None:
            return await me.park(timeout=timeout, handover=handover)
        return await me.wait_for_reply(thread, timeout=timeout, handover=handover)

    _receive(Invocation(context, as_, json, toon), park)


def inbox(context: typer.Context, as_: As = None, json: Json = False, toon: Toon = False) -> None:
    """Print your unread mail, and mark it as read."""
    _receive(Invocation(context, as_, json, toon), lambda me, handover: me.inbox(handover=handover))


def handover_for(call: Invocation, me: Member, *, beside: int = 0) -> Handover:
    """Returns a handover of one page of mail, less `beside`, or of all mail at a terminal.

    A harness cuts a command's long output short, just as it cuts a tool's result.
    """
    return me.handover(size=None if call.output.is_for_a_person else RESULT_PAGE - beside)


def mail_heading(call: Invocation, mail: Sequence[Message], me: Member) -> list[Block]:
    """Returns a line on how to see the mail again. It goes first: `| head` may hide the rest."""
    if not mail:
        return []
    again = call.suggest(me.name, f"history --ids {','.join(str(one.id) for one in mail)}")
    return [display.note(f"{count_of(len(mail), 'message')} below, now read. See again: {again}")]


def mail_blocks(call: Invocation, mail: Sequence[Message], me: Member) -> Iterator[Block]:
    yield from display.messages(mail, for_agent=call.output.agent is not None)
    if any(message.kind == "ask" for message in mail):
        yield display.note(f"Answer an ask with: {call.suggest(me.name, 'reply THREAD TEXT')}")
    if offered := [message.id for message in mail if message.kind == "task"]:
        take = call.suggest(me.name, f"task take {offered[0] if len(offered) == 1 else 'ID'}")
        yield display.note(f"Take a task before you start on it: {take}")
    if me.unread and not me.stopped:
        yield display.note(
            f"{count_of(me.unread, 'more message')} unread: {call.suggest(me.name, 'inbox')}"
        )


def _receive(
    call: Invocation,
    take: Callable[[Member, Handover], Awaitable[Answer | Wake | list[Message]]],
) -> None:
    """Collects mail with `take` and prints it. The mail counts as read only once it is printed."""

    async def work(room: Room) -> int:
        me = call.speaker(room)
        handover, began = handover_for(call, me), time.monotonic()
        received = await take(me, handover)
        if isinstance(received, Answer):
            shape = shapes.answer(received)
            shape |= {} if received.reply else {"hint": _how_to_resume(call, received, me)}
            blocks = list(
                _answer_blocks(call, received, me, await _question_progress(room, received))
            )
        elif isinstance(received, Wake):
            shape, blocks = (
                shapes.wake(received),
                list(_wake_blocks(call, received, me, time.monotonic() - began)),
            )
        else:
            shape = {"messages": shapes.mail(received), "count": len(received)}
            blocks = [*mail_heading(call, received, me), *mail_blocks(call, received, me)] or [
                display.note("No mail.")
            ]
        call.output.result(shape | shapes.said(unread=me.unread), blocks)
        handover.keep()
        return EXIT_CODES[received.outcome] if isinstance(received, Answer) else 0

    raise typer.Exit(call.run(work))


def _wake_blocks(call: Invocation, wake: Wake, me: Member, seconds: float) -> Iterator[Block]:
    yield from mail_heading(call, wake.inbox, me)
    yield from mail_blocks(call, wake.inbox, me)
    if wake.converged:
        yield [("The room has converged: every agent is done.", "green"), " You may stop waiting."]
    elif me.stopped:
        yield display.note(f"Waited {seconds:,.0f} s. {_MAIL_IS_KEPT}")
    elif not wake.inbox:
        yield display.note(f"No mail in {seconds:,.0f} s.")
        if seconds >= _WORTH_A_HINT_SECONDS:
            yield display.note("If your shell allows a longer command, add --timeout SECONDS.")


def _answer_blocks(call: Invocation, answer: Answer, me: Member, progress: str) -> Iterator[Block]:
    mail = [*filter(None, [answer.reply]), *answer.inbox]
    yield from mail_heading(call, mail, me)
    yield from mail_blocks(call, mail, me)
    if answer.crossed:
        yield [(f"Crossed: you asked before seeing {display.numbers(answer.crossed)}.", "yellow")]
    if not answer.reply:
        why = "Nothing new" if answer.receipt == "replied" else "No answer yet"
        if answer.outcome == "interrupted":
            why = "Interrupted by the stop" if me.stopped else "Interrupted by other mail"
        yield [(f"{why}.", "yellow"), progress]
        yield [_how_to_resume(call, answer, me)]


async def _question_progress(room: Room, answer: Answer) -> str:
    """Returns a sentence on the recipient's presence and whether they have read the question."""
    if answer.receipt in (None, "replied") or answer.presence is None:
        return ""
    question = names.thread_number(answer.thread_id)
    asked = (await room.queries.receipts([question])).get(question, [])
    who = asked[0].to if len(asked) == 1 else "A recipient"
    has = "has" if answer.receipt == "read" else "has not"
    return f" {who} is {formatting.PRESENCE_WORDS[answer.presence]}, and {has} read your question."


def _how_to_resume(call: Invocation, answer: Answer, me: Member) -> str:
    if call.settings.is_woken and answer.receipt == "replied":
        return f"The answer came earlier: morse thread {answer.thread_id}"
    if call.settings.is_woken:
        return "Do what else you can, then end your turn. The answer wakes you."
    resume = call.suggest(me.name, f"wait --thread {answer.thread_id}")
    if answer.receipt == "replied":
        return f"The answer came earlier: morse thread {answer.thread_id}. For more: {resume}"
    return f"Resume with: {resume}"


def _show_sent(call: Invocation, sent: Sent) -> None:
    blocks = list(display.sent(sent))
    if sent.crossed:
        unseen = f"Crossed: you wrote this before seeing {display.numbers(sent.crossed)}."
        blocks.append([(unseen, "yellow")])
    try:
        call.output.result(shapes.sent(sent), blocks)
    except MorseError as error:
        # The message is filed, and exit 3 would have the caller send it again.
        complain(f"Sent #{sent.id} on thread {sent.thread_id}. {error}")
