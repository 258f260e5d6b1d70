"""Size limits on input. Input past a limit is refused before it reaches the store."""

import math
from collections.abc import Iterable

from morse_core.errors import InputError

BODY_BYTES = 1024 * 1024
NAME_CHARS = 64
LINE_CHARS = 500
DESCRIPTION_CHARS = 2000
PATH_CHARS = 4096
EDITED_FILES = 1000
SKILLS = 50
RECIPIENTS = 1000
QUERY_CHARS = 500
HISTORY = 1000
RECEIPT_IDS = 100
TASK_BLOCKERS = 50
TASK_PATHS = 100
TASK_PATH_BYTES = 6000
"""The total size of a task's paths. It keeps a result with two tasks from being cut."""
PATTERN_WILDCARDS = 6
MATCHING_STEPS = 500_000
"""How many comparisons of names one agent's claims may cost in one request."""
UNFINISHED_TASKS = 10_000
NEW_FILES = 500
NEW_FILE_BYTES = 10_000_000
"""These two limit what finishing a task may add to the repository."""
CHANGES_BYTES = 4 * 1024 * 1024
"""The size of one agent's changes, as JSON."""
HELPERS = 16
"""The live tokens that agents have got for helpers, in one room."""
HELPER_NAMES = 500
"""The names that one agent may give. Each is remembered for good."""
READ_CHARS = 512 * 1024 * 1024
"""The bodies in one answer from a server, which holds them all in its memory."""
REQUEST_BYTES = 8 * 1024 * 1024
"""Room for the largest body with every character escaped."""
MUTE_MINUTES = 365 * 24 * 60
RESULT_CHARS = 32_000
LARGEST_ID = 2**63 - 1


def checked_str(what: str, value: object) -> str:
    """Returns the value if it is text. A script that calls the API may not be type-checked."""
    if not isinstance(value, str):
        raise InputError(f"The {what} must be text, not {type(value).__name__}.")
    return value


def checked_text(what: str, text: str, limit: int) -> str:
    if len(checked_str(what, text)) > limit:
        raise InputError(
            f"The {what} has {len(text):,} characters and the limit is {limit:,}. Shorten it."
        )
    _encoded(what, text)
    return text


def checked_body(body: str) -> str:
    if len(checked_str("body", body)) > BODY_BYTES or len(_encoded("body", body)) > BODY_BYTES:
        raise oversized_body()
    if not body.strip():
        raise InputError("The body is empty. Say something.")
    return body


def oversized_body() -> InputError:
    return InputError("The body is over the limit of 1 MiB. Save it to a file and send the path.")


def checked_query(query: str | None) -> str | None:
    return checked_text("query", checked_str("query", query or "").strip(), QUERY_CHARS) or None


def checked_skills(skills: str | Iterable[str]) -> tuple[str, ...]:
    """Returns the distinct skills in a list or in comma-separated text."""
    listed = [skills] if isinstance(skills, str) else skills
    tags = [tag.strip() for entry in listed for tag in checked_str("skill", entry).split(",")]
    distinct = {tag.casefold(): tag for tag in tags if tag}
    if len(distinct) > SKILLS:
        raise InputError(
            f"There are {len(distinct):,} skills and the limit is {SKILLS}. Drop some."
        )
    return tuple(checked_text("skill", tag, NAME_CHARS) for tag in distinct.values())


def checked_number(what: str, number: float, most: float = math.inf) -> float:
    if not isinstance(number, int | float):
        raise InputError(f"{what} must be a number, not {type(number).__name__}.")
    if not number >= 0:
        raise InputError(f"{what} must be 0 or more, not {number}.")
    if number > most:
        raise InputError(f"{what} is over the limit of {most:,}. Give a smaller number.")
    return number


def _encoded(what: str, text: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InputError(
            f"The {what} is not valid Unicode: character {error.start + 1} is a lone surrogate or "
            "a byte that is not UTF-8. Send it as UTF-8 text."
        ) from None
