"""Finds roles, nearest first. A role instructs a model, so its source is always shown."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from morse_core import names
from morse_core.config.location import checkout, repository_root
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.harnesses.roles import files
from morse_core.harnesses.roles.files import Role

_OWN_FOLDER = ".morse/roles"
_TEMPLATE = """\
---
role: {name}
# Peers see the description on the roster, and can write to a skill as skill:TAG.
description:
skills: []
---
Say here what {name} owns, what it leaves to others, and how it should work.
"""


class Folder(NamedTuple):
    path: Path
    suffix: str = ".md"
    read: Callable[[Path], Role] = files.own
    project: Path | None = None
    """The project that links in this folder may not leave. `None` for the user's own folders."""


class Skipped(NamedTuple):
    path: Path
    why: str


class RoleListing(NamedTuple):
    roles: list[Role]
    looked_in: list[Path]
    skipped: list[Skipped]


def find(
    name: str, settings: Settings, *, plugins: bool = True, role: str | None = None
) -> Role | None:
    """Returns the role named `role` if there is one, and otherwise the role of the agent's name."""
    folders = _folders(settings, plugins)
    return (_nearest(role, folders) if role else None) or _nearest(name, folders)


def _nearest(name: str, folders: list[Folder]) -> Role | None:
    """Returns the nearest role of this name. If that is unusable, raises and tries no other."""
    by_file_name = None
    for found in _read_all(folders):
        if isinstance(found, Role) and names.key(found.name) == names.key(name):
            return found
        if names.key(found.path.stem) == names.key(name):
            if isinstance(found, Skipped):
                raise InputError(f"Cannot use the role {found.path}. {found.why}")
            by_file_name = by_file_name or found
    return by_file_name


def list_roles(settings: Settings, *, plugins: bool = True) -> RoleListing:
    folders = _folders(settings, plugins)
    result = RoleListing([], [folder.path for folder in folders], [])
    nearest: dict[str, Path] = {}
    for found in _read_all(folders):
        key = names.key(found.name if isinstance(found, Role) else found.path.stem)
        winner = nearest.setdefault(key, found.path)
        if isinstance(found, Skipped):
            result.skipped.append(found)
        elif winner != found.path:
            result.skipped.append(Skipped(found.path, f"It is hidden by the nearer {winner}."))
        else:
            result.roles.append(found)
    return result


def create(name: str, settings: Settings) -> Path:
    name = settings.checked_agent(name)
    path = project_root() / _OWN_FOLDER / f"{name}.md"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for other in path.parent.iterdir():
            if names.key(other.name) == names.key(path.name):
                raise InputError(f"{other} already exists. Edit it, or choose another name.")
        path.write_text(_TEMPLATE.format(name=name), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}).") from None
    return path


def project_root() -> Path:
    here = _current_folder()
    return repository_root(here) or here


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError as error:
        raise InputError(f"Cannot use the current folder ({error.strerror}). Change it.") from None


def _project_folders(home: Path) -> list[tuple[Path, Path | None]]:
    """Returns the folders that may hold a project's roles, each with the project it belongs to.

    The home folder belongs to no project.
    """
    here, root, tree = _current_folder(), project_root(), checkout(_current_folder())
    tops = filter(None, (root, tree and tree.top, tree and tree.main))
    places = [(here, here if root == home else root), *((top, top) for top in tops)]
    return [(place, None if place == home else project) for place, project in places]


def _folders(settings: Settings, plugins: bool) -> list[Folder]:
    """Returns every folder in which to look for roles, nearest first."""
    home = Path.home()
    near = _project_folders(Path(os.path.realpath(home)))
    listed = filter(None, (settings.get("MORSE_ROLES") or "").split(os.pathsep))
    folders = [
        *(Folder(place / _OWN_FOLDER, project=project) for place, project in near),
        *(Folder(Path(os.path.expanduser(path)).absolute()) for path in listed),
        Folder(settings.home / "roles"),
    ]
    if plugins:
        claude, codex = (".md", files.claude_agent), (".toml", files.codex_agent)
        for place, project in near:
            folders.append(Folder(place / ".claude/agents", *claude, project))
            folders.append(Folder(place / ".codex/agents", *codex, project))
        claude_home = Path(settings.get("CLAUDE_CONFIG_DIR") or home / ".claude")
        codex_home = Path(settings.get("CODEX_HOME") or home / ".codex")
        folders += [Folder(claude_home / "agents", *claude), Folder(codex_home / "agents", *codex)]
    return list({folder.path: folder for folder in folders}.values())


def _read_all(folders: list[Folder]) -> Iterator[Role | Skipped]:
    seen: set[tuple[str, str]] = set()  # links may lead in a circle, or twice to one folder
    for folder in folders:
        yield from _read_folder(folder, seen)


def _read_folder(folder: Folder, seen: set[tuple[str, str]]) -> Iterator[Role | Skipped]:
    """Reads the role files in a folder, and then those in the folders below it."""
    waiting = [folder.path]
    for place in waiting:  # the list grows as subfolders are found
        if (key := (os.path.realpath(place), folder.suffix)) in seen:
            continue
        try:
            paths = sorted(path for path in place.iterdir() if not path.name.startswith("."))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            yield Skipped(place, f"It cannot be listed ({error.strerror}).")
            continue
        if not _skip_if_outside(folder, place):
            seen.add(key)
        for path in paths:
            if path.suffix.lower() == folder.suffix:
                yield _skip_if_outside(folder, path) or _read(folder, path)
            elif os.path.isdir(path):
                if refused := _skip_if_outside(folder, path):
                    yield refused
                else:
                    waiting.append(path)


def _skip_if_outside(folder: Folder, path: Path) -> Skipped | None:
    """Returns a `Skipped` if a project's path is a link that leaves its folder."""
    target = Path(os.path.realpath(path))
    for boundary in (folder.path, folder.project) if folder.project else ():
        if not target.is_relative_to(os.path.realpath(boundary)):
            remedy = "Copy the file in, or name its folder in MORSE_ROLES."
            return Skipped(path, f"It is a link that leaves its folder, to {target}. {remedy}")
    return None


def _read(folder: Folder, path: Path) -> Role | Skipped:
    try:
        return folder.read(path)
    except InputError as error:
        return Skipped(path, str(error))
