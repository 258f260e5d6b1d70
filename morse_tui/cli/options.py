"""The options and arguments that many commands share."""

import sys
from typing import Annotated

import typer

from morse_core import limits
from morse_core.errors import InputError

As = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Act as this agent, unless MORSE_AGENT is set."),
]
To = Annotated[
    str,
    typer.Argument(
        metavar="TO", help="Names (a,b), a pattern ('web*'), role:NAME, skill:TAG or all."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Toon = Annotated[bool, typer.Option("--toon", help="Print the result as TOON, which is compact.")]


def body_of(words: list[str]) -> str:
    """Returns the text of a TEXT argument: its words joined, or standard input for `-`."""
    if words != ["-"]:
        return " ".join(words)
    if sys.stdin is None:
        raise InputError("There is no standard input to read. Give the text as arguments.")
    data = sys.stdin.buffer.read(limits.BODY_BYTES + 4)
    if len(data) > limits.BODY_BYTES + 3:  # the three bytes of a BOM do not count
        raise limits.oversized_body()
    return data.decode("utf-8-sig", errors="surrogateescape")
