"""`morse init`: adding morse to a project's own settings, and taking it out again.

Morse owns the entries named `morse` and the hooks that end in `--project`. The rest is left alone.
"""

import json
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from morse_core import lazy
from morse_core.config.settings import Settings
from morse_core.errors import InputError
from morse_core.harnesses import documents, programs
from morse_core.harnesses.documents import Document
from morse_core.harnesses.harness import Harness
from morse_core.harnesses.init.project_file import ProjectFile, Table

_OUR_HOOK = re.compile(r"morse.* hook \w+ --project$")


class Change(NamedTuple):
    path: Path
    before: str
    after: str
    """Empty if the file is to be removed."""


def plan(
    harness: Harness, project: Path, settings: Settings, *, morse: list[str], remove: bool = False
) -> list[Change]:
    """Returns the changes that add morse to a project, or remove it. Nothing is written.

    So a file that cannot be used is found while the project is still as it was.
    """
    changes = []
    for file in harness.project_files(programs.portable_morse(morse, settings)):
        path = project / (file.path if isinstance(file.path, str) else file.path(project))
        _check_is_the_projects(path, project)
        before = documents.read_text(path) if os.path.exists(path) else ""
        after = _rewritten(path, before, file, remove)
        if after != before:
            changes.append(Change(path, before, after))
    return changes


def can_wire(harness: Harness) -> bool:
    return bool(harness.project_files(["morse"]))


def check_can_wire(harness: Harness) -> None:
    if not can_wire(harness):
        raise InputError(
            f"`morse init` cannot wire a project for {harness.title}. "
            f"Start it with `morse join NAME --harness {harness.name}`, which needs no wiring."
        )


def is_project(folder: Path) -> bool:
    """Returns false for the home folder, where a harness's files are its global settings."""
    return folder != Path(os.path.realpath(Path.home()))


def is_installed(harness: Harness, project: Path, settings: Settings, *, morse: list[str]) -> bool:
    """Whether the project holds any of morse's entries for this harness."""
    return bool(plan(harness, project, settings, morse=morse, remove=True))


def apply(change: Change, project: Path) -> None:
    """Writes one change atomically, or deletes the file and any folders that this leaves empty."""
    path = Path(os.path.realpath(change.path))
    draft = path.with_name(f".{path.name}.morse-new")
    try:
        if change.after:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.touch(mode=path.stat().st_mode & 0o777 if path.exists() else 0o666)
            # Half a surrogate pair came in as a JSON escape, and goes out as the same.
            draft.write_bytes(change.after.encode(errors="backslashreplace"))
            draft.replace(path)
            return
        path.unlink()
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise InputError(f"Cannot change {change.path} ({error.strerror}).") from None
    with suppress(OSError):  # a folder that holds anything else stays
        for folder in change.path.relative_to(project).parents[:-1]:
            (project / folder).rmdir()


def _check_is_the_projects(path: Path, project: Path) -> None:
    if not is_project(project):
        raise InputError(
            "This is your home folder, where these files are your global configuration. "
            "Run `morse init` in a project."
        )
    if not Path(os.path.realpath(path)).is_relative_to(project):
        raise InputError(f"{path} is a link that leaves the project. Use `morse join` instead.")


def _rewritten(path: Path, before: str, file: ProjectFile, remove: bool) -> str:
    """Returns a file's text with morse added or removed, keeping its BOM and line ends."""
    content = file.content
    if remove and "morse" not in before:  # any setting equal to morse's is the person's own
        return before
    if isinstance(content, str):
        if before and content.partition("\n")[0] not in before:
            raise InputError(f"{path} was not written by morse. Move it aside.")
        return "" if remove else content

    def edit(table: Table) -> None:
        ours = content | file.conditional(table)
        if remove:
            _remove(table, ours)
        else:
            _add(table, ours, path)

    plain = before.removeprefix("\ufeff").replace("\r\n", "\n")
    after = (_edit_toml if path.suffix == ".toml" else _edit_json)(plain, edit, path)
    if after == plain or not after:
        return after and before
    mark = "\ufeff" if before.startswith("\ufeff") else ""
    return mark + (after.replace("\n", "\r\n") if "\r\n" in before else after)


def _edit_json(text: str, edit: Callable[[Table], None], path: Path) -> str:
    document = documents.parse(text, path)
    edit(document)
    if document == documents.parse(text, path):
        return text
    try:
        json.loads(text.strip() or "{}")
    except ValueError:
        raise InputError(
            f"{path} has comments or other additions to JSON, which rewriting it would lose. "
            "Take them out, or use `morse join`, which changes no file."
        ) from None
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    written = json.dumps(document, indent=indent[1] if indent else 2, ensure_ascii=False)
    return f"{written}\n" if document else ""


def _edit_toml(text: str, edit: Callable[[Table], None], path: Path) -> str:

    try:
        document = lazy.tomlkit.parse(text)
    except lazy.tomlkit.exceptions.TOMLKitError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Fix it first.") from None
    before = document.unwrap()
    edit(document)
    if document.unwrap() == before:
        return text
    written = lazy.tomlkit.dumps(document).rstrip("\n")
    # A table that tomlkit adds among dotted keys swallows the settings below it.
    if lazy.tomlkit.parse(written).unwrap() != document.unwrap():
        raise InputError(
            f"{path} cannot be rewritten without changing its other settings. Write its dotted "
            "keys as [tables], or use `morse join`, which changes no file."
        )
    return written and f"{written}\n"


def _add(table: Table, ours: Document, path: Path) -> None:
    """Merges morse's settings into `table`, keeping the person's own."""
    for key, value in ours.items():
        if key not in table:
            table[key] = value
        elif key == "morse":
            entry = _checked(table, key, dict, path)
            if "env" in value and isinstance(entry.get("env"), dict):  # the person's values stay
                entry.update(value | {"env": value["env"] | entry["env"]})
            else:
                entry.update(value)
        elif isinstance(value, dict):
            _add(_checked(table, key, dict, path), value, path)
        elif isinstance(value, list):
            had = _checked(table, key, list, path)
            if any(item not in had for item in value):
                table[key] = _without_ours(had, value) + value


def _remove(table: Table, ours: Document) -> None:
    """Takes morse's settings out of `table`, with any table or list that this leaves empty."""
    for key, value in ours.items():
        had = table.get(key)
        if isinstance(value, list) and isinstance(had, list):
            table[key] = _without_ours(had, value)
        elif key != "morse" and isinstance(value, dict) and isinstance(had, dict):
            if not had:
                continue
            _remove(had, value)
        elif key in table and (key == "morse" or had == value):
            del table[key]
        if had != [] and table.get(key) in ({}, []):
            del table[key]


def _without_ours(items: list[Any], ours: list[Any]) -> list[Any]:
    """Returns a list without morse's items, even another installation's hook or a grouped one."""
    kept = []
    for item in items:
        if isinstance(item, dict) and isinstance(item.get("hooks"), list) and item["hooks"]:
            theirs = [hook for hook in item["hooks"] if not _is_our_hook(hook)]
            kept += [{**item, "hooks": theirs}] if theirs else []
        elif item not in ours:
            kept.append(item)
    return kept


def _is_our_hook(hook: object) -> bool:
    return isinstance(hook, dict) and bool(_OUR_HOOK.search(str(hook.get("command"))))


def _checked(table: Table, key: str, kind: type, path: Path) -> Any:
    if not isinstance(table[key], kind):
        expected = "a list" if kind is list else "a table of settings"
        raise InputError(f"In {path}, '{key}' is not {expected}. Fix it first.")
    return table[key]
