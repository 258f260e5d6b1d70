"""Reads a well-formed command line straight from a command's signature.

To parse anything Typer loads pydantic, which takes longer than all the rest of a send. Whatever is
unusual or wrong is left to Typer, so help and errors come from there alone.
"""

import inspect
import re
from collections.abc import Callable
from typing import get_args

from typer.models import OptionInfo

COMMANDS = ("send", "reply", "ask", "wait", "inbox")
"""What an agent runs again and again. Each takes a target and its text, or no arguments."""


def arguments(command: Callable[..., None], words: list[str]) -> dict[str, object] | None:
    """What Typer would call `command` with, less the defaults, or `None` to have it decide."""
    options, places = {}, []
    for name, parameter in inspect.signature(command).parameters.items():
        kind, info = get_args(parameter.annotation)
        if isinstance(info, OptionInfo):
            # Within `Annotated`, Typer keeps a flag's own spelling in `default`.
            flag = info.default if isinstance(info.default, str) else f"--{name.replace('_', '-')}"
            options[flag] = name, (get_args(kind) or [kind])[0]
        else:
            places.append(name)
    given: dict[str, object] = {}
    plain: list[str] = []
    rest = iter(words)
    for word in rest:
        flag, equals, value = word.partition("=")
        if word == "--":
            plain += rest
        elif word == "-" or not word.startswith("-"):
            plain.append(word)
        elif flag not in options:
            return None
        else:
            name, kind = options[flag]
            if kind is bool:
                given[name] = None if equals else True
            else:
                given[name] = _value(kind, value if equals else next(rest, ""))
            if given[name] is None:
                return None
    if not places:
        return None if plain else given
    target, text = places
    return given | {target: plain[0], text: plain[1:]} if len(plain) > 1 else None


def _value(kind: type, text: str) -> object:
    if kind is str:
        return text if text and not text.startswith("-") else None
    return kind(text) if re.fullmatch("[0-9]{1,15}", text) else None
