"""Makes, mends and removes worktrees."""

import os
import shutil
from pathlib import Path

from morse_core import names
from morse_core.errors import InputError
from morse_core.git import submodules, worktrees
from morse_core.git.program import Git, with_nuls
from morse_core.git.repository import Repository, current_branch, locked
from morse_core.git.worktrees import Worktree

INCLUDE_FILE = ".worktreeinclude"


def ensure(repository: Repository, name: str) -> tuple[Worktree, str | None]:
    """Returns the agent's worktree, whole and linked, and what the person should know of it."""
    worktree, said = worktrees.find(repository, name), None
    if worktree and not _has_files(worktree.path):
        if _has_left_its_branch(worktree):
            raise InputError(
                f"The worktree {worktree.path} is missing, and was not on {worktree.branch}. "
                "Put it back, or give it up with `git worktree prune`."
            )
        said = f"its worktree was missing, and was made again from {worktree.branch}"
        worktree.path.mkdir(parents=True, exist_ok=True)
    worktree = worktree or _add(repository, name)
    _ignore_worktrees(worktree.path.parent)
    with worktree.held() as held:
        link(held)
        if _is_incomplete(held):
            held.note(prepared_with=None)
            _fill(held)
    return worktree, said


def ensure_scratch(repository: Repository, commit: str) -> Worktree:
    """Returns the landing worktree at a commit, with no other file in it. Hold the landing lock."""
    scratch = worktrees.find(repository, worktrees.SCRATCH)
    if scratch is None or not (scratch.private / "commondir").exists():
        path = worktrees.path_of(repository.root, worktrees.SCRATCH)
        _ignore_worktrees(path.parent)
        for leftover in (path, *([scratch.private] if scratch else [])):
            shutil.rmtree(leftover, ignore_errors=True)
        repository.git.run(
            "worktree", "add", "--quiet", "--no-checkout", "--detach", str(path), commit
        )
        scratch = worktrees.find(repository, worktrees.SCRATCH)
        assert scratch
    scratch = scratch._replace(git=scratch.git._replace(lock=repository.git.lock))
    scratch.path.mkdir(parents=True, exist_ok=True)
    link(scratch)
    # Nothing else runs git here, so any lock was left by a git that was killed.
    for stale in (*scratch.private.rglob("*.lock"), scratch.private / "locked"):
        stale.unlink(missing_ok=True)
    scratch.git.run("checkout", "--quiet", "--force", "--detach", commit)
    scratch.git.run("clean", "-qffdx")
    for submodule in submodules.declared(scratch):
        if submodule.head():
            submodule.git.run("reset", "--quiet", "--hard")
            submodule.git.run("clean", "-qffdx")
    return scratch


def link(worktree: Worktree) -> None:
    """Points the worktree and its git folder at each other, as they no longer do after a move.

    `git worktree repair` would believe the `.git` file, and after a copy would mend the original.
    """
    pointer = worktree.path / ".git"
    if worktrees.recorded_path(worktree.private) != worktree.path:
        (worktree.private / "gitdir").write_bytes(os.fsencode(f"{pointer}\n"))
    if pointer.is_dir() and not pointer.is_symlink():
        raise InputError(f"{worktree.path} has become a repository of its own. Move it away.")
    if not worktrees.is_linked(worktree.path, worktree.private):
        pointer.unlink(missing_ok=True)
        pointer.write_bytes(os.fsencode(f"gitdir: {worktree.private}\n"))


def copy_included(worktree: Worktree) -> None:
    """Copies in the ignored files that `.worktreeinclude` names. It replaces no file."""
    root, git = worktree.repository.root, worktree.repository.git
    if not (root / INCLUDE_FILE).is_file():
        return
    named = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    # This command takes no pathspecs, and refuses to be told that they are literal.
    checking = git.with_variables(GIT_LITERAL_PATHSPECS="0")
    given = with_nuls(f"./{path}" for path in named if (root / path).is_file())
    ignored = os.fsdecode(checking.attempt("check-ignore", "-z", "--stdin", given=given).stdout)
    paths = [path.removeprefix("./") for path in ignored.split("\0")[:-1]]
    worktree.note(copied=sorted({*worktree.notes.copied, *paths}))
    for path in paths:
        target = worktree.path / path
        is_inside = os.path.realpath(target) == str(target)  # a tracked link could lead anywhere
        if is_inside and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            # Through a draft, since a file that was cut short would never be copied again.
            shutil.move(shutil.copy2(root / path, worktree.private / "morse-copy"), target)


def remove(worktree: Worktree) -> None:
    """Deletes a worktree with its ignored files. The caller has checked that nothing is lost."""
    shutil.rmtree(worktree.path, ignore_errors=not worktree.path.exists())
    shutil.rmtree(worktree.private)


