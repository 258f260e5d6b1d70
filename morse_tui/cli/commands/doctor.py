"""`morse doctor`."""

from morse_core import MorseError
from morse_core.doctor import examine
from morse_core.text import count_of
from morse_tui.cli import MORSE
from morse_tui.cli.invocation import Json, Toon, run
from morse_tui.cli.output.printing import Output, Span, Table

_STYLES = {"ok": "green", "absent": "dim", "warning": "yellow", "problem": "bold red"}


def doctor(json: Json = False, toon: Toon = False) -> None:
    """Check the store, a real send and wake, the harnesses and their hooks."""
    output, findings = Output(json, toon), run(lambda room: examine(room, morse=MORSE))
    rows: list[list[Span]] = [[f.check, (f.level, _STYLES[f.level]), f.detail] for f in findings]
    shape = {"checks": [finding._asdict() for finding in findings]}
    output.result(shape, [Table(["check", "result", "detail"], rows)])
    if problems := [finding for finding in findings if finding.level == "problem"]:
        raise MorseError(f"Found {count_of(len(problems), 'problem')}. {problems[0].detail}")
