"""A snapshot is put together from two reads, and a write may land between them."""

import pytest

from morse_tui.dashboard.state.snapshot import Snapshot, identity
from tests.support import service_of

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mail_first", [True, False], ids=["mail first", "overview first"])
async def test_a_question_opened_between_the_reads_is_listed_once(box, api, mail_first):
    room = service_of(box)
    person = room.watch()
    await person.open()
    await api.post_question("operator", "May I deploy?")
    await api.send("operator", "For your information")

    before = await room.queries.overview(), await room.queries.waiting()
    question, other = (entry.message.id for entry in before[1])
    await person.operator.mark_read([question])
    after = await room.queries.overview(), await room.queries.waiting()

    overview, unread = (after[0], before[1]) if mail_first else (before[0], after[1])
    snapshot = Snapshot.of(overview, unread, [], "operator")
    assert [identity(need) for need in snapshot.needs] == [question, other]
    assert snapshot.total == 2
