"""Reads what a harness has added to its JSONL transcripts since the last hook.

A bookmark holds how far a file was read, and an adapter's running state up to there. The two are
saved together and atomically, so hooks that run at once need no lock: at worst, the next hook
reads some lines again from an earlier state.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from morse_core.harnesses.hooks import records

State = dict[str, Any]
"""An adapter's running totals. They are saved as JSON at each read, so they must stay small."""
Fold = Callable[[State, dict[str, Any]], None]
"""Updates the state with one line of a transcript."""

_READING_SECONDS = 1.0
_FINGERPRINT_BYTES = 512


class Reading(NamedTuple):
    state: State
    is_whole: bool
    """False if time ran out first. The next read carries on from there."""


class _Bookmark(NamedTuple):
    offset: int
    fingerprint: str
    state: State


class Transcripts:
    """Reads any number of transcripts within one time limit, which starts when this is made."""

    def __init__(self, agent_folder: Path, seconds: float = _READING_SECONDS) -> None:
        self._folder = agent_folder / "transcripts"
        self._deadline = time.monotonic() + seconds

    def read(self, path: Path, fold: Fold, *, containing: tuple[bytes, ...] = (b"",)) -> Reading:
        """Passes each new whole line to `fold`, and returns the state that results.

        Only a line that holds one of the texts in `containing` is parsed. A file that was cut
        short or replaced is read again from its start, and a missing file has an empty state.
        """
        name = os.fsencode(f"{fold.__module__}.{fold.__qualname__} {path}")
        saved = self._folder / f"{hashlib.sha256(name).hexdigest()[:16]}.json"
        try:
            transcript = path.open("rb")
        except FileNotFoundError:
            return Reading({}, is_whole=True)
        with transcript:
            last = records.load(saved, _Bookmark)
            if last is None or last.fingerprint != _fingerprint(transcript, last.offset):
                last = _Bookmark(0, "", {})
            offset, state, is_whole = last.offset, last.state, True
            transcript.seek(offset)
            for line in transcript:
                if not line.endswith(b"\n"):  # the harness is still writing it
                    break
                if offset > last.offset and time.monotonic() > self._deadline:
                    is_whole = False
                    break
                offset += len(line)
                if any(text in line for text in containing):
                    _fold_line(fold, state, line)
            if offset != last.offset:
                records.save(saved, _Bookmark(offset, _fingerprint(transcript, offset), state))
        return Reading(state, is_whole)


def _fold_line(fold: Fold, state: State, line: bytes) -> None:
    """Skips a line that is damaged or of an unexpected shape, which would block all after it."""
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        fold(state, json.loads(line))


def _fingerprint(transcript: BinaryIO, offset: int) -> str:
    """Returns a digest of the first and last bytes before `offset`, to recognise the file by."""
    digest, size = hashlib.sha256(), min(offset, _FINGERPRINT_BYTES)
    for start in (0, offset - size):
        transcript.seek(start)
        digest.update(transcript.read(size))
    return digest.hexdigest()
