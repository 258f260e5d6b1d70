"""Reads morse's settings from the environment."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from morse_core import limits, names
from morse_core.errors import InputError
from morse_core.text import one_line
from morse_core.types.agents import Profile

Format = Literal["toon", "json"]
DEFAULT_PARK_SECONDS = 50.0
SHARED_WITH_A_SERVER = tuple(
    f"MORSE_{name}"
    for name in (
        "AGENT",
        "ROLE",
        "DESCRIPTION",
        "SKILLS",
        "HARNESS",
        "STARTED_BY",
        "IDLE",
        "TRANSPORT",
    )
)
"""The variables that the service's operations read. The others concern only a front end."""


class Settings:
    """The settings in an environment.

    Each value is checked when it is used, so a bad value breaks only what needs it.
    """

    def __init__(self, environ: Mapping[str, str] | None = None) -> None:
        self.environ = os.environ if environ is None else environ

    def get(self, variable: str) -> str | None:
        """Returns a variable's value, or `None` if it is unset or blank."""
        return self.environ.get(variable, "").strip() or None

    @property
    def home(self) -> Path:
        return full_path(self.get("MORSE_HOME") or "~/.morse")

    @property
    def store(self) -> "Path | DatabaseUrl":
        chosen = self.get("MORSE_DB")
        return store_at(chosen) if chosen else self.home / "mailbox.db"

    @property
    def room(self) -> str | None:
        return self.get("MORSE_ROOM")

    @property
    def agent(self) -> str | None:
        name = self.get("MORSE_AGENT")
        return names.agent_name(name) if name else None

    @property
    def operator(self) -> str:
        return names.agent_name(self.get("MORSE_OPERATOR") or names.DEFAULT_OPERATOR)

    def is_operator(self, name: str) -> bool:
        return names.is_operator(name, self.operator)

    def resolved(self, name: str | None) -> str:
        """Returns the name to speak under. `None` and `operator` give the person's own name."""
        name = self.operator if name is None else names.agent_name(name)
        return self.operator if self.is_operator(name) else name

    def checked_agent(self, name: str) -> str:
        """Returns the name if an agent may take it, and raises otherwise."""
        if self.is_operator(name := names.agent_name(name)):
            raise names.persons_name(name)
        return name

    @property
    def harness(self) -> str | None:
        """The harness that `morse join` launched. `join` also lifts its tool timeout."""
        return self.get("MORSE_HARNESS")

    @property
    def is_woken(self) -> bool:
        """Whether `morse join` can wake the idle harness, so that the agent need not park."""
        return self.get("MORSE_IDLE") == "wake"

    @property
    def uses_shell(self) -> bool:
        """Whether the agent was taught the commands in place of the tools."""
        return self.get("MORSE_TRANSPORT") == "cli"

    @property
    def profile(self) -> Profile:
        variables = ("MORSE_ROLE", "MORSE_DESCRIPTION", "MORSE_SKILLS", "MORSE_HARNESS")
        # A launch with no starter gives "", which clears the starter of an earlier launch.
        starter = self.get("MORSE_STARTED_BY")
        started_by = names.agent_name(starter) if starter else self.harness and ""
        return Profile.checked(*map(self.get, variables))._replace(started_by=started_by)

    def profile_of(self, name: str) -> Profile:
        """Returns the environment's profile if MORSE_AGENT is this name, else an empty profile."""
        return self.profile if names.key(name) == names.key(self.agent or "") else Profile()

    @property
    def format(self) -> Format:
        chosen = (self.get("MORSE_FORMAT") or "toon").lower()
        if chosen not in ("toon", "json"):
            raise InputError(f"MORSE_FORMAT is '{one_line(chosen, 40)}'. Set it to toon or json.")
        return "json" if chosen == "json" else "toon"

    def park_seconds(self, asked: float | None, default: float = DEFAULT_PARK_SECONDS) -> float:
        """Returns how long a park may last: the time asked for, or a default, up to the maximum."""
        if asked is None:
            asked = self._seconds("MORSE_WAIT_SECONDS", default)
        return min(
            limits.checked_number("The timeout", asked), self._seconds("MORSE_WAIT_MAX", 900)
        )

    def _seconds(self, variable: str, default: float) -> float:
        text = self.get(variable)
        try:
            return default if text is None else limits.checked_number(variable, float(text))
        except ValueError:
            shown = one_line(text or "", 40)
            raise InputError(f"{variable} is '{shown}'. Set it to a number of seconds.") from None


class DatabaseUrl:
    """The URL of a PostgreSQL database. Its `repr` leaves out the user, password and options."""

    def __init__(self, text: str) -> None:
        # Where one of @ / ? is not escaped, part of the password would be taken for the address.
        host = r"(?:\[[^@\]]*\]|[^@/?:,]*)(?::\d+)?"
        place = rf"{host}(?:,{host})*(?:/[^@?]*)?"
        found = re.fullmatch(rf"(?i:postgres(?:ql)?)://((?:[^@/?]*@)?({place})(?:\?[^@]*)?)", text)
        if found is None:
            raise InputError(
                "A database's URL must be postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @, / or ? in the password as %40, %2F or %3F."
            )
        self.secret, self._shown = f"postgresql://{found[1]}", f"postgresql://{found[2]}"

    def __repr__(self) -> str:
        return self._shown


def is_url(text: str) -> bool:
    """Returns whether the text is meant as a database's address and not as a file's name.

    A mistyped URL counts, and so does libpq's `host=...` form.
    """
    return bool(re.search(r"://|^postgres(ql)?:|(^|\s)(host|dbname|password)\s*=", text, re.I))


def store_at(text: str) -> Path | DatabaseUrl:
    return DatabaseUrl(text) if is_url(text) else full_path(text)


def full_path(text: str) -> Path:
    try:
        return Path(text).expanduser().absolute()
    except (RuntimeError, OSError):
        raise InputError(
            f"Cannot tell where {one_line(text)} is. Set MORSE_HOME to a folder's full path."
        ) from None


def make_private_folder(folder: Path) -> None:
    """Makes a folder and its missing parents, each of which only the user can open."""
    if not folder.is_dir():
        make_private_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)
