"""Holds what a client sent to the types that `service.interfaces` declares."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.service import interfaces
from morse_core.text import one_line
from morse_core.types.agents import Profile
from morse_core.types.log import IdRange

_MOST_ROWS = 10_000

T = TypeVar("T")


def checked(operation: str, args: object, kwargs: object) -> dict[str, Any]:
    """By name. Each operation goes on to check their values, as it does for a local caller."""
    signature, hints = _declared(operation)
    try:
        bound = signature.bind(None, *typed(list[Any], args), **typed(dict[str, Any], kwargs))
    except TypeError as error:
        raise InputError(f"{operation}: {one_line(str(error), 100)}. Upgrade the server.") from None
    given = {k: typed(hints[k], v, k) for k, v in bound.arguments.items() if k != "self"}
    return {name: _bounded(value) for name, value in given.items()}


def typed(kind: type[T], value: object, what: str = "frame") -> T:
    if isinstance(value, str) and kind in (str, str | None):  # pydantic would refuse a surrogate
        return value  # type: ignore[return-value]
    try:
        found: T = _adapter(kind)(value)  # type: ignore[arg-type]
    except ValidationError as error:
        raise InputError(f"The {what} is malformed: {error.errors()[0]['msg']}.") from None
    return found


def checked_profile(profile: Profile) -> Profile:
    """A local front end checks one as it makes it."""
    for text in (profile.worktree, profile.branch):
        limits.checked_text("path", text or "", limits.PATH_CHARS)
    starter = profile.started_by and names.agent_name(profile.started_by)
    return Profile.checked(*profile[:4]).over(profile._replace(started_by=starter))


def _bounded(value: object) -> object:
    if isinstance(value, IdRange):
        limits.checked_number("limit", value.limit, _MOST_ROWS)
    return checked_profile(value) if isinstance(value, Profile) else value


@cache
def _declared(operation: str) -> tuple[inspect.Signature, dict[str, Any]]:
    interface, _, name = operation.partition(".")
    kind = "MemberOperations" if interface == "participant" else interface.capitalize()
    method = getattr(getattr(interfaces, kind), name)
    return inspect.signature(method), get_type_hints(method)


@cache
def _adapter(kind: Any) -> Callable[[object], Any]:
    return TypeAdapter(kind).validate_python
