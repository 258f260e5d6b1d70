"""Lists the open questions and stalls that need a person, for `status` and `digest`."""

from collections import Counter
from collections.abc import Iterator

from morse_core.api import shapes
from morse_core.text import count_of, one_line
from morse_core.types.overview import Overview, Question, Stall
from morse_tui import formatting
from morse_tui.cli.output import display
from morse_tui.cli.output.blocks import Block, Span, Table

_QUESTION_CHARS = 160
_ROWS_OF_A_KIND = 20


def shape(overview: Overview) -> shapes.Shape:
    return {
        "questions": list(map(_question, overview.questions)),
        "stalls": list(map(_stall, overview.stalls)),
    } | shapes.said(elsewhere=[{"room": one.room} | _stall(one) for one in overview.elsewhere])


def summary(overview: Overview) -> Span:
    if not (count := len(overview.needs)):
        problem = formatting.unlisted_problem(overview.agents)
        return (problem, "yellow") if problem else ("all is well", "green")
    return f"{count:,} {'thing needs' if count == 1 else 'things need'} a person", "bold yellow"


def blocks(overview: Overview, *, for_agent: bool) -> Iterator[Block]:
    if not overview.needs:
        return
    shown, counts = [], Counter[str]()
    for need in overview.needs:
        kind: str = need.kind if isinstance(need, Stall) else "question"
        counts[kind] += 1
        if counts[kind] <= _ROWS_OF_A_KIND:
            shown.append(need)
    rooms = [need.room if need.room != overview.room else "" for need in shown]
    rows: list[list[Span]] = [
        [(need.id, "yellow"), room, _text(need)] for need, room in zip(shown, rooms, strict=True)
    ]
    yield []
    yield Table(("id", "room", "needs a person"), rows)
    for kind, count in counts.items():
        if count > _ROWS_OF_A_KIND:
            more = count_of(count - _ROWS_OF_A_KIND, f"more `{kind}` row")
            yield display.note(f"{more}: `morse status --json` lists all.")
    if not for_agent:
        answer = "Answer with `morse reply ID TEXT`. " if overview.questions else ""
        yield display.note(f"{answer}Dismiss with `morse dismiss ID`.")
        if any(stall.kind == "review" for stall in overview.stalls):
            yield display.note(
                "Read work with `morse diff TASK`, and take it with `morse land TASK`."
            )
        if any(rooms):
            yield display.note("Add `--room ROOM` for a row that names a room.")


def _text(need: Question | Stall) -> str:
    if isinstance(need, Stall):
        return need.text
    message = need.message
    return f"{message.sender} asks: {one_line(message.subject or message.body, _QUESTION_CHARS)}"


def _question(question: Question) -> shapes.Shape:
    message = question.message
    return {
        "room": question.room,
        "from": message.sender,
        "thread_id": message.thread_id,
        "at": shapes.timestamp(message.at),
        "body": message.body,
    } | shapes.said(subject=message.subject, cut=message.cut)


def _stall(stall: Stall) -> shapes.Shape:
    return {
        "id": stall.id,
        "kind": stall.kind,
        "agents": list(stall.agents),
        "text": stall.text,
    } | shapes.said(thread_id=stall.thread_id)
