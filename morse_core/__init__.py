"""A mailbox for coding agents. Its public API is what this exports: docs/reference/python.md."""

import importlib
from typing import TYPE_CHECKING

from morse_core.errors import (
    InputError,
    MorseError,
    NameTakenError,
    NotFoundError,
    RefusedError,
    StoreError,
    UnreachableError,
)
from morse_core.types.agents import Agent, Usage
from morse_core.types.code import Changes, Discarded, Landing, Review
from morse_core.types.mail import Answer, Counters, Message, Mute, Receipt, Sent, Wake
from morse_core.types.overview import Digest, Overview, Question, Stall
from morse_core.types.tasks import FileUse, Finished, Task

if TYPE_CHECKING:
    from morse_core.api.handover import Handover
    from morse_core.api.mailbox import Mailbox
    from morse_core.api.member import Member
else:

    def __getattr__(name: str) -> type:
        """Imports the API's three classes on first use. A hook needs none, nor their git code."""
        if name in ("Handover", "Mailbox", "Member"):
            return getattr(importlib.import_module(f"morse_core.api.{name.lower()}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.3.0"

__all__ = [
    "Agent",
    "Answer",
    "Changes",
    "Counters",
    "Digest",
    "Discarded",
    "FileUse",
    "Finished",
    "Handover",
    "InputError",
    "Landing",
    "Mailbox",
    "Member",
    "Message",
    "MorseError",
    "Mute",
    "NameTakenError",
    "NotFoundError",
    "Overview",
    "Question",
    "Receipt",
    "RefusedError",
    "Review",
    "Sent",
    "Stall",
    "StoreError",
    "Task",
    "UnreachableError",
    "Usage",
    "Wake",
]
