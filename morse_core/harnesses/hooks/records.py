"""Saves and loads the small JSON records that hooks keep in an agent's folder."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from morse_core.config.settings import make_private_folder

T = TypeVar("T")


def load(path: Path, kind: Callable[..., T]) -> T | None:
    """Returns the record in a file, or `None` if the file is missing or damaged."""
    try:
        return kind(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def save(path: Path, record: NamedTuple) -> None:
    """Writes a record atomically. A failure is ignored, so a full disk costs no notice."""
    draft = path.with_name(f"{path.name}.{os.getpid()}")
    with suppress(OSError):
        make_private_folder(path.parent)
        try:
            draft.touch(mode=0o600)
            draft.write_text(json.dumps(record._asdict()), encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
