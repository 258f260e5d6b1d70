"""Makes, mends and removes worktrees."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from morse_core import names
from morse_core.config.location import WORKTREES
from morse_core.errors import InputError
from morse_core.git import submodules, worktrees
from morse_core.git.program import with_nuls
from morse_core.git.repository import Repository, current_branch, locked
from morse_core.git.worktrees import Worktree

INCLUDE_FILE = ".worktreeinclude"

_CHECKING_OUT = "morse-checking-out"
"""A file that is in a worktree's git folder until its checkout is whole."""
_REMOVED = ".removed"


def ensure(repository: Repository, name: str) -> tuple[Worktree, str | None]:
    """Returns the agent's worktree, whole and linked, and what the person should know of it."""
    _check_name(repository, name)
    _ignore_worktrees(worktrees.path_of(repository.root, name).parent)
    found = worktrees.find(repository, name)
    worktree, said = found or _add(repository, name), None
    _refuse_link(worktree.path)
    if not _has_files(worktree.path):
        if current_branch(worktree.git_without_files) != worktree.branch:
            raise InputError(
                f"The worktree {worktree.path} is missing, and was not on {worktree.branch}. "
                "Put it back, or give it up with `git worktree prune`."
            )
        said = f"its worktree was missing, and was made again from {worktree.branch}"
        worktree.path.mkdir(exist_ok=True)
    with worktree.held() as held:
        link(held)
        if _was_interrupted(held) or _is_emptied(held):
            _fill(held)
            said = said or (found and "its worktree lacked files, which were checked out")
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
    _make_writable(scratch.path)  # git could not clear away a read-only folder that a check left
    # Nothing else runs git here, so any lock was left by a git that was killed.
    for stale in (*scratch.private.rglob("*.lock"), scratch.private / "locked"):
        stale.unlink(missing_ok=True)
    scratch.git.run("checkout", "--quiet", "--force", "--detach", commit)
    scratch.git.run("clean", "-qffdx")
    for submodule in submodules.present(scratch):
        submodule.git.run("reset", "--quiet", "--hard")
        submodule.git.run("clean", "-qffdx")
    return scratch


def link(worktree: Worktree) -> None:
    """Points the worktree and its git folder at each other, as they no longer do after a move.

    `git worktree repair` would believe the `.git` file, and after a copy would mend the original.
    """
    pointer = worktree.path / ".git"
    _refuse_link(worktree.path)
    if pointer.is_dir() and not pointer.is_symlink():
        raise InputError(f"{worktree.path} has become a repository of its own. Move it away.")
    if worktrees.recorded_path(worktree.private) != worktree.path:
        (worktree.private / "gitdir").write_bytes(os.fsencode(f"{pointer}\n"))
    if not worktrees.is_linked(worktree.path, worktree.private):
        pointer.unlink(missing_ok=True)
        pointer.write_bytes(os.fsencode(f"gitdir: {worktree.private}\n"))


def copy_included(worktree: Worktree) -> None:
    """Copies in the ignored files that `.worktreeinclude` names. It replaces no file."""
    root, git = worktree.repository.root, worktree.repository.git
    if not (root / INCLUDE_FILE).is_file():
        return
    named = git.fields("ls-files", "-z", "--others", "--ignored", f"--exclude-from={INCLUDE_FILE}")
    wanted = [
        path
        for path in named
        if not path.startswith(f"{WORKTREES}/")
        and (root / path).is_file()
        and _is_free(worktree.path / path)
    ]
    # This command takes no pathspecs, and refuses to be told that they are literal.
    checking = git.with_variables(GIT_LITERAL_PATHSPECS="0")
    given = with_nuls(f"./{path}" for path in wanted)
    ignored = os.fsdecode(checking.attempt("check-ignore", "-z", "--stdin", given=given).stdout)
    paths = [path.removeprefix("./") for path in ignored.split("\0")[:-1]]
    worktree.note(copied=sorted({*worktree.notes.copied, *paths}))
    for path in paths:
        target = worktree.path / path
        target.parent.mkdir(parents=True, exist_ok=True)
        # Through a draft, since a file that was cut short would never be copied again.
        shutil.move(shutil.copy2(root / path, worktree.private / "morse-copy"), target)


def remove(worktree: Worktree) -> None:
    """Deletes a worktree with its ignored files. The caller has checked that nothing is lost.

    The folder is first moved aside, since a half-deleted worktree would pass for uncommitted work.
    """
    aside = worktree.path.with_name(_REMOVED)
    _delete(aside)
    with suppress(FileNotFoundError):
        worktree.path.rename(aside)
    shutil.rmtree(worktree.private)
    _delete(aside)


def is_locked(worktree: Worktree) -> bool:
    """Returns whether the person has protected the worktree with `git worktree lock`."""
    return (worktree.private / "locked").exists()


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
    """Returns whether the main checkout is at a commit, from which a worktree could start."""
    return repository.git.answer("rev-parse", "--quiet", "--verify", "HEAD") is not None


def _add(repository: Repository, name: str) -> Worktree:
    path, branch = worktrees.path_of(repository.root, name), names.branch_of(name)
    is_new, base = repository.tip(branch) is None, repository.current_branch()
    words = add_arguments(repository, name)
    with locked(repository.shared):  # git stumbles over another worktree that is half made
        _check_can_add(repository, path, branch)
        # The files come in a second step, which the next run can finish if this one is killed.
        repository.git.run(*words[:2], "--no-checkout", *words[2:])
    worktree = worktrees.find(repository, name)
    assert worktree
    worktree.note(base=base if is_new else None)
    return worktree


