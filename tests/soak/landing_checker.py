"""Judges a soak of landing from the repository and the soak's own notes, never from the store."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Notes:
    commits: list = field(default_factory=list)
    """Every commit that a task was finished with."""
    lines: dict = field(default_factory=lambda: defaultdict(set))
    """Every line that an agent wrote, by path."""
    submodule_commit: str | None = None
    """The last commit that an agent made in the submodule."""
    squashed: dict = field(default_factory=dict)
    """The commit that the person squashed, by the commit that this made."""
    own_files: dict = field(default_factory=dict)
    """The text of the person's uncommitted and ignored files, by path."""
    changed_files: set = field(default_factory=set)


def look_at_own_files(shop, notes):
    notes.changed_files |= {p for p, text in notes.own_files.items() if shop.read(p) != text}


def check(shop, notes, start, passed):
    """Counts each kind of fault. The base began at `start`, and `passed` has the trees that did."""
    look_at_own_files(shop, notes)
    held = [line.split() for line in shop.git("reflog", "--format=%H %T", "main").splitlines()]
    held = held[: [commit for commit, _ in held].index(start)]
    on_base = set(shop.git("rev-list", "main").split())
    kept = on_base | set(shop.git("rev-list", "main", *notes.squashed.values()).split())
    pointer = shop.git("rev-parse", "main:lib")
    differing = shop.git("diff", "--name-only", "--ignore-submodules", "HEAD").splitlines()
    return {
        "lost_commits": len({*notes.commits} - kept) + len({one for one, _ in held} - on_base),
        "lost_lines": sum(
            len(lines - set((shop.read(path) or "").splitlines()))
            for path, lines in notes.lines.items()
        ),
        "lost_submodule_moves": int(notes.submodule_commit not in (None, pointer)),
        "own_files_changed": len(notes.changed_files),
        "files_unlike_the_base": len({*differing} - notes.own_files.keys()),
        "unchecked_trees": sum(
            tree not in passed and commit not in notes.squashed for commit, tree in held
        ),
    }
