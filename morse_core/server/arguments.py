"""Checks what a client sent against the types that `service.interfaces` declares."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.service.operations import Operation
from morse_core.text import one_line
from morse_core.types.agents import Profile
from morse_core.types.log import IdRange

_MOST_ROWS = 10_000

T = TypeVar("T")


def checked(operation: Operation, args: object, kwargs: object) -> dict[str, Any]:
    """Returns a call's arguments by name, with their types checked. The operation checks values."""
    signature, hints = _declared(operation.method)
    try:
        bound = signature.bind(None, *typed(list[Any], args), **typed(dict[str, Any], kwargs))
    except TypeError as error:
        cause = one_line(str(error), 100)
        raise InputError(f"{operation.name}: {cause}. Upgrade the server.") from None
    given = {k: typed(hints[k], v, k) for k, v in bound.arguments.items() if k != "self"}
    return {name: _bounded(value) for name, value in given.items()}


def typed(kind: type[T], value: object, what: str = "frame") -> T:
    """Returns `value` as that type, or raises an error that calls it `what`."""
    if isinstance(value, str) and kind in (str, str | None):  # pydantic would refuse a surrogate
        return value  # type: ignore[return-value]
    try:
        found: T = _adapter(kind)(value)  # type: ignore[arg-type]
    except ValidationError as error:
        raise InputError(f"The {what} is malformed: {error.errors()[0]['msg']}.") from None
    return found


def checked_profile(profile: Profile) -> Profile:
    """Checks a profile's limits, as a local front end does when it makes a profile."""
    for text in (profile.worktree, profile.branch):
        limits.checked_text("path", text or "", limits.PATH_CHARS)
    starter = profile.started_by and names.agent_name(profile.started_by)
    return Profile.checked(*profile[:4]).over(profile._replace(started_by=starter))


def _bounded(value: object) -> object:
    if isinstance(value, IdRange):
        limits.checked_number("limit", value.limit, _MOST_ROWS)
    return checked_profile(value) if isinstance(value, Profile) else value


@cache
def _declared(method: Callable[..., Any]) -> tuple[inspect.Signature, dict[str, Any]]:
    return inspect.signature(method), get_type_hints(method)


@cache
def _adapter(kind: Any) -> Callable[[object], Any]:
    return TypeAdapter(kind).validate_python
