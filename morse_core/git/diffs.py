"""Reads diffs between commits: as counts, and as patches."""

import itertools
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from morse_core.git.program import Git
from morse_core.text import storable
from morse_core.types.code import FilePatch

_DIFF = ("diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
_SUBMODULE_MODE = "160000"
_STATUSES: dict[str, Literal["added", "removed", "renamed"]] = {
    "A": "added",
    "D": "removed",
    "R": "renamed",
}


class Count(NamedTuple):
    """How many lines of one file were added and removed. A binary file has neither figure."""

    path: str
    old_path: str
    letter: str
    added: int | None
    removed: int | None


def counts(git: Git, old: str, new: str) -> list[Count]:
    fields = git.fields(*_DIFF, "-z", "--raw", "--numstat", old, new)
    return list(_counts(iter(fields)))


def patches(git: Git, old: str, new: str) -> list[FilePatch]:
    """Returns each file's patch. Run it in the main checkout, whose attributes no agent chose."""
    listed = counts(git, old, new)
    # `git apply` needs a name that cannot be shown in git's own escapes, and finds the content of
    # a binary file by its full id.
    is_showable = all((count.path + count.old_path).isprintable() for count in listed)
    quoting = () if is_showable else ("-c", "core.quotePath=true")
    ids = ("--full-index",) if any(count.added is None for count in listed) else ()
    text = git.output(*quoting, *_DIFF, *ids, "--patch", old, new).decode(errors="backslashreplace")
    # No line of a file can begin so, since each has a sign in front of it.
    sections = iter(re.split(r"(?m)^(?=diff --git )", text)[1:])
    return [
        FilePatch(
            path=storable(count.path),
            status=_STATUSES.get(count.letter, "changed"),
            old_path=storable(count.old_path),
            added=count.added or 0,
            removed=count.removed or 0,
            is_binary=count.added is None,
            # A file that became a link, or the reverse, is shown as removed and then added.
            text="".join(itertools.islice(sections, 2 if count.letter == "T" else 1)),
        )
        for count in listed
    ]


def moved_submodules(git: Git, old: str, new: str) -> list[str]:
    """Returns the paths of the submodules that `new` adds, or points at another commit."""
    fields = git.fields("diff-tree", "-r", "-z", "--raw", "--ignore-submodules=none", old, new)
    entries = zip(fields[::2], fields[1::2], strict=True)
    return [path for details, path in entries if details.split()[1] == _SUBMODULE_MODE]


def _counts(fields: Iterator[str]) -> Iterator[Count]:
    """Git lists every file's status first, and then every file's figures in the same order."""
    listed = []
    for field in fields:
        if field.startswith(":"):
            letter, old_path = field.split()[-1][0], next(fields)
            listed.append((next(fields) if letter == "R" else old_path, old_path, letter))
            continue
        for (path, old_path, letter), figures in zip(
            listed, itertools.chain([field], fields), strict=True
        ):
            added, removed = (None if n == "-" else int(n) for n in figures.split("\t")[:2])
            if letter == "R":
                next(fields), next(fields)
            yield Count(path, old_path, letter, added, removed)
