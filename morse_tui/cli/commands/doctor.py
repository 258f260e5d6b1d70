"""`morse doctor`, which prints the core's checks of an installation."""

import typer

from morse_core import MorseError
from morse_core.doctor import examine
from morse_core.text import count_of
from morse_tui.cli import MORSE
from morse_tui.cli.invocation import Invocation
from morse_tui.cli.options import Json, Toon
from morse_tui.cli.output.blocks import Span, Table

_STYLES = {"ok": "green", "absent": "dim", "warning": "yellow", "problem": "bold red"}


def doctor(context: typer.Context, json: Json = False, toon: Toon = False) -> None:
    """Check this installation, and say how to mend what is wrong.

    It checks the store with its counters and its file system, a real send and wake, and the agents'
    programs and their hooks.
    """
    call = Invocation(context, json=json, toon=toon)
    findings = call.run(lambda room: examine(room, morse=MORSE))
    rows: list[list[Span]] = [[f.check, (f.level, _STYLES[f.level]), f.detail] for f in findings]
    shape = {"checks": [finding._asdict() for finding in findings]}
    call.output.result(shape, [Table(["check", "result", "detail"], rows)])
    if problems := [finding for finding in findings if finding.level == "problem"]:
        raise MorseError(f"Found {count_of(len(problems), 'problem')}. {problems[0].detail}")
