"""Work in the background reports its failures."""

import pytest

from morse_core.errors import LockedError, StoreError
from morse_core.store.engines.chores import Chore

FULL = StoreError("the disk is full")


@pytest.mark.parametrize(
    ("outcomes", "logged"),
    [
        ([FULL, None, FULL, None], []),
        ([LockedError("busy")] * 3, []),
        ([FULL] * 4 + [None] * 2, ["Cannot poll: the disk is full", "Can poll again."]),
        ([KeyError("bug")], ["Cannot poll: 'bug'"]),
    ],
    ids=["passing", "locked", "lasting", "a bug"],
)
def test_a_lasting_failure_or_a_bug_is_logged_once(caplog, outcomes, logged):
    chore = Chore("poll")
    for error in outcomes:
        with chore.attempt():
            if error:
                raise error
    assert caplog.messages == logged
