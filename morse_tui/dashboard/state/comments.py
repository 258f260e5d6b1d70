"""The person's comments on a diff, and the note that takes them to the agent."""

from dataclasses import dataclass, field
from typing import NamedTuple

from morse_core.text import one_line, storable

_QUOTED_CHARS = 200


class Place(NamedTuple):
    """What a comment is about: a line of a file, or the whole file if `line` is 0."""

    path: str
    line: int = 0
    is_removed: bool = False
    """Whether `line` counts the lines of the old file."""
    text: str = ""
    """The line itself, so that a comment never moves to other code that gets its number."""

    @property
    def label(self) -> str:
        line = f":{self.line}" if self.line else ""
        return f"{one_line(storable(self.path))}{line}{' (removed line)' * self.is_removed}"


@dataclass
class Feedback:
    """What the person has written about one piece of work, and has not yet sent."""

    comments: dict[Place, str] = field(default_factory=dict)
    remark: str = ""

    def __bool__(self) -> bool:
        return bool(self.comments or self.remark.strip())

    def comment(self, place: Place, text: str) -> None:
        """Sets the comment on a place. Blank text deletes the comment."""
        if text.strip():
            self.comments[place] = text.strip()
        else:
            self.comments.pop(place, None)

    def clear(self) -> None:
        self.comments.clear()
        self.remark = ""

    def as_note(self) -> str:
        """Returns the remark, and then each comment under its path, its line and the line's text.

        The line is quoted, since it is the agent's text inside the person's own words.
        """
        parts = [self.remark.strip()]
        for place, comment in sorted(self.comments.items()):
            code = one_line(place.text.strip(), _QUOTED_CHARS)
            parts.append("\n".join(filter(None, (place.label, code and f"> {code}", comment))))
        return "\n\n".join(filter(None, parts))