def add_arguments(repository: Repository, name: str) -> list[str]:
    """Returns what follows `git` to make an agent's worktree."""
    path, branch = str(worktrees.path_of(repository.root, name)), names.branch_of(name)
    return [
        "worktree",
        "add",
        "--quiet",
        *([path, branch] if repository.tip(branch) else ["-b", branch, path]),
    ]


def has_commits(repository: Repository) -> bool:
    return repository.git.answer("rev-parse", "--quiet", "--verify", "HEAD") is not None


def _add(repository: Repository, name: str) -> Worktree:
    path, branch = worktrees.path_of(repository.root, name), names.branch_of(name)
    _check_can_add(repository, name, path, branch)
    is_new, base = repository.tip(branch) is None, repository.current_branch()
    _ignore_worktrees(path.parent)
    words = add_arguments(repository, name)
    # The files come in a second step, which the next run can finish if this one is killed.
    with locked(repository.shared):  # git stumbles over another worktree that is half made
        repository.git.run(*words[:2], "--no-checkout", *words[2:])
    worktree = worktrees.find(repository, name)
    assert worktree
    worktree.note(base=base if is_new else None)
    return worktree


def _check_can_add(repository: Repository, name: str, path: Path, branch: str) -> None:
    git = repository.git
    if _has_files(path):
        raise InputError(f"{path} is not a worktree, and is not empty. Move it away.")
    if not has_commits(repository):
        raise InputError("A worktree needs a commit to start from. Make one.")
    if git.attempt("check-ref-format", f"refs/heads/{branch}").returncode:
        raise InputError(
            f"Git allows no branch '{branch}', so '{name}' can have no worktree. Choose a name "
            "with no '..', that does not start with '.' or end with '.' or '.lock'."
        )
    below = git.run(
        "for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", f"refs/heads/{branch}/"
    )
    if other := below or (repository.tip("morse") and "morse"):
        raise InputError(
            f"Git cannot have a branch '{branch}' beside the branch '{other}'. "
            f"Rename that one: git branch -m {other} NEW-NAME"
        )
    if elsewhere := repository.checkout_of(branch):
        raise InputError(f"{branch} is checked out in {elsewhere}. Switch to another branch there.")


def _ignore_worktrees(folder: Path) -> None:
    """Makes the folder of worktrees, which git is to ignore. A cloned link is never followed."""
    ignore = folder / ".gitignore"
    if os.path.realpath(ignore) != str(ignore):
        raise InputError(
            f"{ignore} leads through a link, and morse would write elsewhere. Remove the link."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not ignore.exists():
        ignore.write_text("*\n")


def _has_files(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def _has_left_its_branch(worktree: Worktree) -> bool:
    git = Git(worktree.repository.root, worktree.git.environ, {"GIT_DIR": str(worktree.private)})
    return current_branch(git) != worktree.branch


def _is_incomplete(worktree: Worktree) -> bool:
    """Returns whether the checkout was interrupted, or the folder has been emptied since."""
    if not (worktree.private / "index").exists() or _was_never_finished(worktree):
        return True
    present = {entry.name for entry in worktree.path.iterdir()} - {".git"}
    if any(not name.startswith(".") for name in present):  # `rm -r *` leaves the others
        return False
    tracked = worktree.git.fields("ls-tree", "-z", "--name-only", "HEAD")
    return any(name not in present for name in tracked if not (present and name.startswith(".")))


def _was_never_finished(worktree: Worktree) -> bool:
    lock = worktree.private / "locked"
    return lock.exists() and lock.read_bytes().startswith(b"initializing")


def _fill(worktree: Worktree) -> None:
    """Writes the tracked files that are missing or cut short. It keeps any that were edited."""
    git, is_empty = worktree.git, all(entry.name == ".git" for entry in worktree.path.iterdir())
    (worktree.private / "index.lock").unlink(missing_ok=True)
    if is_empty:
        git.run("read-tree", "--reset", "-u", "HEAD")
    else:
        if not (worktree.private / "index").exists():
            git.run("read-tree", "HEAD")
        git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        differing = git.fields("diff-files", "-z", "--name-only", "--ignore-submodules")
        lacking = [path for path in differing if _is_lacking(worktree, path)]
        git.run("checkout-index", "--force", "--index", "-z", "--stdin", given=with_nuls(lacking))
    if _was_never_finished(worktree):
        (worktree.private / "locked").unlink()


def _is_lacking(worktree: Worktree, path: str) -> bool:
    file = worktree.path / path
    if not os.path.lexists(file):
        return True
    whole = worktree.git.attempt("cat-file", "--filters", f":0:{path}").stdout
    return file.is_file() and whole.startswith(file.read_bytes())
