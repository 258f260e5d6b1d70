import pytest

from morse_core import Mailbox, Member
from tests.support import Clock, Room, service_of


@pytest.fixture
def room(tmp_path):
    with Room(tmp_path) as room:
        yield room


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def box(room, clock):
    """The room's mailbox in this process, on the test's clock."""
    async with Mailbox(environ=room.env, clock=clock) as mailbox:
        yield mailbox


@pytest.fixture
async def api(box):
    return await box.join("api")


@pytest.fixture
async def web(box):
    return await box.join("web")


@pytest.fixture
def script(box):
    return box.acting_as()


@pytest.fixture
def person(box):
    """The operator, typing commands at a terminal."""
    service = service_of(box)
    return Member(service.act_as(None, typed=True), service.settings)
