"""Turns patches into numbered rows. A file is parsed only once one of its rows is wanted."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from rich.text import Text

from morse_core.types.code import FilePatch
from morse_tui.dashboard.state.comments import Place
from morse_tui.dashboard.widgets.cells import inert, wrap

FOLDED_ABOVE_LINES = 5000
Kind = Literal["file", "hunk", "context", "added", "removed", "note", "fold", "comment", "gap"]
CODE_KINDS = ("context", "added", "removed")
_HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
_MODE = re.compile(r"^(?:new|new file) mode (\d+)$", re.MULTILINE)
_MODES = {"100755": "Executable.", "120000": "A symbolic link.", "160000": "A submodule."}


class Row(NamedTuple):
    kind: Kind
    text: str = ""
    """A line without its sign. Except in a comment or a note, it is not safe to draw."""
    old: int = 0
    new: int = 0
    """The line's numbers in the old and new files, or 0 where it has none."""
    position: int = 0
    """The row's index in `FileRows.lines`. A comment has that of the line above it."""
    place: Place | None = None
    """What a comment is about."""


class FileRows:
    """The rows of one file: its heading, its patch, and the comments on it."""

    def __init__(self, patch: FilePatch) -> None:
        self.patch = patch
        self.is_folded = patch.added + patch.removed > FOLDED_ABOVE_LINES
        self._body_at = patch.text.find("\n@@ ") + 1 or len(patch.text)
        self._commented: list[Row] | None = None

    def __len__(self) -> int:
        if self._commented:
            return len(self._commented)
        body = 1 if self.is_folded else self.patch.text.count("\n", self._body_at)
        return len(self._notes) + body + 2

    @property
    def rows(self) -> list[Row]:
        return self._commented or self.lines

    @cached_property
    def lines(self) -> list[Row]:
        """The rows other than comments."""
        head = [Row("file"), *(Row("note", n, position=i) for i, n in enumerate(self._notes, 1))]
        if self.is_folded:
            changed = self.patch.added + self.patch.removed
            words = f"{changed:,} changed lines are folded. Enter shows them."
            body = [Row("fold", words, position=len(head))]
        else:
            body = list(_parse(self.patch.text[self._body_at :], len(head)))
        return [*head, *body, Row("gap", position=len(head) + len(body))]

    def unfold(self) -> None:
        if self.is_folded:
            self.is_folded, self._commented = False, None
            vars(self).pop("lines", None)

    def place_of(self, row: Row) -> Place:
        if row.kind in CODE_KINDS:
            return Place(self.patch.path, row.new or row.old, row.kind == "removed", row.text)
        return row.place or Place(self.patch.path)

    def show_comments(self, comments: Mapping[Place, str], width: int) -> None:
        """Puts each comment under its line, or under the heading if that line has gone."""
        self._commented = None
        if not comments:
            return
        if any(place.line for place in comments):
            self.unfold()
        left, rows = dict(comments), []
        numbers = {place.line for place in comments}
        for row in self.lines[1:]:
            rows.append(row)
            is_near = row.kind in CODE_KINDS and (row.new or row.old) in numbers
            if is_near and (place := self.place_of(row)) in left:
                rows += _comment_rows(place, left.pop(place), row.position, width)
        heading = self.lines[:1]
        for place, text in left.items():
            was = "" if place == Place(self.patch.path) else f"(was on {place.label}) "
            heading += _comment_rows(place, was + text, 0, width)
        self._commented = heading + rows

    @cached_property
    def _notes(self) -> list[str]:
        """Sentences on what the patch's lines do not show."""
        patch, header = self.patch, self.patch.text[: self._body_at]
        notes = ["A binary file, which is not shown."] if patch.is_binary else []
        if mode := _MODE.search(header):
            if mode[1] in _MODES:
                notes.append(_MODES[mode[1]])
            elif patch.status != "added":
                notes.append("No longer executable.")
        if not notes and header == patch.text:
            notes.append("No line has changed." if patch.status == "renamed" else "An empty file.")
        return notes


class DiffRows:
    """The rows of every file, one file after another."""

    def __init__(self, patches: Sequence[FilePatch] = ()) -> None:
        self.files = [FileRows(patch) for patch in patches]
        self.starts = [0]
        """The index of each file's first row, and lastly the number of rows."""

    def __len__(self) -> int:
        return self.starts[-1]

    def __getitem__(self, index: int) -> tuple[FileRows, Row]:
        number = self.file_at(index)
        return self.files[number], self.files[number].rows[index - self.starts[number]]

    def file_at(self, index: int) -> int:
        return bisect_right(self.starts, index) - 1

    def lay_out(self, comments: Mapping[Place, str], width: int) -> None:
        """Counts the rows, with comments wrapped to `width`.

        A comment on a file that has left the diff goes with the first file, to stay editable.
        """
        paths = {file.patch.path for file in self.files}
        by_path: defaultdict[str, dict[Place, str]] = defaultdict(dict)
        for place, text in comments.items() if self.files else ():
            by_path[place.path if place.path in paths else self.files[0].patch.path][place] = text
        for file in self.files:
            file.show_comments(by_path.get(file.patch.path, {}), width)
        self.starts = [0, *accumulate(map(len, self.files))]

    def next_hunk(self, index: int, by: int) -> int:
        """Returns the first row of the next or previous hunk or fold, or else `index`."""
        others = range(index + by, len(self) if by > 0 else -1, by)
        return next((other for other in others if self[other][1].kind in ("hunk", "fold")), index)


def _parse(body: str, first_position: int) -> Iterator[Row]:
    old = new = 0
    is_in_hunk = False
    # Only a line feed ends a line of a patch. `splitlines` would also split at other characters.
    for position, line in enumerate(body.split("\n")[:-1], first_position):
        sign = line[:1]
        if sign == "@" and (found := _HUNK.match(line)):
            old, new, is_in_hunk = int(found[1]), int(found[2]), True
            yield Row("hunk", line, position=position)
        elif sign == "d" or not is_in_hunk:  # a file that changed its type has a second header
            is_in_hunk = False
            yield Row("note", inert(line), position=position)
        elif sign == "\\":
            yield Row("note", "No newline at the end of the file.", position=position)
        elif sign == "+":
            yield Row("added", line[1:], 0, new, position)
            new += 1
        elif sign == "-":
            yield Row("removed", line[1:], old, 0, position)
            old += 1
        else:
            yield Row("context", line[1:], old, new, position)
            old, new = old + 1, new + 1


def _comment_rows(place: Place, text: str, position: int, width: int) -> list[Row]:
    lines = ("".join(part.text for part in line) for line in wrap(Text(inert(text)), width))
    return [Row("comment", line, position=position, place=place) for line in lines]