def _check_name(repository: Repository, name: str) -> None:
    branch = names.branch_of(name)
    if repository.git.attempt("check-ref-format", f"refs/heads/{branch}").returncode:
        raise InputError(
            f"Git allows no branch '{branch}', so '{name}' can have no worktree. Choose a name "
            "with no '..', that does not start with '.' or end with '.' or '.lock'."
        )


def _check_can_add(repository: Repository, path: Path, branch: str) -> None:
    git = repository.git
    _refuse_link(path)
    if path.is_file() or _has_files(path):
        raise InputError(f"{path} is not a worktree, and is not empty. Move it away.")
    if not has_commits(repository):
        raise InputError("A worktree needs a commit to start from. Make one.")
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
    """Makes the folder of worktrees, which git is to ignore."""
    ignore = folder / ".gitignore"
    _refuse_link(ignore)
    folder.mkdir(parents=True, exist_ok=True)
    if not ignore.exists():
        ignore.write_text("*\n")


def _refuse_link(path: Path) -> None:
    """Raises if the path leads through a link, which a cloned repository could point anywhere."""
    if os.path.realpath(path) != str(path):
        raise InputError(
            f"{path} leads through a link, and morse would write elsewhere. Remove the link."
        )


def _is_free(path: Path) -> bool:
    """Returns whether a file can be made at the path, with no file or link there or on the way."""
    nearest = next(part for part in (path, *path.parents) if os.path.lexists(part))
    return nearest != path and nearest.is_dir() and os.path.realpath(nearest) == str(nearest)


def _delete(folder: Path) -> None:
    """Deletes a folder if it is there, with any read-only folders in it."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        _make_writable(folder)
        shutil.rmtree(folder)


def _make_writable(folder: Path) -> None:
    """Lets the user change every folder inside this one. Go's caches, for one, are read-only."""
    for top, folders, _ in os.walk(folder):
        for inner in (Path(top, name) for name in folders):
            if not (inner.is_symlink() or os.access(inner, os.R_OK | os.W_OK | os.X_OK)):
                with suppress(OSError):  # it is another user's, which deleting it will report
                    inner.chmod(stat.S_IRWXU)


def _has_files(folder: Path) -> bool:
    return folder.is_dir() and any(folder.iterdir())


def _was_interrupted(worktree: Worktree) -> bool:
    """Returns whether the worktree's checkout has yet to be finished."""
    return (
        not (worktree.private / "index").exists()
        or (worktree.private / _CHECKING_OUT).exists()
        or _has_gits_own_lock(worktree)
    )


def _has_gits_own_lock(worktree: Worktree) -> bool:
    """Returns whether the worktree has the lock that a killed `git worktree add` leaves."""
    return is_locked(worktree) and (worktree.private / "locked").read_bytes().startswith(
        b"initializing"
    )


def _is_emptied(worktree: Worktree) -> bool:
    present = {entry.name for entry in worktree.path.iterdir()} - {".git"}
    if any(not name.startswith(".") for name in present):  # `rm -r *` leaves the others
        return False
    tracked = worktree.git.fields("ls-tree", "-z", "--name-only", "HEAD")
    return any(name not in present for name in tracked if not (present and name.startswith(".")))


def _fill(worktree: Worktree) -> None:
    """Writes the tracked files that are missing or cut short. It keeps what is edited or staged."""
    git, private, was_interrupted = worktree.git, worktree.private, _was_interrupted(worktree)
    (private / _CHECKING_OUT).touch()
    worktree.note(prepared_with=None)
    (private / "index.lock").unlink(missing_ok=True)
    if (private / "index").exists():
        _write_missing(worktree, may_be_cut=was_interrupted)
    elif any(entry.name != ".git" for entry in worktree.path.iterdir()):
        git.run("read-tree", "HEAD")
        _write_missing(worktree, may_be_cut=True)
    else:
        git.run("read-tree", "--reset", "-u", "HEAD")
    if _has_gits_own_lock(worktree):
        (private / "locked").unlink()
    (private / _CHECKING_OUT).unlink()


def _write_missing(worktree: Worktree, *, may_be_cut: bool) -> None:
    git = worktree.git
    git.attempt("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
    differing = git.fields("diff-files", "-z", "--name-only", "--ignore-submodules")
    cut = {path for path in differing if may_be_cut and _is_cut_short(worktree, path)}
    # Whatever the agent has put on the way to a missing file stays, and the file stays missing.
    missing = {p for p in git.fields("ls-files", "-z", "--deleted") if _is_free(worktree.path / p)}
    unmerged = {entry.partition("\t")[2] for entry in git.fields("ls-files", "-z", "--unmerged")}
    given = with_nuls(sorted((missing | cut) - unmerged))
    git.run("checkout-index", "--force", "--index", "-z", "--stdin", given=given)
    for path in missing & unmerged:
        git.attempt("checkout", "--quiet", "--merge", "--", path)


def _is_cut_short(worktree: Worktree, path: str) -> bool:
    file = worktree.path / path
    if file.is_symlink() or not file.is_file():
        return False
    whole = worktree.git.attempt("cat-file", "--filters", f":0:{path}").stdout
    return whole.startswith(file.read_bytes())
