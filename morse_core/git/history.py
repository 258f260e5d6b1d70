"""Asks about commits: what contains what, what would conflict, and what has landed."""

import itertools
import os
from collections.abc import Iterable
from typing import NamedTuple

from morse_core import names
from morse_core.git.program import Git, failure

PREDICTING_VERSION = (2, 38)
"""The first git that can merge without a work tree."""
_SQUASHES_TRIED = 200
_PATHS_FOLLOWED = 500
_FORMER_TIPS = 1000


class Trial(NamedTuple):
    """The result of a merge that was only tried."""

    tree: str
    conflicts: tuple[str, ...]


def contains(git: Git, commit: str, ancestor: str) -> bool:
    return (
        commit == ancestor
        or git.answer("merge-base", "--is-ancestor", ancestor, commit) is not None
    )


def has_commit(git: Git, commit: str) -> bool:
    """Returns whether this is the full id of a commit that is here. An agent may have sent it."""
    if not names.is_commit_id(commit):
        return False
    # Unlike `-t`, a batch succeeds for a missing object, so a broken repository is an error.
    return git.run("cat-file", "--batch-check=%(objecttype)", given=commit.encode()) == "commit"


def fork_point(git: Git, one: str, other: str) -> str | None:
    """Returns the latest commit that both contain, or `None` if they are unrelated."""
    return git.answer("merge-base", one, other)


def commits(git: Git, of: Iterable[str], less: Iterable[str], *options: str) -> list[str]:
    """Returns the commits that `of` contain and `less` do not, newest first."""
    lines = [*of, *(f"^{commit}" for commit in less)]
    given = "".join(f"{line}\n" for line in lines).encode()
    return git.run("rev-list", "--ignore-missing", *options, "--stdin", given=given).split()


def changed_paths(git: Git, old: str, new: str, *options: str) -> list[str]:
    return git.fields("diff-tree", "-r", "-z", "--name-only", *options, old, new)


def tree_of(git: Git, commit: str) -> str:
    return git.run("rev-parse", "--verify", f"{commit}^{{tree}}")


def try_merge(git: Git, ours: str, theirs: str) -> Trial | None:
    """Merges two commits in memory. Returns `None` if git is too old for that."""
    if git.version < PREDICTING_VERSION:
        return None
    words = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z")
    done = git.attempt(*words, "--allow-unrelated-histories", ours, theirs)
    if done.returncode not in (0, 1) or not done.stdout:
        raise failure(words, done)
    tree, *conflicts = filter(None, os.fsdecode(done.stdout).split("\0"))
    return Trial(tree, tuple(conflicts))


def settles_conflict(git: Git, merge: str) -> bool:
    """Returns whether somebody had to mend a conflict to make a merge commit."""
    trial = try_merge(git, f"{merge}^1", f"{merge}^2")
    if trial is None:  # an older git can only tell which files are like neither parent's
        return bool(git.run("diff-tree", "-r", "-c", "--name-only", "--no-commit-id", merge))
    return bool(trial.conflicts)


def landed_in(git: Git, commit: str, base_tip: str, compared_with: str | None = None) -> str | None:
    """Returns the base's commit at which the work of `commit` was first there, if it ever was.

    That is where the base merged it or, after a squash or a rebase, where merging it would have
    changed nothing. The base's commits up to `compared_with` are known not to be that.
    """
    fork = fork_point(git, commit, base_tip)
    if fork is None:
        return None
    if fork == commit:
        line = commits(git, [base_tip], [commit], "--first-parent")
        later = set(commits(git, [base_tip], [commit], "--ancestry-path"))
        merge = next((one for one in reversed(line) if one in later), commit)
        return commit if merge != commit and git.run("rev-parse", f"{merge}^") == commit else merge
    paths = changed_paths(git, fork, commit)
    if not paths:
        return base_tip
    # Only a commit that touched one of the same files can be the squash.
    bounds = [base_tip, f"^{fork}", *([f"^{compared_with}"] if compared_with else [])]
    words = ("rev-list", "--ignore-missing", "--first-parent", "--reverse", *bounds)
    candidates = git.run(*words, "--", *paths[:_PATHS_FOLLOWED]).split()
    if len(candidates) > _SQUASHES_TRIED or len(paths) > _PATHS_FOLLOWED:
        candidates = [*candidates[:_SQUASHES_TRIED], base_tip]
    return next((one for one in candidates if _adds_nothing(git, commit, paths, one)), None)


def before_landing(git: Git, base: str, commit: str, landing: str) -> str:
    """Returns where the base was before it got the work of `commit`, all of it by `landing`.

    A merge or a squash is one commit, but a fast-forward or a rebase may have added several.
    """
    if landing == commit:
        # A fast-forward leaves no mark in the history, so only the reflog tells where it began.
        tips = former_tips(git, base)
        later = {commit, *commits(git, tips, [commit], "--ancestry-path")}
        earlier = next((tip for tip in tips if tip not in later), None)
        return (earlier and fork_point(git, earlier, commit)) or f"{landing}^"
    line = commits(git, [landing], [commit], "--first-parent")
    not_copies = set(
        git.run("rev-list", "--cherry-pick", "--right-only", f"{commit}...{landing}").split()
    )
    copies = list(itertools.takewhile(lambda one: one not in not_copies, line))
    return f"{copies[-1] if copies else landing}^"


def former_tips(git: Git, branch: str) -> list[str]:
    """Returns the commits that a branch has been at, as far as its reflog tells."""
    words = ("rev-list", "--walk-reflogs", f"--max-count={_FORMER_TIPS}", f"refs/heads/{branch}")
    return list(dict.fromkeys(git.attempt(*words, "--").stdout.decode().split()))


def dropped(git: Git, branch: str, tip: str) -> list[str]:
    """Returns the commits that a branch once had and has lost, to a reset or a rebase."""
    return commits(git, former_tips(git, branch), [tip])


def describe(git: Git, commit: str) -> str:
    """Returns a commit's short id and subject."""
    return git.run("log", "-1", "--format=%h %s", commit, "--")


def _adds_nothing(git: Git, commit: str, paths: list[str], base_commit: str) -> bool:
    if not set(paths) & set(changed_paths(git, base_commit, commit)):
        return True
    trial = try_merge(git, base_commit, commit)
    return bool(trial and not trial.conflicts and trial.tree == tree_of(git, base_commit))
