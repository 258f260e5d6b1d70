"""Writes pieces of Markdown."""

import re

_OPTION_OR_VARIABLE = re.compile(r"(?<![\w-])(--[a-z][a-z-]*|MORSE_[A-Z_]+|morse_[a-z]+)")


def prose(text):
    """Returns a help text as Markdown. Options and variables become code, and a `*` stays a `*`."""
    parts = text.split("`")
    parts[::2] = [
        _OPTION_OR_VARIABLE.sub(r"`\1`", re.sub(r"([*<\\])", r"\\\1", outside))
        for outside in parts[::2]
    ]
    return "`".join(parts)


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def shell(lines):
    return "\n".join(["```sh", *lines, "```"])
