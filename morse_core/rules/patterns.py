"""Matches files against the gitignore patterns of tasks, at a cost that no pattern can inflate.

A regular expression for a whole pattern backtracks, and takes time exponential in its wildcards.
So a pattern is matched one name at a time, and each of its names meets each name of the path at
most once. Within a name `fnmatch` does the work, which never goes back past a `*`.

It differs from git in two ways. A name always matches itself, so `app/[sku]` holds that folder.
Case and Unicode form are ignored, since some agent's disk may ignore them.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from morse_core import limits

_ANY_FOLDERS = "**"
_SPECIAL = frozenset("*?[\\")
_CHARACTERS_A_STEP = 500
_STEPS_TO_COMPILE = 200
_STEPS_FOR_A_WIDE_RANGE = 5000


class _Match(NamedTuple):
    path: str
    is_direct: bool
    """Whether the pattern matches the file itself, and not only a folder above it."""


class _OutOfStepsError(Exception):
    """An owner's patterns have had all the work that they may have."""


def folded(path: str) -> str:
    """Returns the form in which two spellings of one file's path are equal."""
    if path.isascii():
        return path.lower()
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", path).casefold())


class Matcher:
    """Finds which of a set of files each task holds."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.steps: Counter[str] = Counter()
        """The work done so far for each owner. A step is about one comparison of two names."""
        self._names = {path: folded(path).split("/") for path in paths}
        self._by_spelling: defaultdict[str, list[str]] = defaultdict(list)
        self._by_name: defaultdict[str, list[str]] = defaultdict(list)
        for path, names in self._names.items():
            self._by_spelling["/".join(names)].append(path)
            for name in set(names):
                self._by_name[name].append(path)
        self._all_names = "/".join(self._by_name)
        self._matches: dict[str, list[_Match]] = {}
        self._globs: dict[str, str] = {}
        self._owner = ""

    def held(self, patterns: Sequence[str], owner: str = "") -> list[str]:
        """Returns the files that one task's patterns hold, in order of path.

        The last pattern that matches a file decides, or else the last that matches a folder above
        the file. Past the owner's limit of steps, a pattern matches only the file that it spells.
        """
        self._owner = owner
        direct: dict[str, bool] = {}
        by_folder: dict[str, bool] = {}
        for pattern in map(folded, patterns):
            holds = not pattern.startswith("!")
            glob = pattern if holds else pattern[1:]
            for path, is_direct in self._matches_within_limit(glob):
                (direct if is_direct else by_folder)[path] = holds
            if pattern.startswith(("!", "#")):  # so may the name of a file
                direct |= dict.fromkeys(self._by_spelling.get(pattern, ()), True)
        return sorted(path for path, holds in (by_folder | direct).items() if holds)

    def _matches_within_limit(self, pattern: str) -> list[_Match]:
        try:
            if (found := self._matches.get(pattern)) is None:
                found = self._matches[pattern] = self._find(pattern)
            if found:
                self._spend(len(found))
        except _OutOfStepsError:
            return [_Match(path, True) for path in self._by_spelling.get(pattern.lstrip("/"), ())]
        return found

    def _find(self, pattern: str) -> list[_Match]:
        parts = pattern.strip("/").split("/")
        if pattern.startswith("#") or not (candidates := self._candidates(parts)):
            return []
        if "/" not in pattern.rstrip("/"):
            parts.insert(0, _ANY_FOLDERS)
        if parts[-1] == _ANY_FOLDERS and not pattern.endswith("/"):  # what is inside a folder
            parts.append("*")
        found = []
        for path in candidates:
            names = self._names[path]
            depths = self._depths(parts, names)
            if len(names) in depths and not pattern.endswith("/"):
                found.append(_Match(path, is_direct=True))
            elif any(0 < depth < len(names) for depth in depths[:2]):
                found.append(_Match(path, is_direct=False))
        return found

    def _candidates(self, parts: Sequence[str]) -> Collection[str]:
        """Returns the files that have the pattern's plain text, which rules out most of them."""
        fewest: Collection[str] = self._names
        for part in parts:
            if _SPECIAL.isdisjoint(part):
                if part not in self._by_name:
                    return ()
                fewest = min(fewest, self._by_name[part], key=len)
        for part in parts:
            self._spend(len(self._all_names) // _CHARACTERS_A_STEP)
            plain_start = part.partition("[")[0].partition("\\")[0]
            if max(plain_start.replace("?", "*").split("*"), key=len) not in self._all_names:
                return ()
        return fewest

    def _depths(self, parts: Sequence[str], names: Sequence[str]) -> Sequence[int]:
        """Returns each number of a path's leading names that the parts match, in rising order."""
        depths: Sequence[int] = [0]
        for part in parts:
            self._spend(len(depths))
            if part == _ANY_FOLDERS:
                depths = range(depths[0], len(names) + 1)
            else:
                depths = [n + 1 for n in depths if n < len(names) and self._fits(names[n], part)]
            if not depths:
                break
        return depths

    def _fits(self, name: str, part: str) -> bool:
        if part in (name, "*"):
            return True
        self._spend(1 + len(name) * len(part) // _CHARACTERS_A_STEP)
        if _SPECIAL.isdisjoint(part):
            return False
        if part not in self._globs:
            wide_ranges = 0 if part.isascii() else part.count("-")
            self._spend(
                _STEPS_TO_COMPILE + len(part) ** 2 // 10 + wide_ranges * _STEPS_FOR_A_WIDE_RANGE
            )
            self._globs[part] = _for_fnmatch(part)
        return fnmatchcase(name, self._globs[part])

    def _spend(self, steps: int) -> None:
        self.steps[self._owner] += steps
        if self.steps[self._owner] > limits.MATCHING_STEPS:
            raise _OutOfStepsError


def _for_fnmatch(part: str) -> str:
    """Rewrites the two things that `fnmatch` spells otherwise than git: an escape, and `[^`."""

    def rewrite(found: re.Match[str]) -> str:
        if (escaped := found[1]) is None:
            return "[!"
        return f"[{escaped}]" if escaped in "*?[" else escaped

    return re.sub(r"\\(.)|\[\^", rewrite, part)
