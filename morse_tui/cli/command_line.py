"""The one reading of `--room` and `--as`, which may also stand before the command.

It is by hand because importing a parser would cost a hook more than all of its work.
"""

from typing import NamedTuple


class CommandLine(NamedTuple):
    words: list[str]
    """The command and its own arguments."""
    room: str | None
    name: str | None
    """The value of an `--as` that was taken out of `words`. Empty if it had none."""


def read(given: list[str]) -> CommandLine:
    words: list[str] = []
    values: dict[str, str] = {}
    rest = iter(given)
    for word in rest:
        option, has_value, value = word.partition("=")
        # After any other command, `--as` is one of its options, or the value of one.
        if option == "--room" or (option == "--as" and words[:1] in ([], ["hook"])):
            values[option] = value if has_value else next(rest, "")
        else:
            words += [word, *rest] if word == "--" else [word]
    return CommandLine(words, values.get("--room"), values.get("--as"))
