"""Turns the service's values into JSON and back. Only the classes listed here can come out.

A value of one of those classes is an object with the class's name under `$`. So are a tuple, and a
dictionary whose keys are not all text. Everything else is plain JSON.
"""

import dataclasses
import json
from typing import Any

from morse_core import errors
from morse_core.rules.briefing import Briefing
from morse_core.rules.notices import Notice, Stop
from morse_core.types import agents, code, log, mail, overview, sessions, tasks, tokens, upkeep

PROTOCOL = 1
"""Raise it whenever a client or server of the version before could misread a frame."""
NEXT_ITEM = "stream.next"
"""The name under which a client asks for the next item of a stream."""


def _fields(kind: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", ())


_MODULES = (agents, code, log, mail, overview, sessions, tasks, tokens, upkeep)
_KNOWN = (*(kind for module in _MODULES for kind in vars(module).values()), Notice, Stop, Briefing)
FIELDS = {kind: _fields(kind) for kind in _KNOWN if isinstance(kind, type) and _fields(kind)}
# A client of 0.2 drops a field that it does not know, but fails on an unknown class under `$`.
# It takes a class under `$$` for a plain dictionary, and so does every later client.
_KNOWN_TO_0_2 = """
    Agent Answer Board BusyThread Claim Counters Deleted Digest Draft Edit Entry Extent FileUse
    Filter Finished Found HandoverKey IdRange LeftOff MemberSpec Message Mute NewTask NewToken
    NotYet Notice Overview Plan Process Profile Pulse Question Receipt Restored Resumed RoomSummary
    Sent Stall Standing StatusChange Stop Task Token Wake
"""
_TAGS = {kind: "$" if kind.__name__ in _KNOWN_TO_0_2.split() else "$$" for kind in FIELDS}
_CLASSES = {kind.__name__: kind for kind in FIELDS}


def dumps(value: object) -> str:
    return json.dumps(_plain(value), separators=(",", ":"))


def loads(text: str | bytes) -> Any:
    """Reads a value. Raises `ValueError` for anything that `dumps` could not have written."""
    try:
        return json.loads(text, object_hook=_value)
    except (TypeError, KeyError, RecursionError) as error:
        raise ValueError(f"not a value that morse knows ({type(error).__name__})") from None


def failure(error: errors.MorseError) -> dict[str, str]:
    """Returns an error in the form in which it is sent."""
    kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
    return {"kind": kind.__name__, "text": str(error)}


def error_of(failed: dict[str, str]) -> errors.MorseError:
    """Returns the error that `failure` described."""
    kind = getattr(errors, failed["kind"], None)
    is_known = isinstance(kind, type) and issubclass(kind, errors.MorseError)
    error: errors.MorseError = (kind if kind and is_known else errors.MorseError)(failed["text"])
    return error


def _plain(value: object) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if fields := FIELDS.get(type(value)):
        return {_TAGS[type(value)]: type(value).__name__} | {
            f: _plain(getattr(value, f)) for f in fields
        }
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, tuple):
        return {"$": "tuple", "items": list(map(_plain, value))} if value else {"$": "tuple"}
    if isinstance(value, dict):
        if all(isinstance(key, str) and key not in ("$", "$$") for key in value):
            return {key: _plain(item) for key, item in value.items()}
        return {"$": "dict", "items": [[_plain(key), _plain(item)] for key, item in value.items()]}
    raise errors.InputError(f"A {type(value).__name__} cannot be sent. Give text or a number.")


def _value(found: dict[str, Any]) -> object:
    name = found.pop("$$") if found.get("$$") in _CLASSES else found.pop("$", None)
    if name is None:
        return found
    if name in ("tuple", "dict"):
        return (tuple if name == "tuple" else dict)(found.get("items", ()))
    kind = _CLASSES[name]
    # A later release of the same protocol may have added fields.
    return kind(**{field: found[field] for field in FIELDS[kind] if field in found})
